// The rules that both the plugin and the binary implement. tests/it/shared_rules.rs runs the same tables.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import test from "node:test"
import { Recorder } from "../../assets/plugin/capture/recorder.js"
import { getSessionBasePath, readJson } from "../../assets/plugin/store/files.js"
import { hasStoreContent } from "../../assets/plugin/store/ownership.js"
import { parseJsonc } from "../../assets/plugin/v2/environment.js"
import { createTemporaryStore } from "./mock-host.mjs"

const readTable = (name) => JSON.parse(fs.readFileSync(new URL(`../rules/${name}.json`, import.meta.url), "utf8"))

test("JSONC parsing matches the table", () => {
  for (const { text, auto } of readTable("jsonc")) assert.equal(parseJsonc(text)?.compaction?.auto ?? null, auto, text)
})

test("file ownership matches the table", async (t) => {
  const directory = createTemporaryStore(t)
  fs.mkdirSync(directory, { recursive: true })
  for (const { name, content, owned } of readTable("store-files")) {
    fs.writeFileSync(path.join(directory, name), content, "latin1")
    assert.equal(await hasStoreContent(path.join(directory, name)), owned, `${name}: ${content}`)
  }
})

test("a snapshot's totals match the table", async (t) => {
  for (const { name, requests, used, cost } of readTable("session-totals")) {
    createTemporaryStore(t)
    const recorder = new Recorder("/project", {})
    for (const [time, { kind, reply }] of requests.entries()) {
      const content = { setup: { model: { id: "model", limit: {} } }, parts: [{ kind: "user", text: `${time}` }] }
      const handle = recorder.recordRequest("ses_a", kind, time, async () => content)
      if (reply) recorder.recordReply(handle, { time, ...reply })
    }
    await recorder.close()
    const snapshot = readJson(`${getSessionBasePath("/project", "ses_a")}.json`)
    assert.deepEqual([snapshot.used ?? null, snapshot.cost ?? null], [used, cost], name)
  }
})
