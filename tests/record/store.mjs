// Reads the lab's store and writes a cleaned copy. docs/store.md describes the format.
import fs from "node:fs"
import path from "node:path"
import { decodeRecords, encodeRecord, hashContent } from "../../assets/plugin/store/record.js"
import { getLabStoreDirectory, readSessions } from "../plugin/store.mjs"

/** The lab's captured sessions, oldest first, as `{ snapshot, records }`. */
export const readStore = (lab) =>
  readSessions(getLabStoreDirectory(lab)).map(({ basePath }) => ({
    // The identity of the database differs in every run.
    snapshot: JSON.stringify({ ...JSON.parse(fs.readFileSync(`${basePath}.json`, "utf8")), database: undefined }),
    records: [...decodeRecords(fs.readFileSync(`${basePath}.log`))].map((record) => ({
      ...record,
      payload: String(record.payload),
    })),
  }))

/** Writes `basePath`.json and `basePath`.log. `scrubText` applies to text records, `normalizeText` to all data. */
export function writeSession({ snapshot, records }, basePath, { scrubText, normalizeText }) {
  const ids = new Map()
  const replaceRecordIds = (json) => json.replace(/(?<=")[0-9a-f]{16}(?=")/g, (id) => ids.get(id) ?? id)
  const encodedRecords = records.map(({ kind, id, payload: original }) => {
    const payload = normalizeText(kind === "text" ? scrubText(original) : replaceRecordIds(original))
    if (!ids.has(id)) ids.set(id, hashContent(payload))
    return encodeRecord({ kind, id: ids.get(id), payload: Buffer.from(payload) })
  })
  fs.mkdirSync(path.dirname(basePath), { recursive: true })
  fs.writeFileSync(`${basePath}.json`, `${normalizeText(replaceRecordIds(snapshot)).trim()}\n`)
  fs.writeFileSync(`${basePath}.log`, Buffer.concat(encodedRecords))
}
