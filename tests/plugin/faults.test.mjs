// After any damage to the store, no hook throws and the next request is recorded completely.
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import v8 from "node:v8"
import vm from "node:vm"
import { getSessionBasePath } from "../../assets/plugin/store/files.js"
import { createTemporaryStore, MAJOR_VERSIONS, startMockHost } from "./mock-host.mjs"
import { listFilesRecursively, readSession } from "./store.mjs"

const getBasePath = () => getSessionBasePath("/project", "ses_a")
const getUserTexts = ({ parts }) => parts.filter(({ kind }) => kind === "user").map(({ text }) => text)
const readLastError = (root) => JSON.parse(fs.readFileSync(path.join(root, "error.json"))).message

/** Asserts that the snapshot references the last request, which has `expectedTexts`, all other parts and a reply. */
function assertLastRequestComplete(expectedTexts) {
  const { requests, latest, used, model } = readSession(getBasePath())
  const request = requests.at(-1)
  assert.deepEqual(getUserTexts(request), expectedTexts)
  assert.deepEqual(
    request.parts.slice(0, 2).map(({ kind, text }) => [kind, text.length > 0]),
    [
      ["tool", true],
      ["system", true],
    ],
  )
  assert.deepEqual([latest, used, model, request.setup.model.id], [request.id, 110, "model", "model"])
  assert.equal(request.reply.parts[0].text, "Done.")
}

/** Starts a mock host that has recorded two requests. */
async function startHostWithHistory(t, majorVersion) {
  const root = createTemporaryStore(t)
  const host = await startMockHost(majorVersion)
  await host.runTurn("ses_a", ["one"])
  await host.runTurn("ses_a", ["one", "two"])
  return { root, host }
}

