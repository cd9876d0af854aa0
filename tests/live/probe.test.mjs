// The silent probe, against the real opencode.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { CONTEXT_VIEW_BINARY, OPENCODE_BINARIES, startTestLab } from "./lab/lab.mjs"
import { isProcessRunning } from "./lab/process.mjs"
import { createInjectingPlugin } from "./lab/scenarios.mjs"
import { waitUntil } from "./lab/wait.mjs"

/** A plugin that writes opencode's provider data, including API keys, to a file. */
const PROVIDER_DUMP_PLUGIN = `import fs from "node:fs"
const writeDump = (value) => fs.writeFileSync(process.env.HOME + "/providers.json", JSON.stringify(value))
export default {
  id: "provider-dump",
  async setup(ctx) { await ctx.session?.hook("context", async () => writeDump(await ctx.model.list())) },
  server: async () => ({ "chat.params": async ({ provider }) => writeDump(provider) }),
}
`

/** Runs `probe`, and asserts that the provider received no request and that no database was created. */
async function runProbe(lab, ...args) {
  const result = await lab.runContextView("probe", "--timeout", "100", ...args)
  assert.deepEqual(lab.provider.requests, [])
  assert.ok(!fs.existsSync(path.join(lab.home, ".local/share/opencode/opencode.db")))
  return result
}

async function probeModel(lab, ...args) {
  const { code, stderr } = await runProbe(lab, ...args)
  assert.equal(code, 0, stderr)
  return (await lab.queryJson("usage", "--session", "probe")).model
}

async function listInjections(lab, ...args) {
  const { items } = await lab.queryJson("injections", ...args)
  return items.map(({ category, name, source }) => [category, name, source.kind, source.name].join(" ")).sort()
}

/** Configures an MCP server that never responds and ignores SIGTERM. Returns the path of its PID file. */
function addHangingServer(lab) {
  const pidFile = path.join(lab.directory, "pid")
  const script = `require("fs").writeFileSync(process.argv[1], String(process.pid))
    process.on("SIGTERM", () => {}); setInterval(() => {}, 1000)`
  const stuck = { type: "local", command: [process.execPath, "-e", script, pidFile], timeout: 600_000 }
  lab.writeFile("project/opencode.json", JSON.stringify({ mcp: { stuck } }))
  return pidFile
}

