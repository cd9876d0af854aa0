// Recognises the store's files by their content. A name alone does not show who wrote a file.
import fs from "node:fs/promises"
import path from "node:path"
import { crc32 } from "node:zlib"

/** Larger than any JSON file of the store. */
const PREFIX_BYTES = 64 * 1024
const RECORD_HEADER = /\xff[0-9a-f]{8} [a-z]+ [0-9a-f]{16} \d+\n/
const COUNT_RECORD_BYTES = 16
/** The fields of the JSON files that are not snapshots. The first is always present. */
const FIELDS_BY_STEM = new Map([
  ["latest", ["directory", "id"]],
  ["loaded", ["time", "plugin", "host"]],
  ["error", ["time", "message"]],
])

/**
 * Whether `file` is a regular file that is empty or has the content that its name stands for.
 * @param {string} file
 * @returns {Promise<boolean>}
 */
export async function hasStoreContent(file) {
  const [stem, extension] = path.basename(file).split(".")
  try {
    if (!(await fs.lstat(file)).isFile()) return false
    const prefix = await readPrefix(file)
    if (prefix.length === 0) return true
    if (extension === "log") return RECORD_HEADER.test(prefix.toString("latin1"))
    if (extension === "counts")
      return prefix.length >= COUNT_RECORD_BYTES && crc32(prefix.subarray(0, 12)) === prefix.readUInt32LE(12)
    /** @type {Record<string, unknown>} */
    const value = JSON.parse(prefix.toString())
    const fields = FIELDS_BY_STEM.get(stem)
    if (fields) return fields[0] in value && Object.keys(value).every((field) => fields.includes(field))
    return value.id === stem && typeof value.version === "number" && typeof value.directory === "string"
  } catch {
    return false
  }
}

/**
 * @param {string} file
 * @returns {Promise<Buffer>} At most `PREFIX_BYTES` bytes.
 */
async function readPrefix(file) {
  const handle = await fs.open(file)
  try {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(PREFIX_BYTES))
    return buffer.subarray(0, bytesRead)
  } finally {
    await handle.close()
  }
}
