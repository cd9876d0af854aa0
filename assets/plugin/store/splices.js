// Encodes a request's list of part ids as a diff against its parent's.

/** @import { Splice } from "./schema.js" */

/**
 * Parts keep their order between requests, so a greedy, linear-time diff is close to minimal.
 * @param {string[]} oldIds
 * @param {string[]} newIds
 */
export function computeSplices(oldIds, newIds) {
  const oldIdSet = new Set(oldIds)
  const newIdSet = new Set(newIds)
  /** @type {Splice[]} */
  const splices = []
  let [oldIndex, newIndex] = [0, 0]
  while (oldIndex < oldIds.length || newIndex < newIds.length) {
    if (oldIds[oldIndex] === newIds[newIndex]) {
      oldIndex++
      newIndex++
      continue
    }
    const [oldStart, newStart] = [oldIndex, newIndex]
    while (oldIndex < oldIds.length && !newIdSet.has(oldIds[oldIndex])) oldIndex++
    while (newIndex < newIds.length && !oldIdSet.has(newIds[newIndex])) newIndex++
    if (oldIndex === oldStart && newIndex === newStart) {
      // Both ids are in both lists, but are reordered or duplicated.
      if (oldIndex < oldIds.length) oldIndex++
      if (newIndex < newIds.length) newIndex++
    }
    splices.push([newStart, oldIndex - oldStart, newIds.slice(newStart, newIndex)])
  }
  return splices
}

/**
 * @param {string[]} ids Mutated in place.
 * @param {Splice[]} splices
 */
export function applySplices(ids, splices) {
  for (const [index, deleteCount, insertedIds] of splices) {
    const tail = ids.splice(index).slice(deleteCount)
    for (const id of [insertedIds, tail].flat()) ids.push(id)
  }
}
