// Tracks plugin edits to prompts, tool results and tool definitions. These happen in hooks that run before a request
// is built, so the request's own hooks cannot detect them.
import { LruCache } from "../capture/lru-cache.js"
import { hasSameContent } from "../capture/part.js"
import { attributeDiff, attributeParts } from "./attribution.js"

/**
 * @import { Part } from "../capture/part.js"
 * @import { StopWatching } from "./watch.js"
 */

/** An edit is needed here only until a request writes it to the log. */
const MAX_ENTRY_COUNT = 256

export class EditTracker {
  /** @type {{ sessionId: string, stopWatching: StopWatching, senderFiles?: string[] }[]} */
  #watchers = []
  /** @type {LruCache<Part[]>} */
  #editedParts = new LruCache(MAX_ENTRY_COUNT)

  /**
   * @param {string} sessionId
   * @param {StopWatching} stopWatching Called at the session's next request, when the hook has finished.
   * @param {string[]} [senderFiles] The files of the plugin that wrote the hook's initial value, if any.
   */
  addWatcher(sessionId, stopWatching, senderFiles) {
    if (this.#watchers.push({ sessionId, stopWatching, senderFiles }) > MAX_ENTRY_COUNT) this.#watchers.shift()
  }

  /**
   * Stops the session's watchers.
   * @param {string} sessionId
   * @param {(files: string[]) => string} resolvePluginName
   * @returns {(part: Part) => Part} Applies the tracked authors to a part of the session's request.
   */
  collectEdits(sessionId, resolvePluginName) {
    const watchers = this.#watchers.filter((watcher) => watcher.sessionId === sessionId)
    this.#watchers = this.#watchers.filter((watcher) => watcher.sessionId !== sessionId)
    /** @param {Part} part */
    const getKey = ({ kind, call, message, name }) => `${sessionId} ${call ?? message ?? name ?? kind}`
    for (const { stopWatching, senderFiles } of watchers) {
      const { accesses, finalParts } = stopWatching()
      const senderAccesses = senderFiles ? [{ callerFiles: senderFiles, partsBefore: [] }] : []
      for (const part of attributeParts({ accesses: [...senderAccesses, ...accesses], finalParts }, resolvePluginName))
        if (part.by !== undefined || part.edits) this.#addEditedPart(getKey(part), part)
    }
    return (part) => {
      const candidates = this.#editedParts.peek(getKey(part))?.filter(({ kind }) => kind === part.kind)
      if (!candidates?.length || part.by !== undefined) return part
      const sources = candidates
        .filter((source) => isDerivedFrom(part, source))
        .map(({ text, media, by, edits }) => ({ ...part, text, media, by, edits }))
      return attributeDiff(sources, [part], undefined)[0]
    }
  }

  /**
   * @param {string} key
   * @param {Part} part
   */
  #addEditedPart(key, part) {
    if (isSystemOrTool(part)) this.#editedParts.delete(key)
    this.#editedParts.getOrCreate(key, () => []).push(part)
  }
}

/** @param {Part} part */
const isSystemOrTool = ({ kind }) => kind === "system" || kind === "tool"

/**
 * After the hook, opencode may extend a system prompt or a tool description, or truncate a result.
 * @param {Part} part
 * @param {Part} source
 */
function isDerivedFrom(part, source) {
  if (isSystemOrTool(part)) return part.text.includes(source.text)
  return part.kind === "result" ? !part.pruned : hasSameContent(source, part)
}
