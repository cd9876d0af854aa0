// The page count of a PDF. src/opencode/database/pdf.rs has the same rule; tests/rules/pdf-pages.json tests both.
import { inflateSync } from "node:zlib"

/** The limit on the total decompressed size of the object streams. */
const MAX_INFLATED_BYTES = 1 << 24
/** An object's number, and its body up to any stream data. */
const OBJECT = /(\d{1,10})\s{1,4}\d{1,5}\s{1,4}obj\b(.*?)(?:endobj|stream\r?\n|$)/gs

/**
 * The `/Count` of the page tree that the last trailer refers to.
 * @param {Buffer} bytes
 */
export function countPdfPages(bytes) {
  const text = bytes.toString("latin1")
  const objects = readObjects(bytes, text)
  /** @type {(dictionary: string, key: string) => string} */
  const resolveEntry = (dictionary, key) => {
    const [, value = "", referenceSuffix] = findLastEntry(dictionary, key) ?? []
    return referenceSuffix ? (objects.get(Number(value)) ?? "") : value
  }
  const pageCount = Number(["Root", "Pages", "Count"].reduce(resolveEntry, text))
  return Number.isInteger(pageCount) && pageCount > 0 && pageCount < 2 ** 32 ? pageCount : undefined
}

/** @type {(dictionary: string, key: string) => string[] | undefined} */
const findLastEntry = (dictionary, key) =>
  [...dictionary.matchAll(new RegExp(`/${key}\\s+(\\d{1,10})(\\s+\\d+\\s+R)?`, "g"))].at(-1)

/**
 * Object bodies by number. An incremental update appends new versions, so the last version wins.
 * @param {Buffer} bytes
 * @param {string} text `bytes` as Latin-1.
 */
function readObjects(bytes, text) {
  /** @type {Map<number, string>} */
  const objects = new Map()
  let maxOutputLength = MAX_INFLATED_BYTES
  for (const { 0: match, 1: number, 2: body, index } of text.matchAll(OBJECT)) {
    objects.set(Number(number), body)
    const firstOffset = maxOutputLength > 0 && body.includes("/ObjStm") && Number(findLastEntry(body, "First")?.[1])
    if (!firstOffset) continue
    try {
      const stream = inflateSync(bytes.subarray(index + match.length), { maxOutputLength }).toString("latin1")
      maxOutputLength -= stream.length
      // The header is pairs of an object number and an offset.
      const header = stream.slice(0, firstOffset).trim().split(/\s+/).map(Number)
      const bodies = stream.slice(firstOffset)
      for (let i = 0; i + 1 < header.length; i += 2) objects.set(header[i], bodies.slice(header[i + 1], header[i + 3]))
    } catch {
      // After an encrypted, corrupt or oversized stream, no other is decompressed.
      maxOutputLength = 0
    }
  }
  return objects
}
