// Finds the substrings that two versions of a text share, in linear time.

/** @typedef {{ oldStart: number, newStart: number, length: number }} Match */

/** A shorter match is probably coincidental. */
const MIN_MATCH_LENGTH = 12
const ANCHOR_LINE_PATTERN = new RegExp(`^.{${MIN_MATCH_LENGTH},}`, "gm")

/** @type {(text: string, offset: number) => boolean} */
const isInsideWord = (text, offset) => /[\p{L}\p{N}]{2}/u.test(text.slice(offset - 1, offset + 1))

/**
 * @param {string} oldText
 * @param {string} newText
 * @returns {Match[]} Sorted by `newStart`, and disjoint in `newText`.
 */
export function findCommonSubstrings(oldText, newText) {
  if (!oldText) return []
  const isSuffixOnly = !newText.startsWith(oldText) && newText.endsWith(oldText)
  const fullMatchStart = isSuffixOnly ? newText.length - oldText.length : newText.indexOf(oldText)
  if (fullMatchStart >= 0) return [{ oldStart: 0, newStart: fullMatchStart, length: oldText.length }]

  /** @type {Match[]} */
  const matches = []
  let [oldEnd, newEnd] = [0, 0]
  /** @type {(oldOffset: number, newOffset: number) => boolean} */
  const splitsWord = (oldOffset, newOffset) => isInsideWord(oldText, oldOffset) && isInsideWord(newText, newOffset)
  /** @type {(oldStart: number, newStart: number) => void} Adds the longest match that spans both offsets. */
  function extendMatch(oldStart, newStart) {
    let length = 0
    const minOldStart = oldStart >= oldEnd ? oldEnd : 0
    while (oldStart > minOldStart && newStart > newEnd && oldText[oldStart - 1] === newText[newStart - 1])
      [oldStart, newStart] = [oldStart - 1, newStart - 1]
    while (oldStart + length < oldText.length && oldText[oldStart + length] === newText[newStart + length]) length++
    while (length > 0 && splitsWord(oldStart + length, newStart + length)) length--
    while (length > 0 && splitsWord(oldStart, newStart))
      [oldStart, newStart, length] = [oldStart + 1, newStart + 1, length - 1]
    if (length === 0) return
    matches.push({ oldStart, newStart, length })
    oldEnd = oldStart + length
    newEnd = newStart + length
  }

  /** @type {Map<string, number>} */
  const oldLineOffsets = new Map()
  for (const { 0: line, index } of oldText.matchAll(ANCHOR_LINE_PATTERN))
    if (!oldLineOffsets.has(line)) oldLineOffsets.set(line, index)
  extendMatch(0, 0)
  for (const { 0: line, index } of newText.matchAll(ANCHOR_LINE_PATTERN)) {
    const oldStart = index >= newEnd ? oldLineOffsets.get(line) : undefined
    if (oldStart !== undefined) extendMatch(oldStart, index)
  }
  extendMatch(oldText.length, newText.length)
  const matchedLength = matches.reduce((sum, match) => sum + match.length, 0)
  return matchedLength >= Math.min(MIN_MATCH_LENGTH, oldText.length / 2) ? matches : []
}
