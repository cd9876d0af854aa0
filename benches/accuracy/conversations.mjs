// Conversations made of published code and prose, and the tool lists of real MCP servers.
import { spawn } from "node:child_process"
import fs from "node:fs"
import path from "node:path"
import readline from "node:readline"
import { memoize } from "../../tests/live/lab/lab.mjs"
import { createInjectingPlugin } from "../../tests/live/lab/scenarios.mjs"
import { readDownload, resolveDownload } from "./downloads.mjs"

const [TURN_COUNT, STEPS_PER_TURN] = [3, 4]
const SERVERS = {
  github: ["@modelcontextprotocol/server-github/dist/index.js"],
  filesystem: ["@modelcontextprotocol/server-filesystem/dist/index.js", "."],
  memory: ["@modelcontextprotocol/server-memory/dist/index.js"],
  playwright: ["@playwright/mcp/cli.js"],
}

const getNpmPath = (directory) => `node_modules/${directory}`
const listLocaleDirectories = (...codes) => codes.map((code) => getNpmPath(`typescript/lib/${code}`))
const defineConversation = (host, api, proseDirectory, sourceDirectories, servers) => ({
  host,
  api,
  proseDirectory: getNpmPath(proseDirectory),
  sourceDirectories,
  servers,
})

/** Tool calls use files from `sourceDirectories`. Messages and instructions come from `proseDirectory`. */
export const CONVERSATIONS = {
  tuning: {
    javascript: defineConversation("v1", "anthropic", "fastify/docs/Guides", [getNpmPath("fastify/lib")], ["github"]),
    python: defineConversation(
      "v2",
      "responses",
      "fastify/docs/Reference",
      ["python/qwen_agent/tools"],
      ["filesystem", "memory"],
    ),
    manual: defineConversation(
      "v2",
      "anthropic",
      "fastify/docs/Guides",
      [getNpmPath("fastify/docs/Reference")],
      ["playwright"],
    ),
    translations: defineConversation(
      "v1",
      "responses",
      "fastify/docs/Reference",
      listLocaleDirectories("zh-cn", "de", "ru"),
      ["filesystem"],
    ),
  },
  "held-out": {
    typescript: defineConversation(
      "v2",
      "anthropic",
      "undici/docs/docs/api",
      [getNpmPath("rxjs/src/internal/operators")],
      ["github"],
    ),
    python: defineConversation(
      "v1",
      "responses",
      "pino/docs",
      ["python/mistral_common/tokens/tokenizers"],
      ["playwright"],
    ),
    javascript: defineConversation("v1", "anthropic", "pino/docs", [getNpmPath("undici/lib/dispatcher")], ["memory"]),
    translations: defineConversation(
      "v2",
      "responses",
      "undici/docs/docs/api",
      listLocaleDirectories("ja", "fr", "ko"),
      ["memory", "playwright"],
    ),
  },
}

