// Copies an allowlist of fields from opencode's objects, which also contain API keys.

/**
 * @import { Usage } from "../store/schema.js"
 * @typedef {{ input?: number, output?: number, cache?: { read?: number, write?: number } }} HostPrice
 * @typedef {HostPrice & { tier?: unknown }} HostPriceTier
 * @typedef {HostPriceTier[] | (HostPrice & { tiers?: HostPriceTier[], experimentalOver200K?: HostPrice })} HostCost
 * @typedef {HostPrice & { reasoning?: number }} HostTokenCounts
 * @typedef {{ providerID: string, id: string, limit?: { context?: number, input?: number, output?: number } }} HostModel
 * @typedef {{ auto?: unknown, reserved?: unknown, buffer?: unknown }} CompactionConfig
 */

const MAX_COUNT = 2 ** 32 - 1
const FALLBACK_TIER_TOKENS = 200_000

/** @param {unknown} value */
export const toNonNegativeNumber = (value) =>
  typeof value === "number" && value >= 0 && value < Infinity ? value : undefined

/** @param {unknown} value */
function toTokenCount(value) {
  const number = toNonNegativeNumber(value)
  return number && Math.min(Math.round(number), MAX_COUNT)
}

/**
 * @param {HostTokenCounts | undefined} tokens
 * @returns {Usage | undefined} Undefined if every count is 0 or missing.
 */
export function extractUsage(tokens) {
  const usage = {
    input: toTokenCount(tokens?.input) ?? 0,
    output: toTokenCount(tokens?.output) ?? 0,
    reasoning: toTokenCount(tokens?.reasoning) ?? 0,
    cacheRead: toTokenCount(tokens?.cache?.read) ?? 0,
    cacheWrite: toTokenCount(tokens?.cache?.write) ?? 0,
  }
  return Object.values(usage).some(Boolean) ? usage : undefined
}

/** @param {HostPrice} price */
const extractRates = (price) => ({
  input: toNonNegativeNumber(price.input),
  output: toNonNegativeNumber(price.output),
  cacheRead: toNonNegativeNumber(price.cache?.read),
  cacheWrite: toNonNegativeNumber(price.cache?.write),
})

/** @param {HostCost | undefined} cost On 2.x an array, on 1.x an object. */
function extractPriceTiers(cost) {
  const tiers = ((Array.isArray(cost) ? cost : cost?.tiers) ?? []).flatMap((entry) => {
    const { type, size } = Object(entry.tier)
    const above = type === "context" ? toTokenCount(size) : undefined
    return above === undefined ? [] : [{ above, ...extractRates(entry) }]
  })
  // 1.x uses this price only where no tier applies.
  const fallback = !Array.isArray(cost) && cost?.experimentalOver200K
  if (fallback && tiers.every(({ above }) => above > FALLBACK_TIER_TOKENS))
    tiers.push({ above: FALLBACK_TIER_TOKENS, ...extractRates(fallback) })
  return tiers.length ? tiers : undefined
}

/**
 * @param {HostModel & { cost?: HostCost }} model
 * @param {HostPrice | undefined} price The base price.
 */
export const extractModelMetadata = ({ providerID, id, limit, cost }, price) => ({
  provider: providerID,
  id,
  limit: {
    context: toTokenCount(limit?.context),
    input: toTokenCount(limit?.input),
    output: toTokenCount(limit?.output),
  },
  price: price && { ...extractRates(price), tiers: extractPriceTiers(cost) },
})

/** @param {CompactionConfig | undefined} config The `compaction` object of opencode's config. */
export function extractCompactionSettings(config) {
  const { auto, reserved, buffer } = config ?? {}
  return {
    auto: typeof auto === "boolean" ? auto : undefined,
    reserved: toTokenCount(reserved),
    buffer: typeof buffer === "string" ? buffer : toTokenCount(buffer),
  }
}
