// Replaces opencode's prompt text with filler. Prompt text is any five-word n-gram that also occurs in its binary.
import fs from "node:fs"
import { getTokenCounter, memoize, OPENCODE_BINARIES } from "../live/lab/lab.mjs"

const NGRAM_LENGTH = 5
/** Prose, with its quotations and lists. It stops at tags, code, numbered lines, and between JSON's strings. */
const PHRASE_PATTERN = /[A-Za-z]+(?:(?:(?!":|","|\n\d+:)[^A-Za-z{}<>]){1,12}[A-Za-z]+){4,}/g
/** Characters that are never replaced, so that line structure and JSON syntax stay valid. */
const STRUCTURE_PATTERN = /\\+.?|"|\n[ -]*/g
const MARKERS_FILE = new URL("../../src/opencode/split/markers.rs", import.meta.url)
/** Strings that identify a block, in addition to those in MARKERS_FILE. */
const MARKERS = [
  "The exact model ID is",
  "you are running in",
  "Is directory a git repo",
  "Platform: linux",
  "Code Mode tools",
  "New tools are available",
  "next steps,",
  "Use tools from this server",
  "Base directory for this skill",
  "Old tool result content cleared",
]
const FILLER_SENTENCES = [
  "This text stands in for the wording of opencode.",
  "The recording leaves the original out.",
  "It has the same size, and about as many tokens.",
  "Your own sessions show the real text here.",
  "Placeholder sentences preserve measurements throughout.",
  "It is a stand-in, no more, and it is here to fill the gap.",
  "Only the length of this passage matters.",
  "(Filler: same bytes, new words.)",
]
/** Indexed by length. They pad a filler so that it ends on a whole word. */
const FILLER_ENDINGS = [
  "",
  ".",
  "..",
  "...",
  " etc",
  " etc.",
  " so on",
  " so on.",
  " and on.",
  " (filler)",
  " and so on",
]

const countTokens = getTokenCounter()

/** Yields each word n-gram in the phrases of `text`, with its start and end offsets. */
function* iterateNgrams(text) {
  const withoutEscapes = text.replace(/\\[nt]/g, "\0\0")
  for (const { 0: phrase, index } of withoutEscapes.matchAll(PHRASE_PATTERN)) {
    if (phrase.split(" ", 4).length < 4) continue
    const words = [...phrase.matchAll(/[A-Za-z]+/g)]
    for (let startIndex = 0; startIndex + NGRAM_LENGTH <= words.length; startIndex++) {
      const ngram = words.slice(startIndex, startIndex + NGRAM_LENGTH)
      yield {
        key: ngram.join(" "),
        start: index + ngram[0].index,
        end: index + ngram[NGRAM_LENGTH - 1].index + ngram[NGRAM_LENGTH - 1][0].length,
      }
    }
  }
}

function readBinaryNgrams(host) {
  const binary = fs.readFileSync(OPENCODE_BINARIES[host])
  // A string with any character outside Latin-1 is stored as UTF-16, at an odd or even offset.
  const decodings = [binary.toString("latin1"), binary.toString("utf16le"), binary.toString("utf16le", 1)]
  const ngrams = new Set()
  for (const decoding of decodings)
    for (const { key } of iterateNgrams(decoding.replace(/\\(u[0-9a-f]{4}|x[0-9a-f]{2})/gi, " "))) ngrams.add(key)
  return ngrams
}

function readMarkers() {
  const source = fs.readFileSync(MARKERS_FILE, "utf8")
  const literals = source.replace(/^\s*\/\/.*/gm, "").match(/"(?:[^"\\\n]|\\.)*"/g) ?? []
  return [...MARKERS, ...literals.map((literal) => JSON.parse(literal).trim()).filter((text) => text.includes(" "))]
}

function buildFiller(length, startIndex, step) {
  let text = ""
  for (let index = startIndex; text.length <= length; index += step)
    text += `${FILLER_SENTENCES[index % FILLER_SENTENCES.length]} `
  const wholeWords = text.slice(0, Math.max(text.lastIndexOf(" ", length), 0))
  return (
    wholeWords + (FILLER_ENDINGS[length - wholeWords.length] ?? " and so on".padEnd(length - wholeWords.length, "."))
  )
}

/** Returns the filler with the length of `original` whose token count is closest. */
function chooseFiller(original) {
  const candidates = [1, 3, 2, 5].flatMap((step) =>
    FILLER_SENTENCES.map((_, startIndex) => buildFiller(original.length, startIndex, step)),
  )
  const getTokenDistance = (text) => Math.abs(countTokens(text) - countTokens(original))
  return candidates.reduce((best, text) => (getTokenDistance(text) < getTokenDistance(best) ? text : best))
}

/** Returns a function that replaces the prompt text of `host` with filler of the same byte length. */
export function createScrubber(host) {
  const [ngrams, markers] = [readBinaryNgrams(host), readMarkers()]
  return memoize((text) => {
    // Latin-1 has one character per byte, so string offsets are byte offsets.
    const bytes = Buffer.from(text).toString("latin1")
    const mask = Buffer.alloc(bytes.length, "-")
    for (const { key, start, end } of iterateNgrams(bytes))
      if (key.length > 3 * NGRAM_LENGTH && ngrams.has(key)) mask.fill("x", start, end)
    for (const marker of markers)
      for (let offset = bytes.indexOf(marker); offset >= 0; offset = bytes.indexOf(marker, offset + 1))
        mask.fill("-", offset, offset + marker.length + (bytes[offset + marker.length] === " " ? 1 : 0))
    for (const { 0: delimiter, index } of bytes.matchAll(STRUCTURE_PATTERN))
      mask.fill("-", index, index + delimiter.length)
    const scrubbed = Buffer.from(text)
    for (const { 0: span, index } of mask.toString().matchAll(/x{6,}/g))
      scrubbed.write(chooseFiller(bytes.slice(index, index + span.length)), index)
    return scrubbed.toString()
  })
}
