// The framing of log records, as specified in docs/store.md.
import { createHash } from "node:crypto"
import { crc32 } from "node:zlib"

/** @typedef {{ kind: string, id: string, payload: Buffer }} LogRecord */

const START_BYTE = 0xff
const NEWLINE_BYTE = 0x0a
const HEADER_PATTERN = /^([0-9a-f]{8}) ([a-z]+) ([0-9a-f]{16}) (\d+)$/
const MAX_HEADER_LENGTH = 64
/** The CRC covers the bytes after the start byte, the CRC itself and a space. */
const CRC_INPUT_OFFSET = 10

/** @param {string | Buffer} content */
export const hashContent = (content) => createHash("sha256").update(content).digest("hex").slice(0, 16)

/**
 * Replaces lone surrogates with U+FFFD, because strict JSON parsers reject them.
 * @param {unknown} value
 */
export const toJson = (value) =>
  JSON.stringify(value).replace(/\\(?:(ud[89a-f]..)|.)/g, (sequence, surrogate) => (surrogate ? "\ufffd" : sequence))

/** @param {LogRecord} record */
export function encodeRecord({ kind, id, payload }) {
  const header = Buffer.from(`\xff00000000 ${kind} ${id} ${payload.length}\n`, "latin1")
  const bytes = Buffer.concat([header, payload, Buffer.of(NEWLINE_BYTE)])
  bytes.write(crc32(bytes.subarray(CRC_INPUT_OFFSET, -1)).toString(16).padStart(8, "0"), 1, "latin1")
  return bytes
}

/**
 * Skips corrupt records.
 * @param {Buffer} bytes
 * @returns {Generator<LogRecord>}
 */
export function* decodeRecords(bytes) {
  for (let offset = bytes.indexOf(START_BYTE); offset >= 0; offset = bytes.indexOf(START_BYTE, offset + 1)) {
    const [header] = bytes.toString("latin1", offset + 1, offset + MAX_HEADER_LENGTH).split("\n", 1)
    const [, crc, kind, id, length] = HEADER_PATTERN.exec(header) ?? []
    if (!crc) continue
    const start = offset + header.length + 2
    const end = start + Number(length)
    if (bytes[end] !== NEWLINE_BYTE) continue
    if (crc32(bytes.subarray(offset + CRC_INPUT_OFFSET, end)) !== Number.parseInt(crc, 16)) continue
    yield { kind, id, payload: bytes.subarray(start, end) }
    offset = end
  }
}
