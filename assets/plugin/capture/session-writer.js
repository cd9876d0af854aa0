// Converts one session's parts to log records. Only new parts are hashed and written.
import path from "node:path"
import { AuthorsFile } from "../store/authors.js"
import { catchErrors } from "../store/health.js"
import { Log } from "../store/log.js"
import { toJson } from "../store/record.js"
import { computeSplices } from "../store/splices.js"
import { describeMedia } from "./media.js"
import { getIdentityKey, hasSameContent } from "./part.js"
import { computeRanges } from "./ranges.js"

/**
 * @import { Attribution } from "../store/authors.js"
 * @import { PartRecord, ReplyRecord, RequestKind } from "../store/schema.js"
 * @import { Part } from "./part.js"
 * @import { Section } from "./ranges.js"
 * @typedef {Omit<ReplyRecord, "parts"> & { parts?: Part[] }} Reply
 *
 * @typedef {object} RequestContent
 * @property {{ model: { id: string, limit: { context?: number } }, [field: string]: unknown }} setup
 * @property {Part[]} parts For a compaction, the latest messages of the conversation.
 * @property {Section[]} [sections]
 * @property {Part[]} [pluginSummary] A compaction's summary, if a plugin wrote it.
 */

const MODEL_OUTPUT_KINDS = new Set(["agent", "thinking", "call", "summary"])

export class SessionWriter {
  /** @type {{ part: Part, id: string }[]} The parts of the latest primary request. */
  #sentParts = []
  /** @type {Map<string, PartRecord>} Parts whose authors or regions cannot be recomputed, by `getAnnotationKey`. */
  #annotatedParts = new Map()
  /** @type {{ message?: string, id: string } | undefined} */
  #sentSummary
  /** @type {Map<string | undefined, string>} By message id. */
  #summaryAuthors = new Map()
  #authorsFile

  /** @param {string} logPath */
  constructor(logPath) {
    this.#authorsFile = new AuthorsFile(path.parse(logPath).name)
    this.log = new Log(logPath, (record) => this.#cacheAnnotations(record))
  }

  /**
   * @param {string} id
   * @param {RequestContent & { kind: RequestKind, time: number }} request
   * @param {string} [previousId] This process's last request. An identical one from another process is not a retry.
   * @returns {string} The record's id: for a retry, that of the first attempt.
   */
  writeRequest(id, { kind, time, setup: settings, parts, sections = [], pluginSummary = [] }, previousId) {
    const { log } = this
    const parent = log.latestRequest
    const setup = log.internRecord("setup", toJson(settings))
    const parentPartIds = parent?.partIds ?? []
    for (const { kind, message, by } of pluginSummary) this.#cacheAnnotations({ kind, message, by })
    const incoming = kind === "compaction" ? this.#storeIncomingParts(parts, parentPartIds) : []
    const partIds = kind === "primary" ? this.#storeSentParts(parts, sections) : parentPartIds
    const splices = computeSplices(parentPartIds, partIds)
    const reply = parent && log.replies.get(parent.id)
    const isRepeat = parent?.kind === kind && parent.id === previousId && parent.setup === setup && !splices.length
    if (isRepeat && kind === "primary" && (!reply || reply.failed)) id = parent.id
    else {
      const nonEmptyLists = {
        splices: splices.length ? splices : undefined,
        incoming: incoming.length ? incoming : undefined,
      }
      log.addRequest(id, { kind, time, setup, parent: parent?.id, ...nonEmptyLists }, partIds)
    }
    // 2.x wraps a summary in tags only when it sends it, so the compaction's reply is updated here.
    const summary = this.#sentSummary
    if (parent?.kind === "compaction" && summary && reply?.parts?.length === 1 && reply.message === summary.message)
      if (reply.parts[0] !== summary.id) log.addReply(parent.id, { ...reply, parts: [summary.id] })
    log.commit()
    return id
  }

  /**
   * @param {string} requestId
   * @param {Reply} reply
   */
  writeReply(requestId, { parts = [], ...fields }) {
    const summary = this.#sentSummary
    const partIds = parts.map((part) =>
      part.kind === "summary" && summary && summary.message === part.message ? summary.id : this.#storePart(part, []),
    )
    this.log.addReply(requestId, { ...fields, parts: partIds, failed: fields.failed || undefined })
    this.log.commit()
  }

  /** The sum over all replies, in dollars. Undefined if none has a cost. */
  get totalCost() {
    let total
    for (const { cost } of this.log.replies.values()) if (cost !== undefined) total = (total ?? 0) + cost
    return total
  }

  /**
   * @param {Part[]} parts
   * @param {Section[]} sections
   */
  #storeSentParts(parts, sections) {
    const previousByKey = Map.groupBy(this.#sentParts, ({ part }) => getLookupKey(part))
    this.#sentParts = parts.map((part) => {
      const unchanged = previousByKey.get(getLookupKey(part))?.find((entry) => isEqualPart(entry.part, part))
      const entry = unchanged ?? { part, id: this.#storePart(part, sections) }
      if (part.kind === "summary") this.#sentSummary = { message: part.message, id: entry.id }
      return entry
    })
    return this.#sentParts.map(({ id }) => id)
  }

