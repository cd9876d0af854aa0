// Computes the `edits` and `regions` of a part, as byte ranges.
import fs from "node:fs"
import path from "node:path"

/**
 * @import { Region } from "../store/schema.js"
 * @import { Part } from "./part.js"
 * @typedef {{ key: string, text: string }} Section
 */

const FILE_HEADING_PATTERN = /^Instructions from: (.+)\n/gm
/** In a 1.x `read` result, this separates the file's content from the instruction files appended to it. */
const READ_RESULT_SEPARATOR = "</content>\n\n<system-reminder>"

/**
 * @param {Part} part
 * @param {string} text The part's text, well-formed.
 * @param {Section[]} sections
 */
export function computeRanges(part, text, sections) {
  const edits = (part.edits ?? [])
    .map(({ start, end, by }) => ({ start: alignToCodePoint(text, start), end: alignToCodePoint(text, end), by }))
    .filter(({ start, end }) => start < end)
  let [uneditedText, offset] = ["", 0]
  for (const { start, end } of edits) [uneditedText, offset] = [uneditedText + text.slice(offset, start), end]
  uneditedText += text.slice(offset)
  const regions =
    part.by === undefined
      ? [
          ...findSectionRegions(part, uneditedText, sections),
          ...findFileRegions(part, uneditedText),
          ...findCommandRegions(part, uneditedText),
        ]
      : []
  regions.sort((a, b) => a.start - b.start)
  return { edits: toByteRanges(text, edits), regions: toByteRanges(uneditedText, regions) }
}

/**
 * Advances an `offset` that splits a surrogate pair.
 * @param {string} text
 * @param {number} offset
 */
const alignToCodePoint = (text, offset) => ((text.charCodeAt(offset) & 0xfc00) === 0xdc00 ? offset + 1 : offset)

/**
 * @template {{ start: number, end: number }} R
 * @param {string} text
 * @param {R[]} ranges In UTF-16 code units, sorted by `start`.
 */
function toByteRanges(text, ranges) {
  let [utf16Offset, byteOffset] = [0, 0]
  const byteRanges = ranges.map((range) => {
    byteOffset += Buffer.byteLength(text.slice(utf16Offset, range.start))
    utf16Offset = range.start
    return { ...range, start: byteOffset, end: byteOffset + Buffer.byteLength(text.slice(range.start, range.end)) }
  })
  return byteRanges.length ? byteRanges : undefined
}

/**
 * @param {Part} part
 * @param {string} text
 * @param {Section[]} sections
 * @returns {Generator<Region>}
 */
function* findSectionRegions(part, text, sections) {
  if (part.kind !== "system") return
  let end = 0
  for (const section of sections) {
    const start = section.text ? text.indexOf(section.text.toWellFormed(), end) : -1
    if (start < 0) continue
    end = start + section.text.length
    yield { start, end, section: section.key }
  }
}

/**
 * The text of a command's template: all but the arguments.
 * @param {Part} part
 * @param {string} text
 * @returns {Generator<Region>}
 */
function* findCommandRegions({ command }, text) {
  if (!command) return
  const section = `command/${command.name}`
  let start = 0
  for (const argument of command.arguments.map((it) => it.toWellFormed())) {
    // Arguments usually follow the template, which can contain the same words.
    const end = text.endsWith(argument) ? text.length - argument.length : text.indexOf(argument, start)
    if (end < start || !argument) continue
    if (end > start) yield { start, end, section }
    start = end + argument.length
  }
  if (start < text.length) yield { start, end: text.length, section }
}

/**
 * A heading must be followed by the file's content on disk, so a file that contains such headings is not split.
 * @param {Part} part
 * @param {string} text
 * @returns {Generator<Region>}
 */
function* findFileRegions(part, text) {
  if (!part.loadsInstructions && !["system", "synthetic", "notice"].includes(part.kind)) return
  let end = part.loadsInstructions ? text.lastIndexOf(READ_RESULT_SEPARATOR) : 0
  for (const { 0: heading, 1: file, index: start } of text.matchAll(FILE_HEADING_PATTERN)) {
    if (start < end) continue
    const bodyStart = start + heading.length
    const fileText = readInstructionFile(file, text.length - bodyStart)
    const body = [fileText, fileText.replace(/^\ufeff/, "")].find((it) => it && text.startsWith(it, bodyStart))
    if (!body || (text[bodyStart + body.length] ?? "\n") !== "\n") continue
    end = bodyStart + body.length
    yield { start, end, file }
  }
}

/**
 * @param {string} file
 * @param {number} maxLength In UTF-16 code units, each of which takes at most 3 bytes.
 * @returns {string} Empty unless `file` is a readable regular file whose size is within `maxLength`.
 */
function readInstructionFile(file, maxLength) {
  try {
    const stats = path.isAbsolute(file) ? fs.statSync(file) : undefined
    return stats?.isFile() && stats.size <= 3 * (maxLength + 1) ? fs.readFileSync(file, "utf8") : ""
  } catch {
    return ""
  }
}