for (const host of ["v1", "v2"]) {
  test(`${host}: with nothing installed, a probe has the same injections as the first real request`, async (t) => {
    const lab = await startTestLab(t, { host, config: { plugin: ["./listed"] } })
    lab.writeFile("home/.config/opencode/listed/index.js", createInjectingPlugin("listed", '"LISTEDMARK"'))
    lab.writeFile("home/.config/opencode/plugin/a.js", createInjectingPlugin("a", '"GLOBALMARK"'))
    lab.writeFile("project/.opencode/plugins/memo.js", createInjectingPlugin("memo", '"PLUGINMARK"'))
    lab.writeFile("home/.config/opencode/skills/own/SKILL.md", "---\nname: own\ndescription: Mine.\n---\nText.\n")
    const { code, stderr, stdout } = await runProbe(lab, "--json")
    assert.equal(code, 0, stderr)
    assert.equal(JSON.parse(stdout).schema, 1)
    assert.equal((await lab.queryJson("usage")).source, "probe")
    assert.ok(!fs.existsSync(path.join(lab.home, ".config/opencode/plugin/0-context-view")))
    const probedInjections = await listInjections(lab)
    assert.ok(probedInjections.some((item) => item.endsWith("mcp tracker")))

    await lab.installPlugin()
    assert.equal((await runProbe(lab)).code, 0)
    assert.deepEqual(await listInjections(lab), probedInjections)
    lab.waitForMcpServers()
    await lab.runTurn(".")
    assert.deepEqual(await listInjections(lab), probedInjections)
  })

  test(`${host}: a probe waits for a slow MCP server, and names one that fails`, async (t) => {
    const server = path.join(import.meta.dirname, "lab/mcp.mjs")
    const slow = { type: "local", command: ["sh", "-c", 'sleep 3; exec "$0" "$1"', process.execPath, server] }
    const lab = await startTestLab(t, {
      host,
      config: { mcp: { slow, broken: { type: "local", command: ["false"] } } },
    })
    assert.match((await runProbe(lab)).stderr, /MCP server broken is left out/)
    assert.equal((await lab.queryJson("search", "MCPTOOLMARK")).items[0].source.name, "slow")
  })

  test(`${host}: a probe needs neither a key nor the user's login`, async (t) => {
    const lab = await startTestLab(t, { host, config: { model: undefined, provider: undefined } })
    assert.ok(await probeModel(lab))
    lab.writeFile("home/.local/share/opencode/auth.json", '{ "anthropic": { "type": "api", "key": "LOGINCANARY" } }')
    lab.writeFile("home/.config/opencode/plugin/provider-dump.js", PROVIDER_DUMP_PLUGIN)
    const recent = [{ providerID: "anthropic", modelID: "claude-sonnet-4-5" }]
    lab.writeFile("home/.local/state/opencode/model.json", JSON.stringify({ recent }))
    assert.match(await probeModel(lab), /claude-sonnet-4-5/)
    assert.doesNotMatch(fs.readFileSync(path.join(lab.home, "providers.json"), "utf8"), /LOGINCANARY/)
    assert.match(await probeModel(lab, "--model", "opencode/gpt-5"), /gpt-5/)
  })

  test(`${host}: a probe accepts an agent, and rejects an agent or model that does not exist`, async (t) => {
    const review = { mode: "primary", prompt: "REVIEWMARK", model: "openai/gpt-5" }
    const lab = await startTestLab(t, { host, config: { agent: { review } } })
    assert.match(await probeModel(lab, "--agent", "review"), /gpt-5/)
    assert.equal((await lab.queryJson("search", "REVIEWMARK")).items.length, 1)
    assert.match((await runProbe(lab, "--agent", "nobody")).stderr, /no agent "nobody": choose from .*review/)
    assert.match((await runProbe(lab, "--model", "lab/none")).stderr, /no model "lab\/none"/)
  })

  test(`${host}: nothing is sent when the plugin does not load`, async (t) => {
    const lab = await startTestLab(t, { host, config: host === "v2" ? { plugins: ["-context-view-probe"] } : {} })
    lab.env.OPENCODE_PURE = "1"
    const { code, stderr } = await runProbe(lab)
    assert.equal(code, 2)
    assert.match(stderr, /ended before it built a request/)
  })

  test(`${host}: a probe names an MCP server that hangs, and terminates it when interrupted`, async (t) => {
    const lab = await startTestLab(t, { host })
    const pidFile = addHangingServer(lab)
    const child = spawn(CONTEXT_VIEW_BINARY, ["probe", "--timeout", "100"], { cwd: lab.project, env: lab.env })
    let stderrText = ""
    child.stderr.on("data", (text) => (stderrText += text))
    await waitUntil(
      () => {
        assert.equal(child.exitCode, null, stderrText)
        return fs.existsSync(pidFile) && /MCP servers: .*stuck/.test(stderrText)
      },
      () => stderrText,
    )
    child.kill("SIGINT")
    assert.deepEqual(await once(child, "exit"), [2, null])
    assert.ok(!isProcessRunning(fs.readFileSync(pidFile, "utf8")), "the MCP server is still running")
  })
}

test("v2: a probe resolves a model that only the user's database has, and adds no session to it", async (t) => {
  const lab = await startTestLab(t, { host: "v2", config: { mcp: {} } })
  await lab.runTurn("hello")
  const capabilities = { attachment: false, reasoning: false, temperature: true, tool_call: true }
  const limit = { context: 777000, output: 9000 }
  const model = { id: "novel", name: "Novel", release_date: "2030-01-01", limit, ...capabilities }
  const provider = { id: "newco", name: "Newco", env: ["NEWCO_KEY"], npm: "@ai-sdk/openai-compatible" }
  const catalogue = { newco: { ...provider, api: `${lab.provider.url}/v1`, models: { novel: model } } }
  const key = process.env.LAB_V2?.startsWith("2.1.") ? "models-dev:catalog" : "models-dev:v2:catalog"
  const insertScript = `new (require("bun:sqlite").Database)(process.argv[1])
    .run("INSERT INTO kv VALUES ('${key}', ?, 1, 1)", [process.argv[2]])`
  const row = JSON.stringify({ updatedAt: 1, body: JSON.stringify(catalogue) })
  const database = path.join(lab.home, ".local/share/opencode/opencode.db")
  const insertResult = await lab.runCommand(OPENCODE_BINARIES.v2, ["-e", insertScript, database, row], {
    env: { ...lab.env, BUN_BE_BUN: "1" },
  })
  assert.equal(insertResult.code, 0, insertResult.stderr)

  const [sessions, requestCount] = [await lab.queryJson("sessions"), lab.provider.requests.length]
  const { code, stderr } = await lab.runContextView("probe", "--timeout", "100", "--model", "newco/novel")
  assert.equal(code, 0, stderr)
  assert.equal((await lab.queryJson("usage", "--session", "probe")).window, 777000)
  assert.deepEqual([await lab.queryJson("sessions"), lab.provider.requests.length], [sessions, requestCount])
})