  /**
   * Stores the parts after the last reply, except those that a failed request already sent.
   * @param {Part[]} parts
   * @param {string[]} sentIds
   */
  #storeIncomingParts(parts, sentIds) {
    // A plugin may have edited the sent text, so ids alone do not match.
    const sentKeys = new Set(this.#sentParts.map(({ part }) => getIdentityKey(part)))
    return parts
      .slice(parts.findLastIndex(({ kind }) => MODEL_OUTPUT_KINDS.has(kind)) + 1)
      .filter((part) => !(part.message && sentKeys.has(getIdentityKey(part))))
      .map((part) => this.#storePart(part, []))
      .filter((id) => !sentIds.includes(id))
  }

  /**
   * @param {Part} part
   * @param {Section[]} sections
   */
  #storePart(part, sections) {
    const { message, call, name, pruned } = part
    const content = part.text.toWellFormed()
    const text = content ? this.log.internRecord("text", content) : undefined
    const cached = this.#annotatedParts.get(getAnnotationKey({ message, call, text }))
    const computed = { by: part.by, ...computeRanges(part, content, sections) }
    // A plugin edits a stored message only once, and an instruction file can change on disk after it was sent.
    const useCached = cached && (message || (cached.by === computed.by && isEqualJson(cached.edits, computed.edits)))
    const { edits, regions, by: author } = useCached ? cached : this.#syncAuthorsFile(part, computed)
    const by = author ?? (part.kind === "summary" ? this.#summaryAuthors.get(message) : undefined)
    const kind = part.kind === "user" && by !== undefined ? "synthetic" : part.kind
    const media = part.media && describeMedia(part.media)
    const record = { kind, text, message, call, name, by, edits, regions, media, pruned }
    this.#cacheAnnotations(record)
    return this.log.internRecord("part", toJson(record))
  }

  /**
   * Saves `computed` if it has an attribution. Otherwise returns the one from an expired capture, if there is one.
   * @param {Part} part
   * @param {Attribution} computed
   */
  #syncAuthorsFile({ kind, message, call = "", text }, computed) {
    if (!message || !text) return computed
    // A hash could reveal a short text, so the key has only its length.
    const key = `${kind} ${message} ${call} ${text.length}`
    const hasAttribution = computed.by !== undefined || computed.edits || computed.regions?.[0].section
    if (!hasAttribution) {
      const saved = this.#authorsFile.findAttribution(key)
      return saved ? { ...saved, regions: saved.regions ?? computed.regions } : computed
    }
    const regions = computed.regions?.filter(({ section }) => section)
    catchErrors(() =>
      this.#authorsFile.addAttribution(key, { ...computed, regions: regions?.length ? regions : undefined }),
    )()
    return computed
  }

  /** @param {PartRecord} record */
  #cacheAnnotations(record) {
    if (record.kind === "summary" && record.by !== undefined) this.#summaryAuthors.set(record.message, record.by)
    if (record.text && (record.regions || (record.message && (record.edits || record.by !== undefined))))
      this.#annotatedParts.set(getAnnotationKey(record), record)
  }
}

/** @param {Part} part */
const getLookupKey = (part) => `${getIdentityKey(part)} ${part.text.length}`

/** @param {Pick<PartRecord, "message" | "call" | "text">} record */
const getAnnotationKey = ({ message, call, text }) => `${message} ${call} ${text}`

/** @type {(a: unknown, b: unknown) => boolean} */
const isEqualJson = (a, b) => a === b || JSON.stringify(a) === JSON.stringify(b)

/** @type {(a: Part, b: Part) => boolean} */
const isEqualPart = (a, b) =>
  hasSameContent(a, b) && a.by === b.by && a.pruned === b.pruned && isEqualJson(a.edits, b.edits)
