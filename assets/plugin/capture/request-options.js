// Copies the options that a provider's cache depends on, from objects that also contain API keys.

/**
 * @typedef {{ reasoning?: string, verbosity?: string, speed?: string, toolChoice?: string }} RequestOptions
 * @typedef {{ toolChoice?: string, cacheTtl?: string }} WireOptions
 */

/** Key paths in provider options. The providers' SDKs and the two major versions use different names. */
const REASONING_PATHS = [
  ...["reasoningEffort", "effort", "outputConfig.effort", "reasoning.effort", "reasoning.max_tokens"],
  ...["thinking.type", "thinking.budgetTokens", "thinkingConfig.thinkingLevel", "thinkingConfig.thinkingBudget"],
  ...["reasoningConfig.type", "reasoningConfig.budgetTokens", "reasoningConfig.maxReasoningEffort"],
]
const TTL_PATHS = ["cache.ttl", "cacheControl.ttl", "promptCacheOptions.ttl", "promptCacheRetention"]
const MAX_WIRE_VALUE_LENGTH = 96

/** @param {unknown} value */
const toName = (value) =>
  (typeof value === "string" || typeof value === "number") && /^[\w.-]{1,32}$/.test(String(value))
    ? String(value)
    : undefined

/**
 * @param {unknown[]} layers Provider options, in order of increasing precedence.
 * @param {unknown} variant
 * @param {WireOptions} wireOptions
 * @returns {{ variant?: string, cacheTtl?: string, options: RequestOptions }} Fields of a `setup` record.
 */
export function extractRequestOptions(layers, variant, { toolChoice, cacheTtl }) {
  /** @type {(parent: unknown, key: string) => unknown} */
  const getProperty = (parent, key) => Reflect.get(Object(parent), key)
  /** @param {string} keyPath */
  const getName = (keyPath) =>
    layers.map((layer) => toName(keyPath.split(".").reduce(getProperty, layer))).findLast(Boolean)
  return {
    variant: toName(variant),
    cacheTtl: cacheTtl ?? TTL_PATHS.map(getName).find(Boolean),
    options: {
      reasoning: REASONING_PATHS.map(getName).filter(Boolean).join(" ") || undefined,
      verbosity: getName("textVerbosity"),
      speed: getName("speed"),
      toolChoice,
    },
  }
}

/**
 * Reads a request body without parsing it. A quote inside a JSON string is escaped, so no message text can match.
 * @param {string} body
 * @returns {WireOptions}
 */
export function extractWireOptions(body) {
  /** @type {(key: string, pattern: RegExp) => string | undefined} */
  function findValue(key, pattern) {
    const index = body.lastIndexOf(`"${key}":`)
    const start = index + key.length + 3
    return index < 0 ? undefined : pattern.exec(body.slice(start, start + MAX_WIRE_VALUE_LENGTH))?.[1]
  }
  const toolChoice =
    findValue("tool_choice", /^(?:\{"type":)?"(auto|none|any|required|tool|function)"/) ??
    findValue("functionCallingConfig", /^\{"mode":"(AUTO|NONE|ANY)"/)?.toLowerCase()
  return {
    toolChoice: toolChoice === "auto" ? undefined : toolChoice,
    cacheTtl: findValue("cache_control", /^\{[^}]*"ttl":"(\d+[smh])"/),
  }
}
