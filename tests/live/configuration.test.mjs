// opencode's environment variables and settings that change a request or the compaction point. Each case combines
// independent ones in one run, and compares every session source with what the provider received.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { CONTEXT_VIEW_BINARY, startTestLab } from "./lab/lab.mjs"

const CONTEXT_ONLY_LIMIT = { context: 200_000, output: 64_000 }
const INPUT_LIMIT = { context: 400_000, input: 272_000, output: 128_000 }
/** 2.x adds an estimate for the latest tool output to the reported total. */
const MARGIN_TOKENS = { v1: 1, v2: 50 }
const GLOBAL_CONFIG = "home/.config/opencode/opencode.json"
const GLOBAL_INSTRUCTIONS = "home/.config/opencode/AGENTS.md"

/** Every case has these files, apart from its `omittedFiles`. */
const INSTRUCTION_FILES = [
  ...[GLOBAL_INSTRUCTIONS, "home/.claude/CLAUDE.md", "home/.config/opencode/style.md", "home/custom/AGENTS.md"],
  ...["project/AGENTS.md", "project/CLAUDE.md", "project/CONTEXT.md", "project/style.md", "project/docs/api.md"],
]
const SKILL_DIRECTORIES = {
  "test-global": "home/.config/opencode/skills",
  "test-home": "home/.opencode/skills",
  "test-home-claude": "home/.claude/skills",
  "test-home-agents": "home/.agents/skills",
  "test-custom": "home/custom/skills",
  "test-project": "project/.opencode/skills",
  "test-project-claude": "project/.claude/skills",
  "test-project-agents": "project/.agents/skills",
  "test-vendor": "project/vendor",
}

const CATALOGUE = {
  lab: {
    ...{ id: "lab", name: "Lab", env: [], npm: "@ai-sdk/anthropic", api: "http://127.0.0.1/v1" },
    models: {
      listed: {
        ...{ id: "listed", name: "Listed", release_date: "2026-01-01", limit: { context: 300_000, output: 10_000 } },
        ...{ attachment: false, reasoning: false, temperature: true, tool_call: true, cost: { input: 1, output: 2 } },
        experimental: { modes: { fast: { cost: { input: 6, output: 12 } } } },
      },
    },
  },
}
const CATALOGUE_MODE = {
  variables: { MODELS_PATH: "~/models.json" },
  files: { "home/models.json": CATALOGUE, "project/opencode.json": { model: "lab/listed-fast" } },
  window: 300_000,
}

/** `variables` omit the prefix `OPENCODE_`, and `~` in a value is the home directory. */
const CASES = [
  {
    host: "v1",
    variables: {
      DISABLE_CLAUDE_CODE: "yes",
      EXPERIMENTAL_OUTPUT_TOKEN_MAX: "64000",
      PERMISSION: '{"skill": {"test-project*": "deny"}, "glob": "deny"}',
      ENABLE_EXA: "1",
      ENABLE_QUESTION_TOOL: "1",
      EXPERIMENTAL_LSP_TOOL: "1",
      TEST_STEM: "api",
    },
    config: { instructions: ["docs/{env:OPENCODE_TEST_STEM}.md", "{file:~/name.txt}"] },
    files: { "home/name.txt": "style.md\n" },
    omittedFiles: [GLOBAL_INSTRUCTIONS, "project/AGENTS.md"],
    compactionPoint: 136_000,
  },
  {
    host: "v1",
    variables: {
      DISABLE_PROJECT_CONFIG: "TRUE",
      DISABLE_CLAUDE_CODE_PROMPT: "1",
      DISABLE_PRUNE: "1",
      DISABLE_DEFAULT_PLUGINS: "1",
      EXPERIMENTAL: "1",
      CLIENT: "app",
    },
    config: { instructions: ["style.md"] },
    files: { "project/opencode.json": { compaction: { auto: false } } },
    omittedFiles: [GLOBAL_INSTRUCTIONS],
    compactionPoint: 168_000,
  },
  {
    host: "v1",
    variables: {
      CONFIG_DIR: "~/custom",
      DISABLE_EXTERNAL_SKILLS: "1",
      DISABLE_AUTOCOMPACT: "1",
      ENABLE_PARALLEL: "1",
      EXPERIMENTAL_PLAN_MODE: "1",
      EXPERIMENTAL_BACKGROUND_SUBAGENTS: "1",
    },
    config: { tools: { webfetch: false }, skills: { paths: ["vendor"] } },
    compactionPoint: null,
  },
  {
    host: "v1",
    limit: INPUT_LIMIT,
    variables: {
      CONFIG: "~/extra.json",
      CONFIG_DIR: "",
      CONFIG_CONTENT: '{"compaction": {"reserved": {env:OPENCODE_TEST_RESERVE}}}',
      TEST_RESERVE: "50000",
      DISABLE_CLAUDE_CODE_SKILLS: "1",
      EXPERIMENTAL_CODE_MODE: "1",
    },
    config: { permission: { skill: { "test-global": "deny", "test-*": "allow", "test-h?me": "deny" } } },
    files: { "home/extra.json": { instructions: ["docs/*.md"], compaction: { reserved: 1000 } } },
    compactionPoint: 222_000,
  },
  { host: "v1", ...CATALOGUE_MODE, config: { tools: { skill: false } }, compactionPoint: 290_000 },
  { host: "v1", variables: { PURE: "1" }, sources: ["database"], compactionPoint: 168_000 },
  {
    host: "v2",
    variables: { DISABLE_CLAUDE_CODE: "true", TEST_BUFFER: "80000", DISABLE_AUTOCOMPACT: "1" },
    config: { instructions: ["{file:~/name.txt}"], permission: { skill: { "test-project*": "deny" } } },
    files: {
      "home/name.txt": "style.md\n",
      "project/opencode.json": '{"compaction": {"buffer": {env:OPENCODE_TEST_BUFFER}}}',
    },
    compactionPoint: 120_000,
  },
  {
    host: "v2",
    variables: { DISABLE_PROJECT_CONFIG: "1", CLIENT: "app" },
    config: { instructions: ["style.md"], compaction: { buffer: 50_000 } },
    files: { "project/opencode.json": { compaction: { auto: false } } },
    compactionPoint: 150_000,
  },
  {
    host: "v2",
    variables: { CONFIG_DIR: "~/custom", CONFIG: "~/extra.json", DISABLE_CLAUDE_CODE_SKILLS: "1" },
    files: {
      "home/extra.json": { compaction: { reserved: 60_000 } },
      "project/opencode.json": '{"snapshot": false "compaction": {"auto": false}}',
      "project/.opencode/opencode.json": { compaction: { buffer: "100%" } },
    },
    compactionPoint: 140_000,
  },
  {
    host: "v2",
    variables: {
      CONFIG_PROJECT_DISABLE: "0",
      DISABLE_PROJECT_CONFIG: "1",
      CONFIG_CONTENT: '{"compaction": {"buffer": {env:OPENCODE_TEST_BUFFER}}}',
      TEST_BUFFER: "70000",
    },
    config: { permissions: [{ action: "skill", resource: "test-home*", effect: "deny" }], skills: ["vendor"] },
    compactionPoint: 130_000,
  },
  { host: "v2", ...CATALOGUE_MODE, compactionPoint: 255_000 },
]

