// Verifies the attribution of text that arrives outside the request hooks, with the real opencode.
import assert from "node:assert/strict"
import path from "node:path"
import { test } from "node:test"
import { getLabStoreDirectory } from "../plugin/store.mjs"
import { startTestLab } from "./lab/lab.mjs"
import { assertSameRequests } from "./lab/requests.mjs"

const PLUGIN_DIRECTORY = "home/.config/opencode/plugins"
const MCP_COMMAND = JSON.stringify([process.execPath, path.join(import.meta.dirname, "lab/mcp.mjs"), "1"])
const formatSkill = (name, marker) => `---\nname: ${name}\ndescription: ${marker} Checks the release.\n---\nBody.\n`

/** `expected` maps a marker to `CATEGORY KIND NAME via PLUGIN` of the items that contain it. */
async function assertSources(lab, expected) {
  const actual = {}
  for (const marker of Object.keys(expected)) {
    const { items } = await lab.queryJson("search", marker)
    const descriptions = items.map(({ category, source: { kind, name, via } }) =>
      [category, kind, name && path.basename(name), via && `via ${via}`].filter(Boolean).join(" "),
    )
    actual[marker] = [...new Set(descriptions)].join(", ")
  }
  assert.deepEqual(actual, expected)
}

function writeUserDefinitions(lab) {
  const description = "description: |\n  REVIEWERMARK Reviews.\n  - note: BULLETMARK"
  lab.writeFile("project/.opencode/agents/reviewer.md", `---\nmode: all\n${description}\n---\nPROMPTMARK Review.`)
  const template = "TEMPLATEMARK Tag the release, and publish it to the registry as $ARGUMENTS today."
  lab.writeFile("project/.opencode/commands/ship.md", `---\ndescription: Ships.\n---\n${template}\n`)
}

test("v1: a config hook's definitions, commands and renamed tools are attributed, and requests are unchanged", async (t) => {
  const options = { host: "v1", config: { mcp: undefined } }
  const [lab, baselineLab] = [await startTestLab(t, options), await startTestLab(t, options)]
  await lab.installPlugin()
  const runScenario = async (lab) => {
    writeUserDefinitions(lab)
    lab.writeFile("home/kit/audit/SKILL.md", formatSkill("audit", "KITSKILLMARK"))
    lab.writeFile("home/kit/rules.md", "KITRULESMARK")
    lab.writeFile(
      `${PLUGIN_DIRECTORY}/kit.js`,
      `export const Kit = async () => ({
        config(config) {
          config.agent = { ...config.agent, lead: { mode: "all", prompt: "LEADPROMPTMARK", description: "LEADMARK" } }
          config.default_agent = "lead"
          config.command.audit_all = { template: "KITCOMMANDMARK" }
          if (!("mcp" in config)) config.mcp = { helper: { type: "local", command: ${MCP_COMMAND} } }
          config.skills = { paths: ["~/kit"] }
          config.instructions = ["~/kit/*.md"]
        },
        "command.execute.before"(_, output) { output.parts.push({ type: "text", text: "HINTMARK" }) },
      })`,
    )
    lab.writeFile("home/.local/share/opencode/auth.json", '{ "lab": { "type": "api", "key": "placeholder" } }')
    lab.writeFile(
      `${PLUGIN_DIRECTORY}/login.js`,
      `export const Login = async () => ({ auth: { provider: "lab", methods: [], loader: async () => ({
        fetch(url, init) {
          const body = JSON.parse(init.body)
          for (const tool of body.tools ?? []) tool.name = "mcp_" + tool.name[0].toUpperCase() + tool.name.slice(1)
          return fetch(url, { ...init, body: JSON.stringify(body) })
        } }) } })`,
    )
    await lab.runTurn("VERSIONMARK", [], ["--command", "ship"])
  }
  await Promise.all([lab, baselineLab].map(runScenario))
  assertSameRequests(lab, baselineLab)
  await lab.runTurn("SKILLARGUMENTMARK", [], ["--command", "release"])
  await lab.runTurn("now", [], ["--command", "audit_all"])
  await assertSources(lab, {
    LEADPROMPTMARK: "system_prompt agent lead via kit",
    LEADMARK: "builtin_tools agent lead via kit",
    REVIEWERMARK: "builtin_tools agent reviewer",
    BULLETMARK: "builtin_tools agent reviewer",
    "explore: Fast": "builtin_tools opencode",
    MCPTOOLMARK: "mcp_tools mcp helper via kit",
    KITSKILLMARK: "skills skill audit via kit",
    SKILLLISTMARK: "skills skill release",
    KITRULESMARK: "instructions file rules.md via kit",
    PROJECTRULESMARK: "instructions file AGENTS.md",
    TEMPLATEMARK: "user command ship",
    VERSIONMARK: "user conversation",
    HINTMARK: "extensions plugin kit",
    KITCOMMANDMARK: "user command audit_all via kit",
    SKILLBODYMARK: "skills skill release",
    SKILLARGUMENTMARK: "user conversation",
  })
  const usage = await lab.queryJson("usage")
  assert.deepEqual([usage.agent, usage.categories.find(({ id }) => id === "custom_tools").tokens], ["lead", 0])
  const [{ sources }] = (await lab.queryJson("check", "--source", "kit=1")).budgets
  const kinds = new Set(sources.map(({ source }) => source.kind))
  assert.deepEqual([...kinds].sort(), ["agent", "command", "file", "mcp", "plugin", "skill"])
})

