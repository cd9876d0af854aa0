// Applies each kind of advice snippet to its file, and verifies the predicted effect with the real opencode.
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import fs from "node:fs"
import { test } from "node:test"
import { OPENCODE_BINARIES, startTestLab } from "./lab/lab.mjs"
import { listPrimaryRequests } from "./lab/requests.mjs"

const generateProse = (topic, sentenceCount) =>
  Array.from(
    { length: sentenceCount },
    (_, index) => `Step ${index} of ${topic} checks the queue and reports what it found.`,
  ).join(" ")

const createServerDefinition = (topic, length) => ({
  instructions: generateProse(topic, 3),
  tools: Array.from({ length }, (_, index) => ({
    name: `lookup_${index}`,
    description: generateProse(topic, 1),
    inputSchema: { type: "object", properties: { key: { type: "string", description: generateProse("a key", 1) } } },
  })),
})

const createSkillFile = (name) => `---\nname: ${name}\ndescription: ${generateProse(name, 20)}\n---\nBody.\n`

const NOTES_PLUGIN = `export default {
  id: "notes",
  async setup(ctx) {
    const input = { type: "object", properties: {} }
    await ctx.tool?.transform((tools) => tools.add({ name: "recall", description: "${generateProse("recall", 20)}", input, options: { codemode: false }, execute: async () => ({ content: "none" }) }))
  },
  server: async () => ({ tool: { recall: { description: "${generateProse("recall", 20)}", args: {}, execute: async () => "none" } } }),
}
`

function mergeConfig(target, patch) {
  if (Array.isArray(target)) return [...target, ...patch]
  if (typeof target !== "object") return patch
  return {
    ...target,
    ...Object.fromEntries(Object.entries(patch).map(([key, value]) => [key, mergeConfig(target[key], value)])),
  }
}

function applyFix({ file, snippet }) {
  const config = fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8")) : {}
  fs.writeFileSync(file, JSON.stringify(mergeConfig(config, JSON.parse(snippet))))
}

/** Returns the billed input tokens of the first request of a new session. */
async function measureFirstRequest(lab) {
  lab.startNewSession()
  await lab.runTurn("Hello", [{ text: "Hello." }])
  return listPrimaryRequests(lab).at(-1).usage.input
}

/** Runs five requests that use only the tracker's first tool, and returns the findings. */
async function collectFindings(lab) {
  lab.waitForMcpServers()
  await lab.installPlugin()
  await lab.runTurn("Hello", [
    ...[1, 2, 3, 4].map((index) => ({ toolCall: lab.createMcpCall(`A-${index}`) })),
    { text: "Done." },
  ])
  return (await lab.queryJson("advice")).findings
}

async function assertSavings(t, lab, findings) {
  assert.ok(findings.length > 0, "no findings to apply")
  let inputTokens = listPrimaryRequests(lab)[0].usage.input
  for (const { kind, source, tokens, fix } of findings) {
    applyFix(fix)
    const savedTokens = inputTokens - (await measureFirstRequest(lab))
    t.diagnostic(`${kind} ${source.name}: predicted ${tokens}, saved ${savedTokens}`)
    assert.ok(
      Math.abs(savedTokens - tokens) <= tokens / 10,
      `${kind} ${source.name}: predicted ${tokens}, saved ${savedTokens}`,
    )
    inputTokens -= savedTokens
  }
}

const listFindingLabels = (findings) => findings.map(({ kind, source }) => `${kind} ${source.name}`).sort()

