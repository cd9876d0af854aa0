// Verifies the attribution of content that other plugins add, with real plugins and the real opencode.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { getLabStoreDirectory, readSessions } from "../plugin/store.mjs"
import { getPackageDirectory, OPENCODE_BINARIES, startTestLab } from "./lab/lab.mjs"
import { assertSameRequests } from "./lab/requests.mjs"
import { createInjectingPlugin } from "./lab/scenarios.mjs"
import { waitUntil } from "./lab/wait.mjs"

const [MNEMO, DCP] = ["@qltk/mnemo", "@tarquinen/opencode-dcp"]
const CONFIG_DIRECTORY = "home/.config/opencode"
const readSamplePlugin = (name) =>
  fs.readFileSync(path.join(import.meta.dirname, `../plugin/sample-plugins/${name}.js`))

/** Runs the scenario with and without the plugin, and asserts equal requests. Returns the lab with the plugin. */
async function runWithAndWithoutPlugin(t, options, runScenario) {
  const [lab, baselineLab] = await Promise.all([startTestLab(t, options), startTestLab(t, options)])
  await lab.installPlugin()
  await Promise.all([lab, baselineLab].map(runScenario))
  assertSameRequests(lab, baselineLab)
  return lab
}

/** Returns the category and source of each item that contains `text`. */
async function listAttributions(lab, text, ...args) {
  const { items } = await lab.queryJson("search", text, ...args)
  return items.map(({ category, source }) => `${category} ${source.name ?? source.kind}`)
}

async function assertAttributions(lab, expected) {
  const actual = {}
  for (const text of Object.keys(expected)) actual[text] = (await listAttributions(lab, text)).join(", ")
  assert.deepEqual(actual, expected)
}

/** Returns the injections whose source is a plugin or unknown, as `[sourceName, name, content]`. */
async function listPluginItems(lab) {
  const { items } = await lab.queryJson("injections")
  const pluginItems = items.filter(({ source }) => ["plugin", "unknown"].includes(source.kind))
  return Promise.all(
    pluginItems.map(async ({ id, name, source }) => [source.name, name, (await lab.runContextView("show", id)).stdout]),
  )
}

/** Copies mnemo into the npm cache of 1.x, and directs its model requests to the mock provider. */
function addMnemo(lab) {
  const packageDirectory = path.join(lab.home, `.cache/opencode/packages/${MNEMO}@latest/node_modules`, MNEMO)
  fs.cpSync(getPackageDirectory(MNEMO), packageDirectory, { recursive: true })
  const [provider, model] = ["lab", "claude-sonnet-4-5"]
  Object.assign(lab.env, {
    OPENCODE_MEMORY_FORK_MODEL_PROVIDER: provider,
    OPENCODE_MEMORY_FORK_MODEL_DREAM_PROVIDER: provider,
    OPENCODE_MEMORY_FORK_MODEL_ID: model,
    OPENCODE_MEMORY_FORK_MODEL_DREAM: model,
    OPENCODE_MEMORY_FORK_MODEL_FALLBACK: model,
    OPENCODE_MEMORY_DREAM_WINDOW_START: "00:00",
    OPENCODE_MEMORY_DREAM_WINDOW_END: "00:00",
  })
}

for (const host of ["v1", "v2"]) {
  test(`${host}: each edit is attributed to its plugin in every install location, and copies are not attributed`, async (t) => {
    const lab = await runWithAndWithoutPlugin(t, { host, config: { mcp: {}, plugin: ["./listed"] } }, async (lab) => {
      lab.writeFile(
        `${CONFIG_DIRECTORY}/listed/package.json`,
        '{ "name": "@acme/rules", "type": "module", "main": "index.js" }',
      )
      lab.writeFile(`${CONFIG_DIRECTORY}/listed/index.js`, createInjectingPlugin("listed", '"LISTEDMARK"'))
      lab.writeFile(`${CONFIG_DIRECTORY}/plugins/editor.js`, readSamplePlugin("editor"))
      lab.writeFile(`${CONFIG_DIRECTORY}/plugins/memo.ts`, createInjectingPlugin("memo", '"MEMOMARK" as string'))
      lab.writeFile("project/.opencode/plugins/cloner.js", readSamplePlugin("cloner"))
      lab.writeFile("project/notes.txt", "OUTPUTMARK")
      await lab.runTurn("USERMARK", [{ toolCall: lab.createReadCall("notes.txt") }])
    })
    // The second process did not observe the edits to the prompt and the tool result.
    await lab.runTurn("again")
    await assertAttributions(lab, {
      USERMARK: "user conversation",
      OUTPUTMARK: "tool_output conversation",
      PROJECTRULESMARK: `instructions ${path.join(lab.project, "AGENTS.md")}`,
    })
    const items = (await listPluginItems(lab)).map(([sourceName, , content]) => `${sourceName}: ${content.trim()}`)
    assert.deepEqual(items.sort(), [
      "@acme/rules: LISTEDMARK",
      "editor: DEFINITIONMARK",
      "editor: INSERTMARK Größe: 😀",
      "editor: MESSAGEMARK Mind the time.",
      "editor: RESULTMARK Checked.",
      "editor: STOREDMARK",
      "editor: STOREDMARK",
      "memo: MEMOMARK",
    ])
  })
}