function configureLab(lab, { variables, files = {}, omittedFiles = [] }) {
  for (const file of INSTRUCTION_FILES) lab.writeFile(file, `The rule in <${file}>.\n`)
  for (const file of omittedFiles) fs.rmSync(path.join(lab.directory, file))
  for (const [name, directory] of Object.entries(SKILL_DIRECTORIES))
    lab.writeFile(`${directory}/${name}/SKILL.md`, `---\nname: ${name}\ndescription: Skill <${name}>.\n---\nText.\n`)
  lab.writeFile("home/custom/opencode.json", fs.readFileSync(path.join(lab.directory, GLOBAL_CONFIG)))
  for (const [file, content] of Object.entries(files))
    lab.writeFile(file, typeof content === "string" ? content : JSON.stringify(content))
  for (const [name, value] of Object.entries(variables)) lab.env[`OPENCODE_${name}`] = value.replace(/^~/, lab.home)
}

for (const testCase of CASES) {
  const { host, variables, config, limit = CONTEXT_ONLY_LIMIT, window = limit.context, compactionPoint } = testCase
  test(`${host}: ${[...Object.keys(variables), ...Object.keys(config ?? {})].join(", ")}`, async (t) => {
    const lab = await startTestLab(t, { host, limit, config: { mcp: {}, ...config } })
    const defaultEnvironment = { ...lab.env }
    configureLab(lab, testCase)
    await lab.installPlugin()
    const threshold = compactionPoint ?? window
    const replies = [threshold - MARGIN_TOKENS[host], threshold].map((total) => ({
      toolCall: lab.createShellCall("true"),
      usage: { input: total - 10, cached: 0, output: 10 },
    }))
    await lab.runTurn("Go.", [...replies, { text: "Done." }])
    const requests = lab.provider.requests.filter(({ kind }) => kind !== "title")
    assert.deepEqual(
      requests.slice(0, 3).map(({ kind }) => kind),
      ["primary", "primary", compactionPoint ? "compaction" : "primary"],
    )
    const { system, tools } = requests[0].body
    const sentText = JSON.stringify(system)
    const expectedNames = [...INSTRUCTION_FILES, ...Object.keys(SKILL_DIRECTORIES)]
      .filter((name) => sentText.includes(`<${name}>`) || sentText.includes(`&lt;${name}&gt;`))
      .sort()

    const emptyDirectory = path.join(lab.directory, "empty")
    const flagsBySource = {
      capture: [],
      database: ["--cache-dir", emptyDirectory],
      estimate: ["--cache-dir", emptyDirectory, "--data-dir", emptyDirectory],
    }
    // Without a database, the estimate is for 2.x.
    for (const source of testCase.sources ?? ["capture", "database", ...(host === "v2" ? ["estimate"] : [])]) {
      // A capture is read without opencode's variables, as from another terminal.
      const env = source === "capture" ? defaultEnvironment : lab.env
      const queryJson = async (...args) =>
        JSON.parse(
          (await lab.runCommand(CONTEXT_VIEW_BINARY, [...args, "--json", ...flagsBySource[source]], { env })).stdout,
        )
      const usage = await queryJson("usage")
      assert.deepEqual([usage.source, usage.window, usage.compacts_at], [source, window, compactionPoint])
      const { items } = await queryJson("injections", "--request", "1")
      const names = items
        .map(({ source: { kind, name } }) => (kind === "file" ? path.relative(lab.directory, name) : name))
        .filter((name) => INSTRUCTION_FILES.includes(name) || name in SKILL_DIRECTORIES)
      assert.deepEqual(names.sort(), expectedNames, source)
      const missingTools = tools.filter((tool) => !items.some(({ name }) => name === tool.name))
      if (source === "capture") assert.deepEqual(missingTools, [])
    }
  })
}