for (const majorVersion of MAJOR_VERSIONS) {
  test(`${majorVersion}: a log that is truncated or corrupt at any offset recovers after one request`, async (t) => {
    const { host } = await startHostWithHistory(t, majorVersion)
    const validLog = fs.readFileSync(`${getBasePath()}.log`)
    for (let offset = 0; offset < validLog.length; offset += 23) {
      for (const damagedLog of [
        validLog.subarray(0, offset),
        Buffer.from(validLog).fill(~validLog[offset], offset, offset + 1),
      ]) {
        fs.writeFileSync(`${getBasePath()}.log`, damagedLog)
        await host.runTurn("ses_a", ["one", "two", "three"])
        assertLastRequestComplete(["one", "two", "three"])
      }
    }
  })

  test(`${majorVersion}: a new process resumes the log of one that was killed during a write`, async (t) => {
    const { host } = await startHostWithHistory(t, majorVersion)
    await host.sendRequest("ses_a", ["one", "two", "three"])
    fs.truncateSync(`${getBasePath()}.log`, fs.statSync(`${getBasePath()}.log`).size - 20)
    fs.writeFileSync(`${getBasePath()}.json.12.tmp`, "{".repeat(5000))
    await host.stop()
    await (await startMockHost(majorVersion)).runTurn("ses_a", ["one", "two", "four"])
    assertLastRequestComplete(["one", "two", "four"])
    const { requests, cost } = readSession(getBasePath())
    assert.deepEqual([requests.length, requests[2].parent, cost], [3, requests[1].id, 3])
  })

  test(`${majorVersion}: a corrupt snapshot is rewritten`, async (t) => {
    const { host } = await startHostWithHistory(t, majorVersion)
    await host.renameSession("ses_a", "A title")
    for (const [index, corruptJson] of ["", '{"version":1,"id', "null", "[1]", "\0\xff"].entries()) {
      fs.writeFileSync(`${getBasePath()}.json`, corruptJson)
      await host.runTurn("ses_a", [`prompt ${index}`])
      assertLastRequestComplete([`prompt ${index}`])
      assert.equal(readSession(getBasePath()).title, "A title")
    }
  })

  test(`${majorVersion}: the store can be deleted between turns, and while a request is in flight`, async (t) => {
    const { root, host } = await startHostWithHistory(t, majorVersion)
    fs.rmSync(root, { recursive: true })
    const sendReply = await host.sendRequest("ses_a", ["one", "two", "three"])
    assert.deepEqual(getUserTexts(readSession(getBasePath()).requests[0]), ["one", "two", "three"])
    fs.rmSync(root, { recursive: true })
    await sendReply()
    assert.ok(!fs.existsSync(root), "a reply with no request was written")
    await host.runTurn("ses_a", ["one", "two", "three", "four"])
    assertLastRequestComplete(["one", "two", "three", "four"])
    assert.equal(fs.statSync(root).mode & 0o777, 0o700)
  })

  test(`${majorVersion}: a full disk loses only the requests whose writes failed`, async (t) => {
    const { root, host } = await startHostWithHistory(t, majorVersion)
    const previousSnapshot = fs.readFileSync(`${getBasePath()}.json`, "utf8")
    const originalWrite = fs.writeSync
    t.mock.method(fs, "writeSync", (file, bytes, ...rest) =>
      bytes[0] === 0xff ? originalWrite(file, bytes.subarray(0, 100)) : originalWrite(file, bytes, ...rest),
    )
    await host.runTurn("ses_a", ["one", "two", "three"])
    assert.match(readLastError(root), /no space left/)
    t.mock.reset()
    const { writeFile } = fs.promises
    const failWithNoSpace = () => assert.fail("ENOSPC")
    t.mock.method(fs, "writeSync", failWithNoSpace)
    t.mock.method(fs.promises, "writeFile", (file, _, options) => writeFile(file, "", options).then(failWithNoSpace))
    await host.runTurn("ses_a", ["one", "two", "three", "four"])
    t.mock.reset()
    assert.equal(readSession(getBasePath()).latest, JSON.parse(previousSnapshot).latest)
    await host.runTurn("ses_a", ["one", "two", "three", "four", "five"])
    assertLastRequestComplete(["one", "two", "three", "four", "five"])
    assert.deepEqual(
      listFilesRecursively(root).filter((file) => file.endsWith(".tmp")),
      [],
    )
  })

  test(`${majorVersion}: a symlink or FIFO at a store path is not followed and does not block`, async (t) => {
    const { root, host } = await startHostWithHistory(t, majorVersion)
    const externalFile = path.join(root, "../outside")
    fs.writeFileSync(externalFile, "mine")
    for (const file of [`${getBasePath()}.json`, `${getBasePath()}.log`]) {
      for (const createSpecialFile of [
        () => fs.symlinkSync(externalFile, file),
        () => execFileSync("mkfifo", [file]),
      ]) {
        fs.rmSync(file)
        createSpecialFile()
        await host.runTurn("ses_a", ["three"])
      }
    }
    assert.equal(fs.readFileSync(externalFile, "utf8"), "mine")
    fs.rmSync(`${getBasePath()}.log`)
    await host.runTurn("ses_a", ["four"])
    assertLastRequestComplete(["four"])
  })

  test(`${majorVersion}: path traversal in a session id is rejected`, async (t) => {
    const root = createTemporaryStore(t)
    await (await startMockHost(majorVersion)).runTurn("../../escaped", ["one"])
    assert.match(readLastError(root), /not a safe file name/)
    assert.deepEqual(fs.readdirSync(path.dirname(root)), ["context-view"])
  })

  test(`${majorVersion}: two writers of one session each keep their own requests and replies`, async (t) => {
    const { host } = await startHostWithHistory(t, majorVersion)
    const otherHost = await startMockHost(majorVersion)
    const sendFirstReply = await host.sendRequest("ses_a", ["one", "two", "left"])
    const sendSecondReply = await otherHost.sendRequest("ses_a", ["one", "right"])
    await sendSecondReply("Right.")
    await sendFirstReply("Left.")
    const { requests, latest, cost } = readSession(getBasePath())
    assert.deepEqual(
      requests.slice(2).map((request) => [...getUserTexts(request), request.reply.parts[0].text]),
      [
        ["one", "two", "left", "Left."],
        ["one", "right", "Right."],
      ],
    )
    assert.deepEqual([latest, cost], [requests[3].id, 4])
  })

  test(`${majorVersion}: the same request from another writer is not a retry`, async (t) => {
    const { host } = await startHostWithHistory(t, majorVersion)
    const otherHost = await startMockHost(majorVersion)
    const sendFirstReply = await host.sendRequest("ses_a", ["one", "two", "same"])
    const sendSecondReply = await otherHost.sendRequest("ses_a", ["one", "two", "same"])
    await sendSecondReply("Right.")
    await sendFirstReply("Left.")
    const { requests, cost } = readSession(getBasePath())
    assert.deepEqual([requests.slice(2).map(({ reply }) => reply.parts[0].text), cost], [["Left.", "Right."], 4])
  })

  test(`${majorVersion}: a part of an unknown shape is recorded as unknown, with none of its content`, async (t) => {
    const root = createTemporaryStore(t)
    const malformedParts = [
      { type: "hologram", data: "SIGCANARY" },
      { type: "text", text: { signature: "SIGCANARY" } },
    ]
    await (await startMockHost(majorVersion)).runTurn("ses_a", [...malformedParts, null, "one"])
    assertLastRequestComplete(["one"])
    const unknownParts = readSession(getBasePath()).requests[0].parts.filter(({ kind }) => kind === "unknown")
    assert.deepEqual([unknownParts.length, unknownParts[0].name], [3, "hologram"])
    for (const file of listFilesRecursively(root)) assert.ok(!fs.readFileSync(file).includes("SIGCANARY"), file)
  })

  test(`${majorVersion}: any text is stored as valid UTF-8`, async (t) => {
    const root = createTemporaryStore(t)
    const host = await startMockHost(majorVersion)
    const texts = ["a\ud83db\udc00", "\\ud83d 😀", "\0\x1b[31m\u202e\xff\n", "x".repeat(10_000_000)]
    await host.renameSession("ses_a", texts.slice(0, 3).join(""))
    await host.runTurn("ses_a", [{ type: "half\ud83d" }, ...texts])
    const expected = ["a\ufffdb\ufffd", ...texts.slice(1)]
    assertLastRequestComplete(expected)
    const { title, requests } = readSession(getBasePath())
    assert.deepEqual([title, requests[0].parts[2].name], [expected.slice(0, 3).join(""), "half\ufffd"])
    assert.ok(!fs.existsSync(path.join(root, "error.json")))
  })

  test(`${majorVersion}: memory does not grow with the number of sessions`, async (t) => {
    v8.setFlagsFromString("--expose-gc")
    const collectGarbage = vm.runInNewContext("gc")
    createTemporaryStore(t)
    const host = await startMockHost(majorVersion)
    const messageSize = 100_000
    async function measureHeapAfterSessions(first, last) {
      for (let index = first; index < last; index++)
        await host.runTurn(`ses_${index}`, [Buffer.alloc(messageSize, `${index} `).toString()])
      collectGarbage()
      return process.memoryUsage().heapUsed
    }
    const [initialHeapSize, finalHeapSize] = [
      await measureHeapAfterSessions(0, 30),
      await measureHeapAfterSessions(30, 330),
    ]
    assert.ok(
      finalHeapSize - initialHeapSize < 20 * messageSize,
      `300 sessions retained ${finalHeapSize - initialHeapSize} bytes`,
    )
  })
}

test("v2: a request whose fields have unexpected types is still recorded", async (t) => {
  createTemporaryStore(t)
  await (await startMockHost("v2")).runTurn("ses_a", ["one"], {
    system: "Plain.",
    messages: { pages: [] },
    tools: undefined,
  })
  assert.deepEqual(
    readSession(getBasePath()).requests[0].parts.map(({ kind }) => kind),
    ["system", "unknown"],
  )
})
