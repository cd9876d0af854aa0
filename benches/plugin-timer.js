// Replaces the plugin's entry point inside opencode, and times the plugin for each request.
//
// `blockingMs` is the plugin's time between the previous request and sending this one: hooks, accessors, the previous
// reply's record, and any recording that ran before the send. `deferredMs` is the recording time after the send.
import fs from "node:fs"
import { Recorder } from "./capture/recorder.js"
import { SessionWriter } from "./capture/session-writer.js"
import plugin from "./timed.js"

const timings = []
let elapsedMs = 0
let depth = 0
/** Set only while a request is being recorded. */
let recordingStartTime

const wrapWithTimer = (callback) =>
  function (...args) {
    const startTime = performance.now()
    depth++
    try {
      return callback.apply(this, args)
    } finally {
      if (--depth === 0) elapsedMs += performance.now() - startTime
    }
  }
globalThis.wrapWithTimer = wrapWithTimer

const defineProperty = Reflect.defineProperty
Reflect.defineProperty = (object, key, descriptor) =>
  defineProperty(
    object,
    key,
    depth && descriptor.get
      ? { ...descriptor, get: wrapWithTimer(descriptor.get), set: wrapWithTimer(descriptor.set) }
      : descriptor,
  )

let isRequestSent = true
const { recordRequest } = Recorder.prototype
Recorder.prototype.recordRequest = function (session, kind, time, prepare) {
  isRequestSent = false
  return recordRequest.call(this, session, kind, time, () => {
    recordingStartTime = performance.now()
    return prepare()
  })
}
const { writeRequest } = SessionWriter.prototype
SessionWriter.prototype.writeRequest = function (...args) {
  const id = writeRequest.apply(this, args)
  if (isRequestSent) timings.at(-1).deferredMs += performance.now() - recordingStartTime
  else elapsedMs += performance.now() - recordingStartTime
  recordingStartTime = undefined
  return id
}

/** On 1.x the plugin's wrapper lies between this one and the one in `server`. */
let fetchStartTime
const originalFetch = globalThis.fetch
globalThis.fetch = (...args) => {
  const now = performance.now()
  if (!isRequestSent) {
    timings.push({
      blockingMs: elapsedMs + (now - (fetchStartTime ?? now)) + (now - (recordingStartTime ?? now)),
      deferredMs: 0,
    })
    ;[elapsedMs, isRequestSent, recordingStartTime] = [0, true, recordingStartTime && now]
  }
  return originalFetch(...args)
}

const wrapDispose = (disposePlugin) => async () => {
  await disposePlugin()
  fs.writeFileSync(`${process.env.HOME}/timings.json`, JSON.stringify(timings))
}

export default {
  id: plugin.id,
  setup: async (ctx) => ctx.session && wrapDispose(await plugin.setup(ctx)),
  async server(input) {
    const hooks = await plugin.server(input)
    const pluginFetch = globalThis.fetch
    globalThis.fetch = (...args) => {
      fetchStartTime = performance.now()
      return pluginFetch(...args)
    }
    return { ...hooks, dispose: wrapDispose(hooks.dispose) }
  },
}
