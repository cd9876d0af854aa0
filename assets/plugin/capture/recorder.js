// Queues an adapter's requests and replies, and writes them in order after the hook has returned.
import { randomBytes } from "node:crypto"
import fs from "node:fs"
import path from "node:path"
import { setTimeout as sleep, setImmediate as yieldToEventLoop } from "node:timers/promises"
import * as settings from "../settings.js"
import { identifyDatabase } from "../store/database.js"
import { getSessionBasePath, LATEST_FILE_NAME, PROBE_SESSION_ID, readJson, writeJson } from "../store/files.js"
import { catchErrors, reportLoaded } from "../store/health.js"
import { pruneIdleSessions, removeSession, runBinaryPrune } from "../store/prune.js"
import { LruCache } from "./lru-cache.js"
import { SessionWriter } from "./session-writer.js"

/**
 * @import { RequestKind, SessionMetadata } from "../store/schema.js"
 * @import { Reply, RequestContent } from "./session-writer.js"
 * @typedef {{ retentionDays?: number, probe?: boolean }} RecorderOptions
 * @typedef {{ sessionId: string, kind: RequestKind, time: number, id: string, basePath?: string,
 *   hasReply?: boolean }} RequestHandle Associates a reply with its request. `id` and `basePath` are set once written.
 */

const FORMAT_VERSION = 1
const PRUNE_INTERVAL_MS = 60 * 60 * 1000
/** A writer retains its session's latest request. An evicted one is rebuilt from its log. */
const MAX_WRITER_COUNT = 16
export const MAX_SESSION_COUNT = 256
const MAX_HANDLES_PER_SESSION = 4
/** How long opencode's exit waits for an outstanding reply. */
const CLOSE_TIMEOUT_MS = 100
const CLOSE_POLL_INTERVAL_MS = 10

export class Recorder {
  /** @type {LruCache<SessionWriter>} */
  #writers = new LruCache(MAX_WRITER_COUNT)
  /** @type {LruCache<{ metadata: SessionMetadata, handles: RequestHandle[] }>} */
  #sessions = new LruCache(MAX_SESSION_COUNT)
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve()
  #defaultDirectory
  #pruneTimer
  #hasRecordedRequest = false
  /** @type {ReturnType<typeof identifyDatabase>} */
  #database

  /**
   * @param {string} defaultDirectory For sessions whose metadata has no directory.
   * @param {RecorderOptions} options
   */
  constructor(defaultDirectory, { retentionDays = settings.retentionDays, probe = false }) {
    this.#defaultDirectory = defaultDirectory
    this.isProbe = probe
    if (probe) return
    const pruneStore = catchErrors(async () => {
      this.#writers.clear()
      await runBinaryPrune()
      await pruneIdleSessions(retentionDays)
    })
    pruneStore()
    this.#pruneTimer = setInterval(pruneStore, PRUNE_INTERVAL_MS).unref()
  }

  /** @param {string | undefined | Promise<string | undefined>} hostVersion */
  recordStartup(hostVersion) {
    if (!this.isProbe) this.#enqueueTask(async () => reportLoaded(await hostVersion))
  }

