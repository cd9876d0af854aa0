// The files that pruning and session deletion remove or preserve.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { setTimeout as sleep } from "node:timers/promises"
import { crc32 } from "node:zlib"
import { getSessionBasePath } from "../../assets/plugin/store/files.js"
import { reportError, reportLoaded } from "../../assets/plugin/store/health.js"
import { pruneIdleSessions, removeSession } from "../../assets/plugin/store/prune.js"
import { encodeRecord } from "../../assets/plugin/store/record.js"
import { createTemporaryStore, MAJOR_VERSIONS, startMockHost } from "./mock-host.mjs"

const [PROJECT_HASH, OTHER_PROJECT_HASH] = ["0123456789abcdef", "fedcba9876543210"]

function createContent(name) {
  const [id, extension] = name.split(".")
  if (extension === "log") return encodeRecord({ kind: "text", id: PROJECT_HASH, payload: Buffer.from("text") })
  if (extension === "counts") {
    const record = Buffer.alloc(16, 1)
    record.writeUInt32LE(crc32(record.subarray(0, 12)), 12)
    return record
  }
  return JSON.stringify({ id, directory: "/project", version: id === "latest" ? undefined : 1 })
}

function createFiles(root, names, ageInDays, content) {
  const time = Date.now() / 1000 - ageInDays * 86400
  for (const name of names) {
    const file = path.join(root, name)
    fs.mkdirSync(path.dirname(file), { recursive: true })
    fs.writeFileSync(file, content ?? createContent(path.basename(name)))
    fs.utimesSync(file, time, time)
  }
}

const toProjectPaths = (...names) => names.map((name) => `${PROJECT_HASH}/${name}`)
const listPaths = (root) => fs.readdirSync(root, { recursive: true }).sort()

test("a session is pruned when both its snapshot and log have expired, regardless of its counts file", async (t) => {
  const root = createTemporaryStore(t)
  createFiles(
    root,
    toProjectPaths("ses_old.json", "ses_old.log", "ses_old.json.12.tmp", "probe.log", "ses_live.json"),
    7.1,
  )
  createFiles(root, toProjectPaths("ses_live.log", "ses_old.counts", "latest.json"), 6.9)
  await pruneIdleSessions(7)
  assert.deepEqual(listPaths(root), [PROJECT_HASH, ...toProjectPaths("latest.json", "ses_live.json", "ses_live.log")])
})

test("a directory is removed with its last session, including stale temporary files", async (t) => {
  const root = createTemporaryStore(t)
  createFiles(root, toProjectPaths("ses_old.json", "latest.json", "latest.json.12.tmp"), 8)
  await Promise.all([pruneIdleSessions(7), pruneIdleSessions(7)])
  assert.deepEqual(listPaths(root), [])
})

test("foreign files are preserved, and symlinks are not followed", async (t) => {
  const root = createTemporaryStore(t)
  const externalDirectory = path.join(root, "../outside")
  createFiles(externalDirectory, ["ses_a.json", "latest.json"], 30)
  createFiles(root, ["notes.txt", "ses_a.json", "backup/ses_a.json"], 30)
  createFiles(root, toProjectPaths("notes.json", "ses_a.json.bak", "ses_a.txt", "ses_b.log/ses_a.log"), 30)
  fs.symlinkSync(externalDirectory, path.join(root, OTHER_PROJECT_HASH))
  fs.symlinkSync(path.join(externalDirectory, "ses_a.json"), path.join(root, PROJECT_HASH, "ses_a.json"))
  const expectedPaths = listPaths(path.dirname(root))
  createFiles(root, toProjectPaths("ses_a.log", "ses_old.log"), 30)
  await removeSession("ses_a")
  await pruneIdleSessions(7)
  assert.deepEqual(listPaths(path.dirname(root)), expectedPaths)
})

test("a foreign file with one of the store's names is neither removed nor replaced", async (t) => {
  const root = createTemporaryStore(t)
  const names = [
    ...toProjectPaths("ses_a.json", "ses_a.log", "ses_b.counts", "probe.log", "latest.json"),
    "error.json",
    "loaded.json",
  ]
  const content = '{"id":"foreign","time":1,"notes":[]}'
  createFiles(root, names, 30, content)
  await removeSession("ses_a")
  await pruneIdleSessions(7)
  await reportLoaded("2.2.5")
  await reportError(new Error("disk full"))
  for (const name of names) assert.equal(fs.readFileSync(path.join(root, name), "utf8"), content, name)
})

test("a damaged file is removed with its session", async (t) => {
  const root = createTemporaryStore(t)
  createFiles(root, toProjectPaths("ses_a.json", "ses_b.log"), 8)
  createFiles(root, toProjectPaths("ses_a.log", "ses_b.json"), 8, "damaged")
  await pruneIdleSessions(7)
  assert.deepEqual(listPaths(root), [])
})

test("pruning keeps the token-count cache and removes per-session counts", async (t) => {
  const root = createTemporaryStore(t)
  createFiles(root, ["counts.bin"], 30, "context-view token counts 1\n")
  createFiles(root, toProjectPaths("ses_a.counts"), 0)
  await pruneIdleSessions(7)
  assert.deepEqual(listPaths(root), ["counts.bin"])
})

for (const majorVersion of MAJOR_VERSIONS) {
  test(`${majorVersion}: the plugin prunes when it starts, and then hourly`, async (t) => {
    const root = createTemporaryStore(t)
    t.mock.timers.enable({ apis: ["setInterval"] })
    for (const triggerPruning of [() => startMockHost(majorVersion), () => t.mock.timers.tick(3_600_000)]) {
      createFiles(root, toProjectPaths("ses_old.log"), 8)
      await triggerPruning()
      for (let attempt = 0; attempt < 1000 && fs.existsSync(path.join(root, PROJECT_HASH)); attempt++) await sleep(10)
      assert.ok(!fs.existsSync(path.join(root, PROJECT_HASH)))
    }
  })

  test(`${majorVersion}: a deleted session's files are removed, and a late reply does not recreate them`, async (t) => {
    createTemporaryStore(t)
    const host = await startMockHost(majorVersion)
    const directory = path.dirname(getSessionBasePath("/project", "ses_a"))
    await host.runTurn("ses_ab", ["kept"])
    const sendReply = await host.sendRequest("ses_a", ["one"])
    createFiles(directory, ["ses_a.counts"], 0)
    await host.deleteSession("ses_a")
    await sendReply()
    await host.renameSession("ses_a", "Late")
    await host.stop()
    assert.deepEqual(listPaths(directory), ["latest.json", "ses_ab.json", "ses_ab.log"])
  })
}
