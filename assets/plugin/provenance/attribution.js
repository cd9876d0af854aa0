// Attributes the diff between two consecutive accesses to the plugin that made the first.
import { getIdentityKey, hasSameContent } from "../capture/part.js"
import { findCommonSubstrings } from "./common-substrings.js"

/**
 * @import { Part } from "../capture/part.js"
 * @import { Edit } from "../store/schema.js"
 * @import { AccessLog } from "./watch.js"
 */

/** The limit on how many old parts are searched for the text of one changed part. */
const MAX_SOURCE_COUNT = 16

/**
 * @param {AccessLog} accessLog
 * @param {(files: string[]) => string} resolvePluginName
 * @param {(part: Part) => Part} [applyEarlierEdits] Adds the authors recorded in earlier hooks.
 * @returns {Part[]} The final parts, with `by` and `edits`.
 */
export function attributeParts({ accesses, finalParts }, resolvePluginName, applyEarlierEdits = (part) => part) {
  let parts = (accesses[0]?.partsBefore ?? finalParts).map(applyEarlierEdits)
  for (const [index, { callerFiles }] of accesses.entries()) {
    const partsAfter = accesses[index + 1]?.partsBefore ?? finalParts
    parts = attributeDiff(parts, partsAfter, callerFiles && resolvePluginName(callerFiles))
  }
  return parts
}

/**
 * @param {Part[]} before
 * @param {Part[]} after
 * @param {string | undefined} author Undefined for opencode.
 */
export function attributeDiff(before, after, author) {
  const unmatched = new Set(before)
  /** @type {(Part | undefined)[]} For each part of `after`, the part of `before` with the same content. */
  const matches = []
  // The second pass matches parts that were rebuilt without their ids.
  for (const getKey of [getIdentityKey, (/** @type {Part} */ { text }) => String(text.length)]) {
    const candidates = Map.groupBy(unmatched, getKey)
    for (const [index, part] of after.entries()) {
      matches[index] ??= candidates.get(getKey(part))?.find((old) => unmatched.has(old) && hasSameContent(old, part))
      if (matches[index]) unmatched.delete(matches[index])
    }
  }
  const sourcesByKey = Map.groupBy(unmatched, getIdentityKey)
  return after.map((part, index) => {
    const match = matches[index]
    if (match) return match.by === undefined && !match.edits ? part : { ...part, by: match.by, edits: match.edits }
    if (!part.text) return { ...part, by: author }
    const sources = sourcesByKey.get(getIdentityKey(part))?.slice(0, MAX_SOURCE_COUNT) ?? []
    return applyEdits(part, computeEdits(part.text, sources, author))
  })
}

/**
 * Text copied from `sources` keeps its author. All other text is attributed to `author`.
 * @param {string} text
 * @param {Part[]} sources
 * @param {string | undefined} author
 */
function computeEdits(text, sources, author) {
  const matches = sources
    .flatMap((source) => findCommonSubstrings(source.text, text).map((match) => ({ ...match, source })))
    .sort((a, b) => a.newStart - b.newStart || b.length - a.length)
  /** @type {Edit[]} */
  const edits = []
  let offset = 0
  /** @type {(end: number, by: string | undefined) => void} */
  function attributeUpTo(end, by) {
    if (end <= offset) return
    const last = edits.at(-1)
    if (last && last.by === by && last.end === offset) last.end = end
    else if (by !== undefined) edits.push({ start: offset, end, by })
    offset = end
  }
  for (const { oldStart, newStart, length, source } of matches) {
    attributeUpTo(newStart, author)
    for (const edit of source.edits ?? []) {
      attributeUpTo(newStart + Math.min(edit.start - oldStart, length), source.by)
      attributeUpTo(newStart + Math.min(edit.end - oldStart, length), edit.by)
    }
    attributeUpTo(newStart + length, source.by)
  }
  attributeUpTo(text.length, author)
  return edits
}

/**
 * If `edits` cover the whole text, the author of the first one becomes the part's `by`.
 * @param {Part} part
 * @param {Edit[]} edits
 * @returns {Part}
 */
function applyEdits(part, edits) {
  const editedLength = edits.reduce((sum, { start, end }) => sum + end - start, 0)
  const by = editedLength === part.text.length ? edits[0].by : undefined
  const otherEdits = edits.filter((edit) => edit.by !== by)
  return { ...part, by, edits: otherEdits.length ? otherEdits : undefined }
}
