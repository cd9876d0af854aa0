// On 1.x all plugins share one API client, so its calls identify the sessions and prompts that plugins create.
import { getCallerFiles } from "../provenance/stack.js"
import { catchErrors } from "../store/health.js"

/** @import { MessagePart, SessionClient } from "./api.js" */

/** Bounds the queue: a prompt that opencode rejects is never dequeued. */
const MAX_PENDING_PROMPT_COUNT = 32

export class ClientObserver {
  /** @type {{ sessionId?: string, texts: string[], callerFiles: string[] }[]} */
  #pendingPrompts = []

  /**
   * @param {SessionClient} sessionClient
   * @param {(sessionId: string) => void} onSessionCreated
   */
  constructor(sessionClient, onSessionCreated) {
    for (const method of /** @type {const} */ (["create", "fork"]))
      observeMethod(sessionClient, method, async (_, result) => {
        const info = (await Promise.resolve(result).catch(() => undefined))?.data
        if (info?.id && !info.parentID) onSessionCreated(info.id)
      })
    for (const method of /** @type {const} */ (["prompt", "promptAsync"]))
      observeMethod(sessionClient, method, (options) => {
        const texts = extractTexts(options?.body?.parts ?? [])
        const prompt = { sessionId: options?.path?.id, texts, callerFiles: getCallerFiles() ?? [] }
        if (this.#pendingPrompts.push(prompt) > MAX_PENDING_PROMPT_COUNT) this.#pendingPrompts.shift()
      })
  }

  /**
   * @param {string} sessionId
   * @param {MessagePart[]} parts The parts of a new user message.
   * @returns {string[] | undefined} The files of the plugin that sent the message. Undefined if the user did.
   */
  takeSenderFiles(sessionId, parts) {
    const receivedTexts = extractTexts(parts)
    const index = this.#pendingPrompts.findIndex(
      ({ sessionId: id, texts }) =>
        id === sessionId && texts.length > 0 && texts.every((text) => receivedTexts.includes(text)),
    )
    return index < 0 ? undefined : this.#pendingPrompts.splice(index, 1)[0].callerFiles
  }
}

/** @param {MessagePart[]} parts */
const extractTexts = (parts) => parts.flatMap((part) => (part?.type === "text" ? [part.text] : []))

/**
 * Wraps a method without changing its arguments or its return value.
 * @template {keyof SessionClient} M
 * @param {SessionClient} client
 * @param {M} method
 * @param {(options: Parameters<SessionClient[M]>[0], result: ReturnType<SessionClient[M]>) => unknown} onCall
 */
function observeMethod(client, method, onCall) {
  const original = client?.[method]
  if (typeof original !== "function") return
  /** @type {(this: SessionClient, ...args: Parameters<SessionClient[M]>) => unknown} */
  function callAndNotify(...args) {
    const result = Reflect.apply(original, this, args)
    catchErrors(onCall)(args[0], result)
    return result
  }
  Object.assign(client, { [method]: callAndNotify })
}
