// Verifies what the plugin records, and that it does not change opencode's requests.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { getLabStoreDirectory, listFilesRecursively, readSessions } from "../plugin/store.mjs"
import { startTestLab } from "./lab/lab.mjs"
import { assertSameRequests, getTotalTokens, listPrimaryRequests } from "./lab/requests.mjs"
import { createInjectingPlugin, createPng, generateSourceCode } from "./lab/scenarios.mjs"
import { waitUntil } from "./lab/wait.mjs"

/** Runs one turn with every part kind, including an attached image and an image that a tool reads. */
async function runConversation(lab) {
  lab.writeFile(
    "home/.config/opencode/plugins/memo.js",
    createInjectingPlugin("memo", '"PLUGINMARK The user likes tabs."'),
  )
  lab.writeFile("project/lib/AGENTS.md", "NESTEDRULESMARK No globals in lib.\n")
  lab.writeFile("project/lib/widget.js", `// OUTPUTMARK\n${generateSourceCode(0).slice(0, 2000)}`)
  lab.writeFile("project/screen.png", createPng(640, 480))
  lab.waitForMcpServers()
  const replies = [
    {
      reasoning: "THINKMARK Read the code first.",
      text: "AGENTMARK Reading.",
      toolCall: lab.createReadCall("lib/widget.js"),
    },
    { toolCalls: [lab.createSkillCall("release"), lab.createMcpCall("CALLMARK-1"), lab.createReadCall("screen.png")] },
    { toolCall: lab.createSubagentCall("Find the entry point.") },
    { reasoning: "CHILDMARK Only the subagent sees this.", text: "It is lib/widget.js." },
    { text: "LASTREPLYMARK A grey box." },
  ]
  await lab.runTurn("USERMARK look around", replies, ["-f", "screen.png"])
}

const collectStrings = (value) =>
  typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap((item) => collectStrings(item))

/** Asserts that every recorded text was sent, and that the record and `body` have the same markers, tools and usage. */
function assertRecorded(request, { body, usage }) {
  const sentText = collectStrings(body).join("\n")
  for (const { kind, name, text } of request.parts) {
    assert.notEqual(kind, "unknown", name)
    const sent = kind === "tool" ? text.replace(/\n.*$/, "") : kind === "call" ? name : text
    assert.ok(sentText.includes(sent), `${kind} was not sent: ${sent.slice(0, 200)}`)
  }
  const listMarkers = (text) => text.match(/[A-Z]+MARK/g).sort()
  assert.deepEqual(listMarkers(request.parts.map(({ text }) => text).join("\n")), listMarkers(sentText))
  const tools = body.tools.flatMap((tool) => tool.functionDeclarations ?? tool.function ?? tool)
  const listNames = (entries) => entries.map(({ name }) => name).sort()
  assert.deepEqual(listNames(request.parts.filter(({ kind }) => kind === "tool")), listNames(tools))
  const { input, cacheRead, cacheWrite, output, reasoning } = request.reply.usage
  assert.deepEqual([input + cacheRead + cacheWrite, output + reasoning], [usage.input, usage.output])
}

function assertPrivate(storeDirectory) {
  const image = createPng(640, 480)
  const secrets = ["SIGCANARY", "KEYCANARY", image.toString("base64", 0, 30), image.subarray(0, 30)]
  const files = listFilesRecursively(storeDirectory)
  assert.ok(
    files.some((file) => file.endsWith(".log")),
    `no log in ${storeDirectory}`,
  )
  for (const file of files) {
    const bytes = fs.readFileSync(file)
    for (const secret of secrets) assert.ok(!bytes.includes(secret), `${file} contains ${secret}`)
    assert.equal(fs.statSync(file).mode & 0o777, 0o600, file)
    assert.equal(fs.statSync(path.dirname(file)).mode & 0o777, 0o700, file)
  }
  assert.ok(!fs.existsSync(path.join(storeDirectory, "error.json")))
}

