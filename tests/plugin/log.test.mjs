// The content and size of a session's log.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { describeMedia } from "../../assets/plugin/capture/media.js"
import { createPart } from "../../assets/plugin/capture/part.js"
import { SessionWriter } from "../../assets/plugin/capture/session-writer.js"
import { applySplices, computeSplices } from "../../assets/plugin/store/splices.js"
import { createTemporaryStore } from "./mock-host.mjs"
import { readSession } from "./store.mjs"

const formatId = (index) => index.toString(16).padStart(16, "0")

/** With `shouldRestart`, `writeRequest` uses a new writer, as a new process would. */
function createLog(t) {
  const basePath = path.join(createTemporaryStore(t), "ses_a")
  let [writer, requestCount] = [new SessionWriter(`${basePath}.log`), 0]
  return {
    writeRequest(kind, parts, shouldRestart) {
      if (shouldRestart) writer = new SessionWriter(`${basePath}.log`)
      writer.writeRequest(formatId(requestCount++), { kind, time: 1, setup: {}, parts })
      fs.writeFileSync(`${basePath}.json`, "{}")
    },
    getSize: () => fs.statSync(`${basePath}.log`).size,
    readLastRequest: () => readSession(basePath).requests.at(-1),
  }
}

test("splices transform any list into any other", () => {
  const lists = [[]]
  for (const list of lists) if (list.length < 4) lists.push(...["a", "b", "c"].map((id) => [...list, id]))
  for (const before of lists) {
    for (const after of lists) {
      const parts = [...before]
      applySplices(parts, computeSplices(before, after))
      assert.deepEqual(parts, after)
    }
  }
})

test("a request appends only its new parts, at any conversation length and after a restart", (t) => {
  const log = createLog(t)
  const parts = []
  const sizes = [0]
  for (let index = 100; index < 300; index++) {
    parts.push(createPart("user", `${index} `.repeat(250), { message: `msg_${index}` }))
    log.writeRequest("primary", parts, index % 50 === 0)
    sizes.push(log.getSize())
  }
  const sizeDeltas = sizes.slice(1).map((size, index) => size - sizes[index])
  assert.ok(Math.max(...sizeDeltas) < 1400, `${Math.max(...sizeDeltas)} bytes for 1,000 of text`)
})

test("a compaction records the parts after the last reply, unless a failed request sent them", (t) => {
  const fields = { message: "msg_2", call: "call_1", name: "read" }
  const [prompt, call] = [createPart("user", "Read it.", { message: "msg_1" }), createPart("call", "{}", fields)]
  const [result, nextPrompt] = [createPart("result", "Text.", fields), createPart("user", "And?", { message: "msg_3" })]
  const getIncomingTexts = (sentParts, shouldRestart) => {
    const log = createLog(t)
    log.writeRequest("primary", sentParts)
    log.writeRequest("compaction", [prompt, call, result, nextPrompt], shouldRestart)
    return log.readLastRequest().incoming.map(({ text }) => text)
  }
  assert.deepEqual(getIncomingTexts([prompt]), ["Text.", "And?"])
  assert.deepEqual(getIncomingTexts([prompt, call, result], true), ["And?"])
  assert.deepEqual(getIncomingTexts([prompt, call, { ...result, text: "Text, tagged by a plugin." }]), ["And?"])
})

test("an attachment has dimensions, or only a byte count if its header is truncated", () => {
  const describeBytes = (bytes) => describeMedia({ mime: "x", data: `data:x;base64,${btoa(bytes)}` })
  const jpeg = "\xff\xd8\xff\xe0\0\x04ab\xff\xc0\0\x11\x08\x02\xee\x03\xe8"
  assert.deepEqual(describeBytes(jpeg), { mime: "x", bytes: 17, width: 1000, height: 750 })
  assert.deepEqual(describeBytes("GIF89a\x20\0\x10\0"), { mime: "x", bytes: 10, width: 32, height: 16 })
  assert.deepEqual(describeBytes(jpeg.slice(0, -3)), { mime: "x", bytes: 14 })
})