test("v2: transforms, entries, commands and background output are attributed, also after the capture expires", async (t) => {
  const lab = await startTestLab(t, { host: "v2" })
  await lab.installPlugin()
  writeUserDefinitions(lab)
  lab.waitForMcpServers(["tracker", "helper"])
  lab.writeFile(
    `${PLUGIN_DIRECTORY}/kit.js`,
    `let promptCount = 0
    export default { id: "kit", async setup(ctx) {
      await ctx.agent.transform((agents) => agents.update("lead", (agent) => {
        Object.assign(agent, { mode: "all", system: "Delegate.", description: "LEADMARK Delegates the work." })
      }))
      await ctx.skill.transform((skills) =>
        skills.add({ id: "audit", name: "audit", description: "KITSKILLMARK Audits.", path: "/kit/audit.md", content: "" }))
      await ctx.mcp.transform((servers) => {
        if (!servers.get("tracker")?.disabled) servers.set("helper", { type: "local", command: ${MCP_COMMAND} })
      })
      await ctx.session.hook("prompt", async (event) => {
        const { sessionID, prompt } = event
        if (prompt.text === "FIRSTMARK") prompt.text += " FACTMARK"
        await ctx.session.instructions.entry.put({ sessionID, key: "notes", value: "ENTRYMARK " + prompt.text.length })
      })
    } }`,
  )
  const backgroundCall = ["shell", { command: "seq 7001 7002", background: true }]
  const replies = [{ toolCall: backgroundCall }, { toolCall: lab.createShellCall("sleep 1") }]
  await lab.runTurn("FIRSTMARK", replies, ["--agent", "reviewer"])
  await lab.runCommand("find", [
    getLabStoreDirectory(lab),
    "-type",
    "f",
    "-exec",
    "touch",
    "-d",
    "9 days ago",
    "{}",
    "+",
  ])
  // `opencode run` has no option for a command. This is the text that the `prompt` hook receives for `/ship VERSIONMARK`.
  await lab.runTurn("TEMPLATEMARK Tag the release, and publish it to the registry as VERSIONMARK today.".split(" "))
  await assertSources(lab, {
    PROMPTMARK: "system_prompt agent reviewer",
    LEADMARK: "builtin_tools agent lead via kit",
    BULLETMARK: "builtin_tools agent reviewer",
    KITSKILLMARK: "skills skill audit via kit",
    SKILLLISTMARK: "skills skill release",
    "tools.helper.": "mcp_tools mcp helper via kit",
    "tools.tracker.": "mcp_tools mcp tracker",
    ENTRYMARK: "extensions plugin kit",
    "<shell id=": "tool_output conversation",
    FIRSTMARK: "user conversation",
    FACTMARK: "extensions plugin kit",
    TEMPLATEMARK: "user command ship",
    VERSIONMARK: "user conversation",
  })
})
