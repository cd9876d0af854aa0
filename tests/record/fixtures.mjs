// Records tests/fixtures: every fixture, or those named as arguments.
import fs from "node:fs"
import path from "node:path"
import { fileURLToPath } from "node:url"
import { SCENARIOS } from "../live/lab/scenarios.mjs"
import { SESSION_IDS } from "./normalize.mjs"
import { startRecording } from "./recording.mjs"

const FIXTURES_DIRECTORY = fileURLToPath(new URL("../fixtures", import.meta.url))
const RECORDINGS = [
  ["tour", "tour-HOST", "anthropic"],
  ["tour", "tour-HOST-chat", "chat"],
  ["tour", "tour-HOST-responses", "responses"],
  ["tour", "tour-HOST-gemini", "gemini"],
  ["compaction", "compaction-HOST", "anthropic"],
  ["cache-break", "cache-break-HOST", "anthropic"],
]

/** Returns the user's config, instruction files and skills, keyed by path relative to the home directory. */
function readUserFiles(lab) {
  const files = fs.readdirSync(lab.home, { recursive: true }).sort()
  const userFiles = files.filter((file) =>
    /^(\.config|widget)\/(.*\/)?(AGENTS\.md|SKILL\.md|opencode\.json)$/.test(file),
  )
  const normalizeText = (text) =>
    text
      .replaceAll(process.execPath, "node")
      .replace(/"[^"]*\/mcp\.mjs"/, '"mcp.mjs"')
      .replace(lab.provider.url, "http://127.0.0.1:9")
  return Object.fromEntries(
    userFiles.map((file) => [file, normalizeText(fs.readFileSync(path.join(lab.home, file), "utf8"))]),
  )
}

async function recordFixture(directory, scenario, options) {
  const lab = await startRecording("widget", { ...options, ...scenario.options })
  const saveJson = (file, value) => fs.writeFileSync(path.join(directory, file), `${JSON.stringify(value, null, 1)}\n`)
  try {
    const filesBeforeInstall = readUserFiles(lab)
    await lab.installPlugin()
    await scenario.run(lab)
    fs.rmSync(directory, { recursive: true, force: true })
    fs.mkdirSync(directory, { recursive: true })
    const sql = lab.saveSessions(SESSION_IDS.map((id) => path.join(directory, "store", id)))
    if (options.api === "anthropic") fs.writeFileSync(path.join(directory, "opencode.sql"), sql)
    const requests = lab.provider.requests.filter(({ kind }) => kind !== "title")
    saveJson(
      "usage.json",
      requests.map(({ kind, usage }) => ({ kind, ...usage })),
    )
    saveJson("files.json", { ...readUserFiles(lab), ...filesBeforeInstall })
  } finally {
    lab.close()
  }
}

const selectedNames = process.argv.slice(2)
for (const host of ["v1", "v2"]) {
  for (const [scenario, pattern, api] of RECORDINGS) {
    const name = pattern.replace("HOST", host)
    if (selectedNames.length && !selectedNames.includes(name)) continue
    await recordFixture(path.join(FIXTURES_DIRECTORY, name), SCENARIOS[scenario], { host, api })
    console.log(name)
  }
}
