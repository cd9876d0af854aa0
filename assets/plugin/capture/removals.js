// Measures what each plugin removed from a request. A removed part has no record that could name its remover.
import { getIdentityKey } from "./part.js"

/**
 * @import { AccessLog } from "../provenance/watch.js"
 * @import { Part } from "./part.js"
 */

/**
 * @param {AccessLog[]} accessLogs
 * @param {(files: string[]) => string} resolvePluginName
 * @returns {Record<string, number> | undefined} The length that each plugin removed, in UTF-16 code units.
 */
export function measureRemovals(accessLogs, resolvePluginName) {
  /** @type {Map<string, number>} */
  const removals = new Map()
  for (const { accesses, finalParts } of accessLogs)
    for (const [index, { callerFiles, partsBefore }] of accesses.entries()) {
      if (!callerFiles) continue
      const length = measureRemovedLength(partsBefore, accesses[index + 1]?.partsBefore ?? finalParts)
      if (length === 0) continue
      const name = resolvePluginName(callerFiles)
      removals.set(name, (removals.get(name) ?? 0) + length)
    }
  return removals.size ? Object.fromEntries(removals) : undefined
}

/**
 * @param {Part[]} before
 * @param {Part[]} after
 */
function measureRemovedLength(before, after) {
  /** @type {Map<string, number>} */
  const differences = new Map()
  /** @type {(part: Part, sign: number) => void} */
  function addPart(part, sign) {
    const key = getIdentityKey(part)
    differences.set(key, (differences.get(key) ?? 0) + sign * (part.text.length + (part.media?.data?.length ?? 0)))
  }
  for (const part of before) addPart(part, 1)
  for (const part of after) addPart(part, -1)
  return differences.values().reduce((sum, difference) => sum + Math.max(0, difference), 0)
}
