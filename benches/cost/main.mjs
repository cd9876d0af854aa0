// Prints a table for each history: the median wall time, the CPU time and the peak memory of each command.
import { spawnSync } from "node:child_process"
import fs from "node:fs"
import path from "node:path"
// biome-ignore lint/correctness/noUnresolvedImports: Biome does not know this built-in module.
import { DatabaseSync } from "node:sqlite"
import { CONTEXT_VIEW_BINARY, getPackageDirectory } from "../../tests/live/lab/lab.mjs"
import { generateHistory, getDatabasePath, TABLES } from "./history.mjs"

const REQUEST_COUNT = 48_000
const INPUTS = {
  v1: { host: "v1", requestCount: REQUEST_COUNT, runCount: 7, hasPeers: true },
  v2: { host: "v2", requestCount: REQUEST_COUNT, runCount: 7, hasPeers: true },
  "v1-10x": { host: "v1", requestCount: 10 * REQUEST_COUNT, runCount: 1, hasPeers: false },
}
const GROUPINGS = ["source", "category", "tool", "command", "file", "day", "project", "model", "agent", "session"]
const CCUSAGE = path.join(getPackageDirectory("@ccusage/ccusage-linux-x64"), "bin/ccusage")
const TOKSCALE = path.join(getPackageDirectory("@tokscale/cli-linux-x64-gnu"), "bin/tokscale")

function runCommand(home, command) {
  const env = { HOME: home, PATH: process.env.PATH, TZ: "UTC", TOKSCALE_PRICING_CACHE_ONLY: "1" }
  const start = performance.now()
  const options = { cwd: home, env, encoding: "utf8", maxBuffer: 1 << 28 }
  const { status, stdout, stderr } = spawnSync("/usr/bin/time", ["-f", "%U %S %M", ...command], options)
  const wallTime = performance.now() - start
  if (status !== 0) throw new Error(`${command.join(" ")} exited with ${status}: ${stderr}`)
  const [userTime, systemTime, kibibytes] = stderr.trim().split("\n").at(-1).split(" ").map(Number)
  return { wallTime, cpuTime: (userTime + systemTime) * 1000, mebibytes: kibibytes / 1024, output: JSON.parse(stdout) }
}

/** Makes the index lag by one session, that of median length. */
function touchSession(home, host) {
  using database = new DatabaseSync(getDatabasePath(home))
  const [sessions, messages] = TABLES[host]
  database.exec(`UPDATE ${sessions} SET time_updated = time_updated + 1 WHERE id = (SELECT session_id FROM ${messages}
    GROUP BY session_id ORDER BY count(*) LIMIT 1 OFFSET (SELECT count(*) / 2 FROM ${sessions}))`)
}

/** `goal` is the least speed-up over `baseline`, a list of peers of which the fastest counts. */
function listCases(home, { host, hasPeers }) {
  const removeIndex = () => fs.rmSync(path.join(home, ".local/state/context-view"), { recursive: true, force: true })
  const createCase = (state, grouping, fields) => ({
    name: `${state}, by ${grouping}`,
    command: [CONTEXT_VIEW_BINARY, "cost", "--all", "--since", "all", "--by", grouping, "--json"],
    ...fields,
  })
  const warm = { baseline: ["ccusage", "tokscale"], goal: 10 }
  const peers = [
    { name: "ccusage", command: [CCUSAGE, "opencode", "daily", "--offline", "--json"] },
    { name: "tokscale", command: [TOKSCALE, "monthly", "--json", "--no-spinner", "-c", "opencode"] },
  ]
  return [
    // tokscale has a cache, and `touchSession` invalidates it.
    ...(hasPeers ? peers.map((peer) => ({ ...peer, prepare: () => runCommand(home, peer.command) })) : []),
    createCase("no index", "day", { prepare: removeIndex, baseline: ["ccusage"], goal: 2 }),
    createCase("no index", "source", { prepare: removeIndex, baseline: ["ccusage"], goal: 1 }),
    ...GROUPINGS.map((grouping) => createCase("current index", grouping, warm)),
    ...["day", "source"].map((grouping) =>
      createCase("one session behind", grouping, { ...warm, prepare: () => touchSession(home, host) }),
    ),
  ]
}

const getMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

function measureInput(name, home, input) {
  const cases = listCases(home, input).map((fields) => ({ ...fields, runs: [] }))
  // Each round runs every case, so that a change in the machine's load affects all alike.
  for (let round = 0; round < input.runCount; round++) {
    for (const { command, prepare, runs } of cases) {
      prepare?.()
      runs.push(runCommand(home, command))
    }
  }
  const getFigure = ({ runs }, field) => getMedian(runs.map((run) => run[field]))
  const { sessions, requests, tokens, billed } = cases.at(-1).runs[0].output
  for (const { name, runs } of cases.filter(({ goal }) => goal)) {
    if (runs.some(({ output }) => output.tokens !== tokens || Math.abs(output.billed - billed) > 1e-6))
      throw new Error(`${name} has other totals than ${cases.at(-1).name}`)
  }
  const megabytes = Math.round(fs.statSync(getDatabasePath(home)).size / 1e6)
  console.log(`\n${name}: ${sessions} sessions, ${requests} requests, ${tokens} tokens, ${megabytes} MB`)
  for (const { name, runs } of cases.filter(({ goal }) => !goal)) {
    const { totals, entries = [] } = runs[0].output
    const sumTokens = (entry) => entry.input + entry.output + entry.cacheRead + entry.cacheWrite
    console.log(
      `${name} counts ${totals?.totalTokens ?? entries.reduce((sum, entry) => sum + sumTokens(entry), 0)} tokens`,
    )
  }
  console.log("\n| case | wall ms | CPU ms | MiB | speed-up | goal |\n|---|---|---|---|---|---|")
  for (const current of cases) {
    const peers = cases.filter(({ name }) => current.baseline?.includes(name))
    const speedUp = Math.min(...peers.map((peer) => getFigure(peer, "wallTime"))) / getFigure(current, "wallTime")
    const figures = ["wallTime", "cpuTime", "mebibytes"].map((field) => Math.round(getFigure(current, field)))
    const comparison = peers.length > 0 ? [speedUp.toFixed(1), current.goal] : ["", ""]
    console.log(`| ${[current.name, ...figures, ...comparison].join(" | ")} |`)
  }
}

// The npm package's binary is not executable.
fs.chmodSync(CCUSAGE, 0o755)
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(INPUTS)) {
  if (!Object.hasOwn(INPUTS, name)) throw new Error(`unknown input ${name}: expected one of ${Object.keys(INPUTS)}`)
  const directory = path.join(process.env.COST_INPUTS, name)
  const marker = path.join(directory, "complete")
  if (!fs.existsSync(marker)) {
    for (const name of ["home", "project"]) fs.rmSync(path.join(directory, name), { recursive: true, force: true })
    await generateHistory(directory, INPUTS[name].host, INPUTS[name].requestCount)
    fs.writeFileSync(marker, "")
  }
  measureInput(name, path.join(directory, "home"), INPUTS[name])
}
