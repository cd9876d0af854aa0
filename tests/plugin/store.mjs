// Reads the store for tests, resolving each request's parts and their texts.
import fs from "node:fs"
import path from "node:path"
import { decodeRecords } from "../../assets/plugin/store/record.js"
import { applySplices } from "../../assets/plugin/store/splices.js"

export const getLabStoreDirectory = (lab) => path.join(lab.home, ".cache/opencode/context-view")

export const listFilesRecursively = (root) =>
  fs
    .readdirSync(root, { recursive: true })
    .map((name) => path.join(root, name))
    .filter((file) => fs.lstatSync(file, { throwIfNoEntry: false })?.isFile())

/** Returns the sessions under `root`, oldest first. */
export const readSessions = (root) =>
  listFilesRecursively(root)
    .filter((file) => file.endsWith(".log") && fs.existsSync(file.replace(/log$/, "json")))
    .map((file) => readSession(file.slice(0, -".log".length)))
    .sort((a, b) => a.created - b.created)

/** Returns the snapshot's fields, with `basePath` and `requests`. */
export function readSession(basePath) {
  const records = { text: new Map(), part: new Map(), setup: new Map(), request: new Map(), reply: new Map() }
  for (const { kind, id, payload } of decodeRecords(fs.readFileSync(`${basePath}.log`)))
    records[kind].set(id, kind === "text" ? payload.toString() : JSON.parse(payload))
  const resolvePart = (id) => {
    const part = records.part.get(id)
    return part && { ...part, id, text: part.text ? records.text.get(part.text) : "" }
  }
  const partIdsByRequest = new Map()
  const requests = [...records.request].map(([id, request]) => {
    const partIds = [...(partIdsByRequest.get(request.parent) ?? [])]
    applySplices(partIds, request.splices ?? [])
    partIdsByRequest.set(id, partIds)
    const reply = records.reply.get(id)
    return {
      ...request,
      id,
      setup: records.setup.get(request.setup),
      parts: partIds.map(resolvePart),
      incoming: (request.incoming ?? []).map(resolvePart),
      reply: reply && { ...reply, parts: reply.parts.map(resolvePart) },
    }
  })
  return { ...JSON.parse(fs.readFileSync(`${basePath}.json`)), basePath, requests }
}

/** Returns the text of a byte range: one of a part's `edits`, or of its `regions` if it has no edits. */
export const getRangeText = (part, { start, end }) => Buffer.from(part.text).subarray(start, end).toString()