test("v1: real plugins from npm are named by package, whether listed in the config or re-exported by a file", async (t) => {
  const lab = await runWithAndWithoutPlugin(t, { host: "v1", config: { mcp: {}, plugin: [MNEMO] } }, async (lab) => {
    addMnemo(lab)
    lab.writeFile("project/.opencode/plugins/memo.js", createInjectingPlugin("memo", '"MEMOMARK"'))
    lab.writeFile(
      `${CONFIG_DIRECTORY}/plugins/prune.js`,
      `export { default } from "${getPackageDirectory(DCP)}/dist/index.js"`,
    )
    lab.writeFile(
      "project/.opencode/tools/deploy.js",
      'export default { description: "DEPLOYMARK", args: {}, execute() {} }',
    )
    lab.writeFile("project/notes.txt", "OUTPUTMARK")
    await lab.runTurn("USERMARK", [{ toolCall: lab.createReadCall("notes.txt") }])
  })
  await assertAttributions(lab, {
    USERMARK: "user conversation",
    OUTPUTMARK: "tool_output conversation",
    DEPLOYMARK: "custom_tools unknown",
    "## Auto Memory": `extensions ${MNEMO}`,
  })
  const items = (await listPluginItems(lab)).map(([sourceName, name]) => `${sourceName}: ${name}`)
  assert.deepEqual(items.sort(), [
    `${MNEMO}: System prompt text`,
    `${DCP}: System prompt text`,
    `${DCP}: Text in a message`,
    `${DCP}: Text in the output of read`,
    `${DCP}: compress`,
    "memo: System prompt text",
    "null: deploy",
  ])
})

test("v1: the user's session stays selected while mnemo runs a background session", async (t) => {
  const lab = await startTestLab(t, { host: "v1", config: { mcp: {}, plugin: [MNEMO] } })
  addMnemo(lab)
  lab.env.OPENCODE_MEMORY_EXTRACT_MIN_NEW_MESSAGES = "1"
  await lab.installPlugin()
  // mnemo starts when a turn is over, and `opencode run` alone would exit.
  const server = spawn(OPENCODE_BINARIES.v1, ["serve", "--port", "0"], { cwd: lab.project, env: lab.env })
  t.after(() => server.kill("SIGKILL"))
  let stdoutText = ""
  server.stdout.on("data", (text) => (stdoutText += text))
  const [url] = await waitUntil(() => /http:\/\/127\S+/.exec(stdoutText))
  let canRespond = false
  await lab.runTurn(
    "USERMARK",
    [{ text: "Hi." }, { beforeResponse: () => waitUntil(() => canRespond) }],
    ["--attach", url],
  )

  const listSessions = () => readSessions(getLabStoreDirectory(lab))
  const [userSession, backgroundSession] = await waitUntil(() => listSessions().length > 1 && listSessions())
  assert.equal(backgroundSession.background, true)
  assert.equal((await lab.queryJson("usage")).session.id, userSession.id)
  assert.deepEqual(await listAttributions(lab, "USERMARK", "--session", backgroundSession.id), [`extensions ${MNEMO}`])
  canRespond = true
  // mnemo deletes its session when it is done.
  await waitUntil(() => !fs.existsSync(`${backgroundSession.basePath}.log`))
  assert.equal((await lab.queryJson("usage")).session.id, userSession.id)
})

for (const [location, file, config] of [
  ["in the project directory", "project/.opencode/plugins/keeper.js", {}],
  ["in the config", `${CONFIG_DIRECTORY}/keeper/index.js`, { plugins: ["./keeper"] }],
]) {
  test(`v2: a memory plugin ${location} is the source of its notes, its tools and its summary`, async (t) => {
    const options = { host: "v2", limit: { context: 60000, output: 8000 }, config }
    const lab = await runWithAndWithoutPlugin(t, options, async (lab) => {
      lab.writeFile(file, readSamplePlugin("memory"))
      lab.waitForMcpServers()
      await lab.runTurn("hello", [
        { toolCall: ["recall", {}] },
        { toolCall: ["recall", {}], usage: { input: 55000, cached: 0 } },
      ])
    })
    assert.ok(lab.provider.requests.every(({ kind }) => kind !== "compaction"))
    await assertAttributions(lab, {
      MEMORYMARK: "extensions keeper",
      RECALLMARK: "custom_tools keeper",
      FORGETMARK: "custom_tools keeper",
      KEPTMARK: "compacted keeper",
    })
    const sourceNames = (await listPluginItems(lab)).map(([sourceName]) => sourceName)
    assert.deepEqual([...new Set(sourceNames)], ["keeper"])
    const { requests } = await lab.queryJson("timeline")
    assert.deepEqual(
      requests.map(({ kind }) => kind),
      ["primary", "primary", "compaction", "primary"],
    )
  })
}

test("v2: the user's session stays selected while a plugin runs a background session", async (t) => {
  const lab = await startTestLab(t, { host: "v2", config: { mcp: {} } })
  await lab.installPlugin()
  lab.writeFile(`${CONFIG_DIRECTORY}/plugins/worker.js`, readSamplePlugin("worker"))
  const blockingReply = {
    text: "Hi.",
    beforeResponse: () => waitUntil(() => readSessions(getLabStoreDirectory(lab)).length > 1),
  }
  await lab.runTurn("USERMARK", [blockingReply, blockingReply])
  const [userSession, backgroundSession] = readSessions(getLabStoreDirectory(lab))
  assert.deepEqual(
    [userSession.background, backgroundSession.background, (await lab.queryJson("usage")).session.id],
    [undefined, true, userSession.id],
  )
  assert.deepEqual(await listAttributions(lab, "USERMARK"), ["user conversation"])
  assert.deepEqual(await listAttributions(lab, "JOBMARK", "--session", backgroundSession.id), ["extensions worker"])
})
