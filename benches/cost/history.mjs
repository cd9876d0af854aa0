// Generates months of history: opencode 1.x imports the traces, 2.x migrates them, and SQL copies them across days and projects.
import fs from "node:fs"
import path from "node:path"
// biome-ignore lint/correctness/noUnresolvedImports: Biome does not know this built-in module.
import { DatabaseSync } from "node:sqlite"
import { OPENCODE_BINARIES, startLab } from "../../tests/live/lab/lab.mjs"
import { expandTrace } from "./traces.mjs"

const TRACE_DIRECTORY = process.env.COST_TRACES ?? path.join(import.meta.dirname, "../../tests/traces")
const DAY_MS = 86_400_000
const HISTORY_DURATION_MS = 80 * DAY_MS
const PROJECT_COUNT = 8
export const TABLES = { v1: ["session", "message", "part"], v2: ["session_v2", "session_message"] }
const ID_COLUMNS = new Set(["id", "session_id", "message_id"])
const TIME_PATHS = ["time.created", "time.completed", "time.start", "time.end"].concat(
  ["start", "end", "compacted"].map((name) => `state.time.${name}`),
)

export const getDatabasePath = (home) => path.join(home, ".local/share/opencode/opencode.db")

/** Returns the SQL expression for `column` in copy number `copyIndex`, which is `offset` milliseconds older. */
function formatColumn(column, copyIndex, offset) {
  const suffix = `'c${copyIndex}'`
  if (ID_COLUMNS.has(column)) return `${column} || ${suffix}`
  if (column.startsWith("time_")) return `${column} - ${offset}`
  if (column === "directory") return `directory || '${copyIndex % PROJECT_COUNT || ""}'`
  if (column !== "data") return `"${column}"`
  const times = TIME_PATHS.map((name) => `'$.${name}', data ->> '$.${name}' - ${offset}`)
  const ids = ["parentID", "tail_start_id"].map((name) => `'$.${name}', (data ->> '$.${name}') || ${suffix}`)
  return `json_replace(data, ${[...times, ...ids]})`
}

async function runOpencode(lab, host, args) {
  const { code, stderr } = await lab.runCommand(OPENCODE_BINARIES[host], args)
  if (code !== 0) throw new Error(`opencode ${host} ${args[0]} exited with ${code}: ${stderr}`)
}

/** Returns the number of requests. */
async function importTraces(lab) {
  let requestCount = 0
  for (const name of fs.readdirSync(TRACE_DIRECTORY).filter((name) => name.endsWith(".json"))) {
    const text = fs.readFileSync(path.join(TRACE_DIRECTORY, name), "utf8")
    if (name === "catalogue.json") {
      lab.writeFile("home/.cache/opencode/models.json", text)
      continue
    }
    const trace = JSON.parse(text)
    const startTime = Date.now() - DAY_MS - trace.messages.at(-1).created
    lab.writeFile("import.json", JSON.stringify(expandTrace(trace, { title: name, directory: lab.project, startTime })))
    await runOpencode(lab, "v1", ["import", path.join(lab.directory, "import.json")])
    requestCount += trace.messages.filter(({ role }) => role === "assistant").length
  }
  return requestCount
}

/** Creates `directory`/home, with about `requestCount` requests in the tables of `host`. */
export async function generateHistory(directory, host, requestCount) {
  const lab = await startLab({ host: "v1", directory, config: { mcp: {} } })
  let copyCount
  try {
    copyCount = Math.round(requestCount / (await importTraces(lab)))
    if (host === "v2") await runOpencode(lab, "v2", ["run", "--standalone", "Migrate."])
  } finally {
    lab.close()
  }
  using database = new DatabaseSync(getDatabasePath(lab.home))
  if (host === "v2") {
    const countSessions = (table) => database.prepare(`SELECT count(*) AS count FROM ${table}`).get().count
    database.exec("DELETE FROM session_v2 WHERE id NOT IN (SELECT id FROM session)")
    if (countSessions("session_v2") !== countSessions("session")) throw new Error("2.x did not migrate every session")
    database.exec("DELETE FROM session; VACUUM")
  }
  const tables = TABLES[host].map((table) => ({
    table,
    columns: database.prepare(`SELECT name FROM pragma_table_info('${table}')`).all(),
    lastRowId: database.prepare(`SELECT max(rowid) AS id FROM ${table}`).get().id,
  }))
  for (let copyIndex = 1; copyIndex < copyCount; copyIndex++) {
    const offset = Math.round((copyIndex * HISTORY_DURATION_MS) / copyCount)
    for (const { table, columns, lastRowId } of tables) {
      const expressions = columns.map(({ name }) => formatColumn(name, copyIndex, offset))
      database.exec(`INSERT INTO ${table} SELECT ${expressions} FROM ${table} WHERE rowid <= ${lastRowId}`)
    }
  }
  database.exec("PRAGMA wal_checkpoint(TRUNCATE)")
}
