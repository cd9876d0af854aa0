// Failed turns, concurrent writers and store errors, with the real opencode.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { startMockHost } from "../plugin/mock-host.mjs"
import { getLabStoreDirectory, listFilesRecursively, readSessions } from "../plugin/store.mjs"
import { OPENCODE_BINARIES, startTestLab } from "./lab/lab.mjs"
import { assertSameRequests, getTotalTokens, listPrimaryRequests } from "./lab/requests.mjs"
import { waitUntil } from "./lab/wait.mjs"

const createErrorReply = (status, type) => ({
  httpError: { status, body: { type: "error", error: { type, message: type } } },
})
const listUserTexts = ({ parts }) => parts.filter(({ kind }) => kind === "user").map(({ text }) => text)

async function startLabWithPlugin(t, host) {
  const lab = await startTestLab(t, { host, config: { mcp: {} } })
  await lab.installPlugin()
  return lab
}

async function assertCapturedTotal(lab) {
  const { source, used, estimated } = await lab.queryJson("usage")
  assert.deepEqual([source, used, estimated], ["capture", getTotalTokens(listPrimaryRequests(lab).at(-1)), false])
  assert.ok(!fs.existsSync(path.join(getLabStoreDirectory(lab), "error.json")))
}

for (const host of ["v1", "v2"]) {
  test(`${host}: an unwritable store does not affect a turn`, async (t) => {
    const [lab, baselineLab] = await Promise.all([
      startLabWithPlugin(t, host),
      startTestLab(t, { host, config: { mcp: {} } }),
    ])
    lab.writeFile("home/.cache/opencode/context-view", "A file is in the way.")
    const runSkillTurn = (targetLab) =>
      targetLab.runTurn("hello", [{ toolCall: targetLab.createSkillCall("release") }, { text: "Fine." }])
    const [actual, expected] = await Promise.all([lab, baselineLab].map(runSkillTurn))
    assert.deepEqual(actual, expected)
    assertSameRequests(lab, baselineLab)
    const { checks } = await lab.queryJson("doctor")
    assert.equal(checks.find(({ name }) => name === "store").status, "failure")
  })

  test(`${host}: a retry is one request, and a rejected or aborted request does not change the total`, async (t) => {
    const lab = await startLabWithPlugin(t, host)
    const replies = [createErrorReply(529, "overloaded_error"), { toolCall: lab.createSkillCall("release") }]
    await lab.runTurn("one", [...replies, createErrorReply(400, "invalid_request_error")]).catch(() => {})
    const readSession = () => readSessions(getLabStoreDirectory(lab))[0]
    const listFailureFlags = () => readSession().requests.map(({ reply }) => reply?.failed ?? false)
    assert.equal(listPrimaryRequests(lab).length, 3)
    assert.deepEqual(listFailureFlags(), [false, true])
    assert.equal(readSession().used, getTotalTokens(listPrimaryRequests(lab)[1]))

    // SIGINT while the request is in flight.
    const args = ["run", ...(host === "v2" ? ["--standalone"] : []), "-c", "two"]
    const child = spawn(OPENCODE_BINARIES[host], args, { cwd: lab.project, env: lab.env, stdio: "ignore" })
    const exited = once(child, "exit")
    const interruptChild = () =>
      waitUntil(() => readSession().requests.length === 3).then(() => child.kill("SIGINT") && exited)
    lab.provider.replyQueue.push({ beforeResponse: interruptChild })
    await exited
    assert.equal(readSession().used, getTotalTokens(listPrimaryRequests(lab)[1]))

    await lab.runTurn("three", [], ["-c"])
    assert.deepEqual(readSession().requests.map(listUserTexts), [
      ["one"],
      ["one"],
      ["one", "two"],
      ["one", "two", "three"],
    ])
    await assertCapturedTotal(lab)
  })

  test(`${host}: parallel subagents have separate windows, and are deleted with their parent`, async (t) => {
    const lab = await startLabWithPlugin(t, host)
    const tasks = ["AMARK", "BMARK", "CMARK"]
    const createConcurrentReply = (index) => ({
      text: `Answer ${index}.`,
      beforeResponse: () => waitUntil(() => listPrimaryRequests(lab).length > tasks.length),
    })
    await lab.runTurn("hello", [
      { toolCalls: tasks.map(lab.createSubagentCall) },
      ...tasks.map((_, index) => createConcurrentReply(index)),
    ])
    const [parent, ...children] = readSessions(getLabStoreDirectory(lab))
    assert.equal(children.length, tasks.length)
    for (const { parent: id, requests, used } of children) {
      const [task] = /.MARK/.exec(listUserTexts(requests[0]))
      const index = listPrimaryRequests(lab).findIndex(({ raw }) => raw.includes(task))
      assert.deepEqual(
        [id, requests.length, requests[0].reply.parts[0].text, used],
        [parent.id, 1, `Answer ${index - 1}.`, getTotalTokens(listPrimaryRequests(lab)[index])],
      )
    }
    await assertCapturedTotal(lab)

    // 2.x loads no plugin to delete a session, so only a service that has run a turn in the project gets the event.
    if (host === "v2") await lab.runCommand(OPENCODE_BINARIES.v2, ["run", "-c", "again"])
    try {
      const deleteResult = await lab.runCommand(OPENCODE_BINARIES[host], ["session", "delete", parent.id])
      assert.equal(deleteResult.code, 0, deleteResult.stderr)
    } finally {
      if (host === "v2") await lab.runCommand(OPENCODE_BINARIES.v2, ["service", "stop"])
    }
    await waitUntil(
      () => fs.readdirSync(getLabStoreDirectory(lab)).sort().join() === "counts.bin,loaded.json",
      () => listFilesRecursively(getLabStoreDirectory(lab)),
    )
  })

  test(`${host}: two processes can write to one session concurrently`, async (t) => {
    const lab = await startLabWithPlugin(t, host)
    await lab.runTurn("one")
    const blockingReply = { beforeResponse: () => waitUntil(() => listPrimaryRequests(lab).length >= 3) }
    const firstTurn = lab.runTurn("left", [blockingReply])
    // If both start simultaneously, one 2.x process can handle both prompts.
    await waitUntil(() => listPrimaryRequests(lab).length >= 2)
    await Promise.all([firstTurn, lab.runTurn("right")])
    const [{ requests }, ...extraSessions] = readSessions(getLabStoreDirectory(lab))
    assert.deepEqual([requests.length, extraSessions], [listPrimaryRequests(lab).length, []])
    const listUserBlocks = ({ body }) => body.messages.flatMap(({ role, content }) => (role === "user" ? content : []))
    assert.deepEqual(
      requests.map((request) => `${listUserTexts(request)} ${request.reply.usage.output}`).sort(),
      listPrimaryRequests(lab)
        .map((request) => `${listUserBlocks(request).map(({ text }) => text)} ${request.usage.output}`)
        .sort(),
    )
    assert.deepEqual((await lab.queryJson("timeline")).requests.length, requests.length)
  })

  test(`${host}: the reader reports unknown shapes and corruption, and reads the next request completely`, async (t) => {
    const lab = await startLabWithPlugin(t, host)
    process.env.XDG_CACHE_HOME = path.join(lab.home, ".cache")
    const mockHost = await startMockHost(host, lab.project)
    t.after(mockHost.stop)
    await mockHost.runTurn("ses_a", [{ type: "hologram" }, "half \ud83d FIRSTMARK"])
    const shapes = (await lab.queryJson("doctor")).checks.find(({ name }) => name === "shapes")
    assert.equal(shapes.status, "warning")
    assert.match(shapes.detail, /hologram/)

    const logPath = `${readSessions(getLabStoreDirectory(lab))[0].basePath}.log`
    fs.writeFileSync(logPath, fs.readFileSync(logPath, "latin1").replace("FIRSTMARK", "GARBLED!!"), "latin1")
    assert.notDeepEqual((await lab.queryJson("usage")).warnings, [])
    assert.deepEqual((await lab.queryJson("search", "GARBLED")).items, [])
    await mockHost.runTurn("ses_a", [{ type: "hologram" }, "half \ud83d FIRSTMARK", "two"])
    assert.equal((await lab.queryJson("search", "half \ufffd FIRSTMARK")).items[0].category, "user")
  })
}