for (const host of ["v1", "v2"]) {
  for (const api of ["anthropic", "chat", "responses", "gemini"]) {
    test(`${host}, ${api}: a turn is recorded completely, without secrets, and the requests are unchanged`, async (t) => {
      const [lab, baselineLab] = await Promise.all([startTestLab(t, { host, api }), startTestLab(t, { host, api })])
      await lab.installPlugin()
      await Promise.all([lab, baselineLab].map(runConversation))
      assertSameRequests(lab, baselineLab)

      const [session, subagent, ...extraSessions] = readSessions(getLabStoreDirectory(lab))
      assert.deepEqual([subagent.parent, extraSessions], [session.id, []])
      const requests = [...session.requests, ...subagent.requests].sort((a, b) => a.time - b.time)
      assert.equal(requests.length, listPrimaryRequests(lab).length)
      for (const [index, sent] of listPrimaryRequests(lab).entries()) assertRecorded(requests[index], sent)

      // `opencode run` exits right after this reply.
      const lastRequest = requests.at(-1)
      assert.match(lastRequest.reply.parts[0].text, /^LASTREPLYMARK/)
      assert.deepEqual(
        [session.latest, session.used],
        [lastRequest.id, getTotalTokens(listPrimaryRequests(lab).at(-1))],
      )
      const image = { mime: "image/png", bytes: createPng(640, 480).length, width: 640, height: 480 }
      assert.deepEqual(
        lastRequest.parts.flatMap(({ media }) => media ?? []),
        [image, image],
      )
      assertPrivate(getLabStoreDirectory(lab))
    })
  }

  test(`${host}: a title request that ends after the first primary request does not replace it`, async (t) => {
    const lab = await startTestLab(t, { host, config: { mcp: {} } })
    await lab.installPlugin()
    const readSession = () => fs.existsSync(getLabStoreDirectory(lab)) && readSessions(getLabStoreDirectory(lab))[0]
    lab.provider.fixedReplies.title = { text: "Late", beforeResponse: () => waitUntil(() => readSession()?.used) }
    const waitForTitle = () => waitUntil(() => readSession().title === "Late")
    await lab.runTurn("hello", [
      { toolCall: lab.createReadCall("AGENTS.md") },
      { text: "Hi.", beforeResponse: waitForTitle },
    ])
    const { requests, used } = readSession()
    assert.deepEqual([requests.length, used], [2, getTotalTokens(listPrimaryRequests(lab)[1])])
    for (const [index, sent] of listPrimaryRequests(lab).entries()) assertRecorded(requests[index], sent)
  })

  test(`${host}: a compaction records the tool output that triggered it, and synthetic messages are not user messages`, async (t) => {
    const lab = await startTestLab(t, { host, limit: { context: 60000, output: 8000 }, config: { mcp: {} } })
    await lab.installPlugin()
    lab.writeFile("project/notes.txt", "INCOMINGMARK")
    const overflowReply = { toolCall: lab.createReadCall("notes.txt"), usage: { input: 55000, cached: 0 } }
    await lab.runTurn("hello", [{ toolCall: lab.createSkillCall("release") }, overflowReply])
    const [{ requests }] = readSessions(getLabStoreDirectory(lab))
    const compactionIndex = requests.findIndex(({ kind }) => kind === "compaction")
    assert.ok(compactionIndex > 0, "no compaction request was recorded")
    const [before, { incoming, reply }, after] = requests.slice(compactionIndex - 1)
    assert.deepEqual(
      incoming.map(({ kind, call }) => [kind, call]),
      [["result", before.reply.parts.at(-1).call]],
    )
    assert.match(incoming[0].text, /INCOMINGMARK/)
    assert.equal(reply.trigger, "auto")
    assert.equal(reply.parts[0].id, after.parts.find(({ kind }) => kind === "summary").id)
    assertRecorded(after, listPrimaryRequests(lab)[compactionIndex])

    const { items } = await lab.queryJson("search", host === "v1" ? "Continue if you have next steps" : "SUMMARYMARK")
    assert.deepEqual(
      items.map(({ category, source }) => [category, source.kind]),
      [host === "v1" ? ["system_prompt", "opencode"] : ["compacted", "conversation"]],
    )
  })
}

test("v1: each tool of the servers git and git_hub is attributed to its server", async (t) => {
  const createServerDefinition = (name, description) => ({
    tools: [{ name, description, inputSchema: { type: "object" } }],
  })
  const mcpServers = {
    git: createServerDefinition("log", "LOGMARK"),
    git_hub: createServerDefinition("issues", "ISSUESMARK"),
  }
  const lab = await startTestLab(t, { host: "v1", mcpServers })
  await lab.installPlugin()
  await lab.runTurn("hello")
  const { items } = await lab.queryJson("injections")
  assert.deepEqual(
    items
      .filter(({ source }) => source.kind === "mcp")
      .map(({ name, source }) => [name, source.name])
      .sort(),
    [
      ["git_hub_issues", "git_hub"],
      ["git_log", "git"],
    ],
  )
})
