// Marks the user messages that are expansions of slash commands.
import { LruCache } from "../capture/lru-cache.js"

/** @import { CommandCall, Part } from "../capture/part.js" */

/** A call is needed here only until a request writes it to the log. */
const MAX_CALL_COUNT = 64

export class CommandTracker {
  /** @type {LruCache<{ text: string, command: CommandCall }>} By message id. */
  #calls = new LruCache(MAX_CALL_COUNT)

  /**
   * @param {string} messageId
   * @param {string} text The expanded template.
   * @param {CommandCall} command
   */
  addCall(messageId, text, command) {
    this.#calls.getOrCreate(messageId, () => ({ text, command }))
  }

  /** @type {(part: Part) => Part} */
  markPart = (part) => {
    const call = part.kind === "user" && part.message ? this.#calls.peek(part.message) : undefined
    return call && part.text.includes(call.text) ? { ...part, command: call.command } : part
  }
}
