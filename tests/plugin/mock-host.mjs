// Mocks of opencode 1.x and 2.x, which call the plugin's hooks in the real order.
import fs from "node:fs"
import os from "node:os"
import path from "node:path"
import { setImmediate as yieldToEventLoop } from "node:timers/promises"
import { Recorder } from "../../assets/plugin/capture/recorder.js"
import plugin from "../../assets/plugin/index.js"
import { getStoreDirectory } from "../../assets/plugin/store/files.js"

const MODEL = { providerID: "lab", id: "model", limit: { context: 200000, output: 32000 } }
const TOKEN_COUNTS = { input: 100, output: 10, reasoning: 0, cache: { read: 0, write: 0 } }

// The 1.x adapter wraps the global `fetch`.
globalThis.fetch = async () => new Response()

/** The recorder that most recently recorded a request. */
let latestRecorder
const { recordRequest } = Recorder.prototype
Recorder.prototype.recordRequest = function (...args) {
  latestRecorder = this
  return recordRequest.apply(this, args)
}

/** Sets `XDG_CACHE_HOME` to a temporary directory, and returns the store's path in it. */
export function createTemporaryStore(t) {
  const cacheDirectory = fs.mkdtempSync(path.join(os.tmpdir(), "store-"))
  process.env.XDG_CACHE_HOME = cacheDirectory
  t.after(() => fs.rmSync(cacheDirectory, { recursive: true, force: true, maxRetries: 3 }))
  return getStoreDirectory()
}

async function startMockV1(directory) {
  const hooks = await plugin.server({ directory, client: {} })
  const emitEvent = (type, properties) => hooks.event({ event: { type, properties } })
  return {
    async sendRequest(sessionID, parts) {
      const messages = parts.map((part, index) => ({
        info: { id: `msg_${index}`, role: "user", sessionID },
        parts: [part],
      }))
      const info = { id: `msg_${parts.length}`, role: "assistant", sessionID, time: { created: Date.now() } }
      await hooks["chat.message"]({ sessionID }, { message: messages.at(-1).info, parts: messages.at(-1).parts })
      await emitEvent("message.updated", { info })
      await hooks["experimental.chat.messages.transform"]({}, { messages })
      await hooks["experimental.chat.system.transform"]({ sessionID }, { system: ["Be brief. <env>"] })
      await hooks["chat.params"]({ sessionID, agent: "build", model: MODEL })
      await fetch("", { headers: { "x-session-id": sessionID }, body: '{"tools":[{"name":"read"}]}' })
      return async (text) => {
        const part = { id: "prt", sessionID, messageID: info.id, type: "text", text }
        await emitEvent("message.part.updated", { part })
        const time = { ...info.time, completed: Date.now() }
        await emitEvent("message.updated", { info: { ...info, time, finish: "stop", tokens: TOKEN_COUNTS, cost: 1 } })
        await emitEvent("session.idle", { sessionID })
      }
    },
    renameSession: (id, title) => emitEvent("session.updated", { info: { id, title } }),
    deleteSession: (id) => emitEvent("session.deleted", { info: { id } }),
    stop: hooks.dispose,
  }
}

async function startMockV2(directory) {
  const hooks = {}
  const events = new TransformStream()
  const writer = events.writable.getWriter()
  const registerHook = (name, hook) => Object.assign(hooks, { [name]: hook })
  const stop = await plugin.setup({
    location: { directory },
    session: { hook: registerHook },
    tool: { hook: registerHook, transform() {} },
    model: { list: () => [MODEL] },
    event: { subscribe: () => events.readable },
  })
  const emitEvent = (type, data) =>
    writer.write({ type: `session.${type}`, created: Date.now(), data }).then(yieldToEventLoop)
  return {
    async sendRequest(sessionID, parts, overrides) {
      const messages = parts.map((part, index) => ({ id: `msg_${index}`, role: "user", metadata: {}, content: [part] }))
      await hooks.prompt({ sessionID, messageID: messages.at(-1).id, prompt: parts.at(-1) })
      const system = [{ type: "text", text: "Be brief." }]
      await hooks.context({ sessionID, system, messages, tools: { read: {} }, ...overrides })
      await hooks["model.request"]({ sessionID, kind: "primary", agent: "build", model: MODEL })
      return async (text) => {
        const step = { sessionID, assistantMessageID: `msg_${parts.length}` }
        await emitEvent("step.started", step)
        await emitEvent("text.ended", { ...step, ordinal: 0, text })
        await emitEvent("step.ended", { ...step, tokens: TOKEN_COUNTS, cost: 1 })
      }
    },
    renameSession: (sessionID, title) => emitEvent("renamed", { sessionID, title }),
    deleteSession: (sessionID) => emitEvent("deleted", { sessionID }),
    stop,
  }
}

export const MAJOR_VERSIONS = ["v1", "v2"]

/**
 * `sendRequest(sessionId, contents)` sends one message per element of `contents` (a string or an opencode part), and
 * resolves to a function that sends the reply. `runTurn` sends both. Each waits for the plugin's writes.
 */
export async function startMockHost(majorVersion, directory = "/project") {
  const host = await { v1: startMockV1, v2: startMockV2 }[majorVersion](directory)
  const toPart = (content) => (typeof content === "string" ? { type: "text", text: content } : content)
  async function sendRequest(sessionId, contents, overrides) {
    const sendReply = await host.sendRequest(sessionId, contents.map(toPart), overrides)
    const recorder = latestRecorder
    await recorder.flush()
    return (text = "Done.") => sendReply(text).then(() => recorder.flush())
  }
  const renameSession = (...args) => host.renameSession(...args).then(() => latestRecorder?.flush())
  return { ...host, sendRequest, renameSession, runTurn: async (...args) => (await sendRequest(...args))() }
}
