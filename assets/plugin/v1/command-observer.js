// Links a slash command to the user message that it expands to.
import { LruCache } from "../capture/lru-cache.js"
import { asString } from "../capture/part.js"
import { MAX_SESSION_COUNT } from "../capture/recorder.js"
import { CommandTracker } from "../provenance/command-tracker.js"
import { watchProperty } from "../provenance/watch.js"
import { flattenMessages } from "./flatten.js"

/**
 * @import { CommandCall, Part } from "../capture/part.js"
 * @import { StopWatching } from "../provenance/watch.js"
 * @import { MessageInfo, MessagePart } from "./api.js"
 */

/** The message has no id until the `chat.message` hook. */
const USER_INFO = /** @type {MessageInfo} */ ({ role: "user" })

export class CommandObserver {
  tracker = new CommandTracker()
  /** @type {LruCache<{ text?: string, command: CommandCall, stopWatching: StopWatching }>} By session id. */
  #pendingCommands = new LruCache(MAX_SESSION_COUNT)

  /**
   * @param {{ sessionID: string, command: string, arguments?: string }} input
   * @param {{ parts?: MessagePart[] } | undefined} output
   */
  watchCommand({ sessionID, command: name, arguments: typedText }, output) {
    this.#pendingCommands.delete(sessionID)
    const parts = output?.parts
    if (!output || !Array.isArray(parts)) return
    const convertToParts = () => flattenMessages([{ info: USER_INFO, parts }])
    this.#pendingCommands.getOrCreate(sessionID, () => ({
      text: convertToParts().find(({ kind }) => kind === "user")?.text,
      command: { name, arguments: [asString(typedText)?.trim() ?? ""] },
      stopWatching: watchProperty(output, "parts", convertToParts),
    }))
  }

  /**
   * @param {string} sessionId
   * @param {string} messageId
   * @param {StopWatching} stopWatchingMessage
   * @returns {StopWatching} Its log starts with the edits that plugins made in `command.execute.before`.
   */
  linkMessage(sessionId, messageId, stopWatchingMessage) {
    const pending = this.#pendingCommands.peek(sessionId)
    if (!pending) return stopWatchingMessage
    this.#pendingCommands.delete(sessionId)
    if (pending.text) this.tracker.addCall(messageId, pending.text, pending.command)
    const { accesses, finalParts } = pending.stopWatching()
    const setMessage = (/** @type {Part} */ part) => ({ ...part, message: messageId })
    const earlierAccesses = [...accesses, { callerFiles: undefined, partsBefore: finalParts }].map(
      ({ callerFiles, partsBefore }) => ({ callerFiles, partsBefore: partsBefore.map(setMessage) }),
    )
    return () => {
      const messageLog = stopWatchingMessage()
      return { ...messageLog, accesses: [...earlierAccesses, ...messageLog.accesses] }
    }
  }
}
