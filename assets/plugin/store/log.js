// One session's append-only log, with an in-memory index of its records.
import fs from "node:fs"
import { withOpenFile } from "./files.js"
import { decodeRecords, encodeRecord, hashContent, toJson } from "./record.js"
import { applySplices } from "./splices.js"

/** @import { PartRecord, ReplyRecord, RequestKind, RequestRecord } from "./schema.js" */

/** @param {fs.Stats | undefined} stats */
const computeFingerprint = (stats) => (stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : "")

export class Log {
  /** @type {Set<string>} `kind + id` of every valid record. */
  #recordKeys = new Set()
  /** @type {Buffer[]} */
  #stagedRecords = []
  #expectedSize = 0
  /** @type {string | undefined} */
  #fingerprint
  /** @type {{ id: string, kind: RequestKind, setup: string, partIds: string[] } | undefined} */
  latestRequest
  /** @type {Map<string, ReplyRecord>} By request id. */
  replies = new Map()

  /**
   * Replays `file` if it exists.
   * @param {string} file
   * @param {(record: PartRecord) => void} onPart
   */
  constructor(file, onPart) {
    this.file = file
    const stats = fs.lstatSync(file, { throwIfNoEntry: false })
    this.#fingerprint = computeFingerprint(stats)
    if (!stats) return
    this.#expectedSize = stats.size
    /** @type {Map<string, RequestRecord>} */
    const requests = new Map()
    let latestId = ""
    const bytes = withOpenFile(file, fs.constants.O_RDONLY, (descriptor) => fs.readFileSync(descriptor))
    for (const { kind, id, payload } of decodeRecords(bytes)) {
      this.#recordKeys.add(kind + id)
      if (kind === "part") onPart(JSON.parse(payload.toString()))
      if (kind === "reply") this.replies.set(id, JSON.parse(payload.toString()))
      if (kind !== "request") continue
      requests.set(id, JSON.parse(payload.toString()))
      latestId = id
    }
    const request = requests.get(latestId)
    const partIds = resolvePartIds(latestId, requests)
    if (request && partIds) this.latestRequest = { id: latestId, kind: request.kind, setup: request.setup, partIds }
  }

  /** False after an external change to the file, or a failed write. */
  isInSync() {
    if (this.#stagedRecords.length > 0) return false
    return this.#fingerprint === computeFingerprint(fs.lstatSync(this.file, { throwIfNoEntry: false }))
  }

  /**
   * @param {string} kind
   * @param {string} id
   */
  hasRecord(kind, id) {
    return this.#recordKeys.has(kind + id)
  }

  /**
   * Stages a content-addressed record unless the log already has it, and returns its id.
   * @param {"text" | "part" | "setup"} kind
   * @param {string} content Well-formed UTF-16.
   */
  internRecord(kind, content) {
    const payload = Buffer.from(content)
    const id = hashContent(payload)
    if (!this.hasRecord(kind, id)) this.#stageRecord(kind, id, payload)
    return id
  }

  /**
   * @param {string} id
   * @param {RequestRecord} request
   * @param {string[]} partIds
   */
  addRequest(id, request, partIds) {
    this.#stageRecord("request", id, Buffer.from(toJson(request)))
    this.latestRequest = { id, kind: request.kind, setup: request.setup, partIds }
  }

  /**
   * @param {string} requestId
   * @param {ReplyRecord} reply
   */
  addReply(requestId, reply) {
    this.#stageRecord("reply", requestId, Buffer.from(toJson(reply)))
    this.replies.set(requestId, reply)
  }

  /** Appends the staged records in one write. */
  commit() {
    const bytes = Buffer.concat(this.#stagedRecords.splice(0))
    this.#fingerprint = undefined
    withOpenFile(this.file, fs.constants.O_WRONLY | fs.constants.O_APPEND, (descriptor) => {
      if (fs.writeSync(descriptor, bytes) < bytes.length) throw new Error(`no space left to write ${this.file}`)
      this.#expectedSize += bytes.length
      const stats = fs.fstatSync(descriptor)
      if (stats.size === this.#expectedSize) this.#fingerprint = computeFingerprint(stats)
    })
  }

  /**
   * @param {string} kind
   * @param {string} id
   * @param {Buffer} payload
   */
  #stageRecord(kind, id, payload) {
    this.#recordKeys.add(kind + id)
    this.#stagedRecords.push(encodeRecord({ kind, id, payload }))
  }
}

/**
 * @param {string} requestId
 * @param {Map<string, RequestRecord>} requests
 * @returns {string[] | undefined} Undefined if an ancestor is missing, or the parents form a cycle.
 */
function resolvePartIds(requestId, requests) {
  const spliceLists = []
  for (let /** @type {string | undefined} */ id = requestId; id; id = requests.get(id)?.parent) {
    if (!requests.has(id) || spliceLists.length === requests.size) return undefined
    spliceLists.push(requests.get(id)?.splices ?? [])
  }
  /** @type {string[]} */
  const partIds = []
  for (const splices of spliceLists.reverse()) applySplices(partIds, splices)
  return partIds
}
