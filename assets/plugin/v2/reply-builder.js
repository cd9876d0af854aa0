// Builds a reply from the events of one opencode 2.x step.
import { extractUsage, toNonNegativeNumber } from "../capture/metadata.js"
import { flattenMessages } from "./flatten.js"

/**
 * @import { RequestHandle } from "../capture/recorder.js"
 * @import { Reply } from "../capture/session-writer.js"
 * @import { ContentPart, SessionEvent } from "./api.js"
 */

export class ReplyBuilder {
  /** @type {Map<string | undefined, ContentPart | undefined>} In start order. Undefined for a part that is not sent. */
  #content = new Map()

  /**
   * @param {string} messageId
   * @param {RequestHandle} requestHandle
   */
  constructor(messageId, requestHandle) {
    this.messageId = messageId
    this.requestHandle = requestHandle
  }

  /**
   * @param {SessionEvent} event
   * @returns {Reply | undefined} Undefined until the step ends.
   */
  applyEvent({ type, created, data }) {
    const [, subject, phase] = type.split(".")
    if (subject === "text" || subject === "reasoning") {
      // Reasoning without text is sent only if it has a signature.
      const part = data.text || data.native ? { type: subject, text: data.text ?? "" } : undefined
      this.#content.set(`${subject} ${data.ordinal}`, part)
    } else if (type === "session.tool.input.started") {
      this.#content.set(data.id, { type: "tool-call", id: data.id, name: data.name })
    } else if (type === "session.tool.called") {
      this.#content.set(data.id, /** @type {ContentPart} */ ({ ...this.#content.get(data.id), input: data.input }))
    } else if (subject === "step" && (phase === "ended" || phase === "failed")) {
      const failed = phase === "failed"
      const content = [...this.#content.values()]
        .filter((part) => part !== undefined)
        .filter((part) => !(failed && part.type === "reasoning"))
      return {
        time: created,
        message: this.messageId,
        parts: flattenMessages([{ id: this.messageId, role: "assistant", content }]),
        usage: extractUsage(data.tokens),
        cost: toNonNegativeNumber(data.cost),
        failed,
      }
    }
    return undefined
  }
}