const fetchServerTools = memoize(async (name) => {
  const [script, ...args] = SERVERS[name]
  const server = spawn(process.execPath, [resolveDownload(getNpmPath(script)), ...args], {
    stdio: ["pipe", "pipe", "ignore"],
  })
  const sendMessage = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`)
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "accuracy", version: "1" } }
  sendMessage({ id: 1, method: "initialize", params })
  for await (const line of readline.createInterface({ input: server.stdout })) {
    const { id, result } = JSON.parse(line)
    if (id === 1) sendMessage({ id: 2, method: "tools/list" })
    if (id !== 2) continue
    server.kill()
    return result
  }
  throw new Error(`the MCP server ${name} listed no tools`)
})

/** Returns the lab's `mcpServers` option. */
export const loadMcpServers = async ({ servers }) =>
  Object.fromEntries(await Promise.all(servers.map(async (name) => [name, await fetchServerTools(name)])))

function readTextFiles(directory) {
  const entries = fs.readdirSync(resolveDownload(directory), { withFileTypes: true })
  return entries
    .filter((entry) => entry.isFile())
    .map(({ name }) => ({ name, text: readDownload(path.join(directory, name)) }))
}

/** Runs a conversation, which is deterministic for a given `seed`. */
export async function runConversation(lab, { proseDirectory, sourceDirectories }, seed) {
  const getRandomInteger = (limit) => {
    seed = (seed * 48271) % 0x7fffffff
    return seed % limit
  }
  const pickRandom = (choices) => choices[getRandomInteger(choices.length)]
  /** Returns about `length` characters of whole lines from a random offset in `text`. */
  const pickExcerpt = (text, length) => {
    const start = text.lastIndexOf("\n", getRandomInteger(Math.max(text.length - length, 1))) + 1
    return text.slice(start, text.lastIndexOf("\n", start + length) + 1)
  }
  const pages = readTextFiles(proseDirectory).filter(({ text }) => text.length > 2500)
  const sources = sourceDirectories.flatMap(readTextFiles).filter(({ text }) => text.length > 1500)
  const paragraphs = pages.flatMap(({ text }) => text.split("\n\n")).filter((text) => /^[A-Z][^|]{60,900}$/.test(text))
  const pickParagraphs = (count) =>
    Array.from({ length: count }, () => pickRandom(paragraphs).replaceAll("\n", " ")).join("\n\n")
  const pickPage = (length) => pickExcerpt(pickRandom(pages).text, length)

  lab.writeFile("home/.config/opencode/AGENTS.md", pickPage(1200))
  lab.writeFile("project/AGENTS.md", pickPage(6000))
  for (const name of ["release", "review", "migrate"]) {
    const header = `---\nname: ${name}\ndescription: ${JSON.stringify(pickParagraphs(1))}\n---\n`
    lab.writeFile(`project/.opencode/skills/${name}/SKILL.md`, header + pickPage(3000))
  }
  lab.writeFile(
    "home/.config/opencode/plugins/memo.js",
    createInjectingPlugin("memo", JSON.stringify(`Remembered: ${pickParagraphs(5)}`)),
  )
  lab.waitForMcpServers()

  let fileCount = 0
  const createFileName = (name) => `src/${++fileCount}-${name}`
  const writeSourceFile = (length) => {
    const { name, text } = pickRandom(sources)
    const file = createFileName(name)
    lab.writeFile(`project/${file}`, pickExcerpt(text, length))
    return file
  }
  const createReadCall = () => lab.createReadCall(writeSourceFile(2000 + getRandomInteger(14000)))
  const actions = [
    () => [createReadCall()],
    () => [createReadCall(), createReadCall()],
    () => [lab.createShellCall(`grep -n e ${writeSourceFile(6000)} | head -40`)],
    () => [lab.createShellCall(`sha256sum src/* && wc ${writeSourceFile(2000)} src/*`)],
    () => [
      lab.createShellCall(`cat >${createFileName("draft")} <<'END'\n${pickExcerpt(pickRandom(sources).text, 1500)}END`),
    ],
  ]
  for (let turn = 0; turn < TURN_COUNT; turn++) {
    const steps = Array.from({ length: STEPS_PER_TURN }, (_, step) => ({
      reasoning: pickParagraphs(1 + getRandomInteger(3)),
      text: getRandomInteger(2) ? pickParagraphs(1) : undefined,
      toolCalls: turn === 1 && step === 0 ? [lab.createSkillCall("review")] : pickRandom(actions)(),
    }))
    const pastedCode = turn === 1 ? `\n\n${pickExcerpt(pickRandom(sources).text, 600)}` : ""
    await lab.runTurn(pickParagraphs(1 + getRandomInteger(2)) + pastedCode, [
      ...steps,
      { reasoning: pickParagraphs(1), text: pickParagraphs(2 + getRandomInteger(4)) },
    ])
  }
}