for (const host of ["v1", "v2"]) {
  test(`${host}: the snippets for tools and skills save the predicted token count`, async (t) => {
    const lab = await startTestLab(t, { host, mcpServers: { tracker: createServerDefinition("the tracker", 14) } })
    lab.writeFile("project/.opencode/skills/release/SKILL.md", createSkillFile("release"))
    lab.writeFile("home/.config/opencode/plugins/notes.js", NOTES_PLUGIN)
    const findings = await collectFindings(lab)
    assert.deepEqual(listFindingLabels(findings), ["unused_skill release", "unused_tool notes", "unused_tool tracker"])
    assert.ok(findings.every(({ requests, sessions }) => requests === 5 && sessions === 1))
    await assertSavings(t, lab, findings)
    assert.deepEqual((await lab.queryJson("advice")).findings, [])
  })

  test(`${host}: a server's snippet removes it, and no server with a similar name`, async (t) => {
    const mcpServers = {
      tracker: createServerDefinition("the tracker", 1),
      git: createServerDefinition("git", 4),
      git_hub: createServerDefinition("the hub", 2),
    }
    const lab = await startTestLab(t, { host, mcpServers })
    const findings = await collectFindings(lab)
    assert.deepEqual(listFindingLabels(findings), ["unused_mcp git", "unused_mcp git_hub"])
    await assertSavings(t, lab, findings)
  })

  test(`${host}: snippets add an unsent instruction file and move the compaction point`, async (t) => {
    const config = { compaction: { [host === "v2" ? "buffer" : "reserved"]: 40000 } }
    const lab = await startTestLab(t, { host, config, limit: { context: 64000, input: 64000, output: 32000 } })
    lab.writeFile("project/CLAUDE.md", "CLAUDEMARK Prefer small commits.\n")
    await lab.installPlugin()
    await measureFirstRequest(lab)
    const { findings } = await lab.queryJson("advice")
    assert.deepEqual(findings.map(({ kind }) => kind).sort(), ["early_compaction", "unsent_instructions"])
    for (const { fix } of findings) applyFix(fix)
    await measureFirstRequest(lab)
    assert.match(listPrimaryRequests(lab).at(-1).raw, /CLAUDEMARK/)
    assert.equal((await lab.queryJson("usage")).compacts_at, 44000)
    assert.doesNotMatch(fs.readFileSync(`${lab.project}/opencode.json`, "utf8"), /compaction/)
    assert.deepEqual((await lab.queryJson("advice")).findings, [])
  })

  test(`${host}: the CI recipe detects added instructions without an API key or a request`, async (t) => {
    const lab = await startTestLab(t, { host })
    lab.writeFile("home/.config/opencode/opencode.json", "{}")
    lab.writeFile("project/.context-budget.toml", '[categories]\ninstructions = "2k"\n')
    const runProbe = () => lab.runContextView("probe", "--model", "anthropic/claude-sonnet-4-5", "--json")
    const runCheck = () => lab.runContextView("check", "--session", "probe", "--baseline", "base.json")
    const baseline = await runProbe()
    assert.equal(baseline.code, 0, baseline.stderr)
    lab.writeFile("project/base.json", baseline.stdout)
    assert.equal((await runCheck()).code, 0)
    fs.appendFileSync(`${lab.project}/AGENTS.md`, generateProse("the review", 700))
    await runProbe()
    const { code, stdout } = await runCheck()
    assert.equal(code, 1)
    assert.match(stdout, /FAIL instructions.*\n +AGENTS.md grew by 1\d\.\dk/)
    assert.equal(lab.provider.requests.length, 0)
  })
}

test("v2: predicted savings account for a tool catalogue that exceeds its budget", async (t) => {
  for (const [usedToolCount, unusedToolCount] of [
    [3, 80],
    [80, 80],
  ]) {
    const lab = await startTestLab(t, {
      host: "v2",
      mcpServers: {
        tracker: createServerDefinition("it", usedToolCount),
        wiki: { ...createServerDefinition("the wiki", unusedToolCount), instructions: generateProse("the wiki", 60) },
      },
    })
    const findings = await collectFindings(lab)
    await assertSavings(t, lab, [findings.find(({ kind }) => kind === "unused_mcp")])
    // Denying the few tools that are listed would only list others.
    assert.ok(!findings.some(({ kind }) => kind === "unused_tool"))
  }
})

test("v2: a skill that is listed from two directories appears twice and is reported as a duplicate", async (t) => {
  const lab = await startTestLab(t, { host: "v2" })
  for (const directory of ["deploy", "deploy-copy"])
    lab.writeFile(`project/.opencode/skills/${directory}/SKILL.md`, createSkillFile("deploy"))
  lab.waitForMcpServers()
  await lab.installPlugin()
  await measureFirstRequest(lab)
  assert.equal((await lab.queryJson("injections")).items.filter(({ source }) => source.name === "deploy").length, 2)
  const { findings } = await lab.queryJson("advice")
  assert.deepEqual(listFindingLabels(findings), ["duplicate_skill deploy"])
  await assertSavings(t, lab, findings)
})