  /**
   * Also updates the snapshot, which exists only after the session's first request.
   * @param {string} sessionId
   * @param {SessionMetadata} update
   */
  updateMetadata(sessionId, update) {
    const { metadata } = this.#getSession(sessionId)
    const changes = Object.entries(update).filter(
      ([key, value]) => value !== undefined && value !== metadata[/** @type {keyof SessionMetadata} */ (key)],
    )
    Object.assign(metadata, Object.fromEntries(changes))
    if (changes.length === 0 || this.isProbe) return
    this.#enqueueTask(async () => {
      const basePath = getSessionBasePath(metadata.directory ?? this.#defaultDirectory, sessionId)
      if (readJson(`${basePath}.json`)) await this.#writeSnapshot(basePath, sessionId, {})
    })
  }

  /**
   * @param {string} sessionId
   * @param {RequestKind} kind
   * @param {number} time
   * @param {() => Promise<RequestContent>} buildContent Runs in the queue, so it does not delay the request.
   */
  recordRequest(sessionId, kind, time, buildContent) {
    const { metadata, handles } = this.#getSession(sessionId)
    /** @type {RequestHandle} */
    const handle = { sessionId, kind, time, id: "" }
    if (this.isProbe && (this.#hasRecordedRequest || kind !== "primary")) return handle
    this.#hasRecordedRequest = true
    const previous = handles.at(-1)
    if (!this.isProbe && handles.push(handle) > MAX_HANDLES_PER_SESSION) handles.shift()
    this.#enqueueTask(async () => {
      const content = await buildContent()
      const directory = metadata.directory ?? this.#defaultDirectory
      const basePath = getSessionBasePath(directory, this.isProbe ? PROBE_SESSION_ID : sessionId)
      if (this.isProbe) for (const extension of ["json", "log"]) fs.rmSync(`${basePath}.${extension}`, { force: true })
      const setup = { ...content.setup, directory, parent: metadata.parent }
      const writer = this.#getWriter(basePath)
      handle.id = writer.writeRequest(randomBytes(8).toString("hex"), { ...content, kind, time, setup }, previous?.id)
      handle.basePath = basePath
      const { id: model, limit } = setup.model
      const modelFields = kind === "primary" ? { model, window: limit.context || undefined } : {}
      await this.#writeSnapshot(basePath, sessionId, { latest: handle.id, ...modelFields, cost: writer.totalCost })
    })
    return handle
  }

  /**
   * The last request sent at or before `time`. A reply's events can arrive after the next request's hook.
   * @param {string} sessionId
   * @param {RequestKind} kind
   * @param {number} time
   */
  findRequest(sessionId, kind, time) {
    return this.#sessions.peek(sessionId)?.handles.findLast((handle) => handle.kind === kind && handle.time <= time)
  }

  /**
   * @param {RequestHandle} handle
   * @param {Reply} reply
   */
  recordReply(handle, reply) {
    handle.hasReply = true
    this.#enqueueTask(async () => {
      if (!handle.basePath) return
      const writer = this.#getWriter(handle.basePath)
      if (!writer.log.hasRecord("request", handle.id)) return
      writer.writeReply(handle.id, reply)
      // The totals let a list skip the log. tests/rules/session-totals.json holds them to the binary's rules.
      const used = reply.usage && Object.values(reply.usage).reduce((sum, tokens) => sum + tokens)
      // A compaction's usage measures the old context; the new size is unknown until the next reply.
      const usageFields = handle.kind === "primary" ? used && { used } : !reply.failed && { used: undefined }
      const latest = writer.log.latestRequest?.id ?? handle.id
      const changes = { latest, ...(usageFields || {}), cost: writer.totalCost }
      await this.#writeSnapshot(handle.basePath, handle.sessionId, changes)
    })
  }

  /** @param {string} sessionId */
  removeSession(sessionId) {
    if (this.isProbe) return
    this.#enqueueTask(() => {
      this.#sessions.delete(sessionId)
      return removeSession(sessionId)
    })
  }

  /** Resolves when the queue is empty. */
  async flush() {
    for (let awaited; awaited !== this.#queue; await awaited) awaited = this.#queue
  }

  async close() {
    clearInterval(this.#pruneTimer)
    for (let elapsed = 0; elapsed < CLOSE_TIMEOUT_MS && this.#hasPendingReply(); elapsed += CLOSE_POLL_INTERVAL_MS)
      await sleep(CLOSE_POLL_INTERVAL_MS)
    await this.flush()
    this.#writers.clear()
  }

  #hasPendingReply() {
    return this.#sessions.values().some(({ handles }) => handles.length && !handles.at(-1)?.hasReply)
  }

  /** @param {() => unknown} task */
  #enqueueTask(task) {
    this.#queue = this.#queue.then(() => yieldToEventLoop()).then(catchErrors(task))
  }

  /** @param {string} sessionId */
  #getSession(sessionId) {
    return this.#sessions.getOrCreate(sessionId, () => ({ metadata: {}, handles: [] }))
  }

  /** @param {string} basePath */
  #getWriter(basePath) {
    if (!this.#writers.peek(basePath)?.log.isInSync()) this.#writers.delete(basePath)
    return this.#writers.getOrCreate(basePath, () => new SessionWriter(`${basePath}.log`))
  }

  /**
   * @param {string} basePath
   * @param {string} sessionId
   * @param {object} changes
   */
  async #writeSnapshot(basePath, sessionId, changes) {
    const now = Date.now()
    const saved = readJson(`${basePath}.json`)
    if (!this.isProbe) this.#database ??= identifyDatabase()
    const snapshot = {
      directory: this.#defaultDirectory,
      created: now,
      prompted: now,
      ...(saved?.version === FORMAT_VERSION ? saved : {}),
      ...this.#getSession(sessionId).metadata,
      ...changes,
      database: this.#database,
      version: FORMAT_VERSION,
      id: this.isProbe ? PROBE_SESSION_ID : sessionId,
      updated: now,
    }
    await writeJson(`${basePath}.json`, { ...snapshot, background: snapshot.background || undefined })
    if (this.isProbe || snapshot.parent || snapshot.background || snapshot.prompted === saved?.prompted) return
    await writeJson(path.join(path.dirname(basePath), LATEST_FILE_NAME), {
      id: sessionId,
      directory: snapshot.directory,
    })
  }
}