/** Runs one turn with no automatic approval, so a permission of `ask` rejects the call. Returns the last request. */
async function runUnapprovedTurn(lab, host, args, replies, cwd = lab.project) {
  lab.provider.replyQueue.splice(0, Infinity, ...replies, { text: "Done." })
  const requestCount = listPrimaryRequests(lab).length
  const flags = host === "v2" ? ["--standalone"] : []
  const { stderr } = await lab.runCommand(OPENCODE_BINARIES[host], ["run", ...flags, ...args], {
    cwd,
    env: { ...lab.env, PWD: cwd },
  })
  assert.ok(listPrimaryRequests(lab).length > requestCount, `${host} sent no request: ${stderr}`)
  return listPrimaryRequests(lab).at(-1).raw
}

const createGlobReplies = () => [1, 2, 3, 4, 5].map((index) => ({ toolCall: ["glob", { pattern: `*.x${index}` }] }))

for (const [host, globalPermission, projectPermission] of [
  ["v2", { skill: "ask" }, undefined],
  ["v1", undefined, "ask"],
]) {
  const permissions = JSON.stringify({ globalPermission, projectPermission })
  test(`${host}: snippets work on both major versions and preserve ${permissions}`, async (t) => {
    const lab = await startTestLab(t, { host, config: { permission: globalPermission } })
    // Without `$schema`, 1.x inserts one, with a trailing comma.
    const $schema = "https://opencode.ai/config.json"
    lab.writeFile("project/opencode.json", JSON.stringify({ $schema, permission: projectPermission }))
    lab.writeFile("project/.opencode/skills/release/SKILL.md", createSkillFile("release"))
    lab.writeFile(
      "project/.opencode/skills/deploy/SKILL.md",
      "---\nname: deploy\ndescription: Deploy.\n---\nDEPLOYMARK\n",
    )
    lab.waitForMcpServers()
    await lab.installPlugin()
    await lab.runTurn("Deploy", [
      { toolCall: lab.createSkillCall("deploy") },
      ...createGlobReplies(),
      { text: "Done." },
    ])
    assert.match(listPrimaryRequests(lab).at(-1).raw, /DEPLOYMARK/)
    const { findings } = await lab.queryJson("advice")
    assert.deepEqual(listFindingLabels(findings), ["unused_mcp tracker", "unused_skill release"])
    assert.ok(findings.every(({ confidence }) => confidence === "low"))
    for (const { fix } of findings) applyFix(fix)
    lab.waitForMcpServers([])
    for (const majorVersion of ["v1", "v2"]) {
      // Separate databases, as on two developers' machines.
      lab.env.XDG_DATA_HOME = `${lab.directory}/data-${majorVersion}`
      const toolCall = ["skill", { [majorVersion === "v2" ? "id" : "name"]: "deploy" }]
      const body = await runUnapprovedTurn(lab, majorVersion, ["Deploy"], [{ toolCall }])
      assert.match(body, /<name>deploy</, majorVersion)
      assert.doesNotMatch(body, /DEPLOYMARK|MCPTOOLMARK|Step 0 of release/, majorVersion)
    }
  })
}

test("v1: an MCP prompt and a sibling worktree count as use", async (t) => {
  const tracker = { ...createServerDefinition("the tracker", 3), prompts: { triage: "MCPPROMPTMARK Triage." } }
  const lab = await startTestLab(t, { host: "v1", mcpServers: { tracker } })
  lab.writeFile("project/.opencode/skills/release/SKILL.md", createSkillFile("release"))
  const worktree = `${lab.directory}/worktree`
  const identity = ["-c", "user.name=lab", "-c", "user.email=lab@example.invalid"]
  for (const args of [
    ["add", "."],
    [...identity, "commit", "-qm", "initial"],
    ["worktree", "add", "-q", worktree],
  ])
    execFileSync("git", ["-C", lab.project, ...args])
  await lab.installPlugin()
  await lab.runTurn("Release", [
    { toolCall: lab.createSkillCall("release") },
    ...createGlobReplies(),
    { text: "Done." },
  ])
  assert.deepEqual(listFindingLabels((await lab.queryJson("advice")).findings), ["unused_mcp tracker"])
  const body = await runUnapprovedTurn(lab, "v1", ["--command", "tracker:triage"], createGlobReplies(), worktree)
  assert.match(body, /MCPPROMPTMARK/)
  for (const directory of [lab.project, worktree])
    assert.deepEqual(listFindingLabels((await lab.queryJson("advice", "--dir", directory)).findings), [], directory)
})
