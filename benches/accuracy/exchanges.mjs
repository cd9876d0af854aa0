// Measures the estimate of a request that has no usage report, against the input tokens that real providers reported.
// Usage: node exchanges.mjs FILE, after `cargo build`. Each line of FILE is { source, protocol, model, body, input_tokens }.
import { execFileSync } from "node:child_process"
import fs from "node:fs"
import zlib from "node:zlib"
import { CONTEXT_VIEW_BINARY } from "../../tests/live/lab/lab.mjs"
import { convertToParts } from "./exchange-parts.mjs"

const [MIN_TOKENS, TOLERANCE_PERCENT] = [300, 10]

/** The split is by recording, because the requests of one recording share most of their text. */
const getDataset = ({ source }) => (zlib.crc32(source) % 3 === 0 ? "held out" : "tuning")

/** Passes the request to context-view as an exported probe. The provider id is one that it does not know. */
function estimateTokens(exchange) {
  const parts = convertToParts(exchange)
  const splices = [{ at: 0, remove: 0, insert: [...parts.keys()] }]
  const session = {
    session: { id: "exchange" },
    origin: "probe",
    uncaptured: { requests: 0, cost: 0 },
    warnings: [],
    setups: [{ model: { provider: "gateway", id: exchange.model } }],
    parts: parts.map(({ kind, name }, index) => ({ kind, name, message: String(index) })),
    texts: parts.map(({ text }) => text),
    requests: [{ kind: "primary", time: 0, setup: 0, splices, incoming: [], reply_parts: [], inherited: false }],
  }
  const input = JSON.stringify({ format: "context-view export", version: 1, sessions: [session] })
  return JSON.parse(execFileSync(CONTEXT_VIEW_BINARY, ["usage", "--json", "--from", "-"], { input })).used
}

function formatRow(label, rows) {
  const errors = rows.map(({ error }) => error).toSorted((left, right) => left - right)
  const passCount = errors.filter((error) => error <= TOLERANCE_PERCENT).length
  const passRate = `${passCount} (${Math.round((100 * passCount) / rows.length)}%)`
  return `| ${label} | ${rows.length} | ${passRate} | ${errors[errors.length >> 1].toFixed(1)} |`
}

if (process.argv.length !== 3) throw new Error("expected one argument: the path of a JSON Lines file of exchanges")
const lines = fs.readFileSync(process.argv[2], "utf8").trim().split("\n")
const exchanges = lines.map((line) => JSON.parse(line)).filter(({ input_tokens }) => input_tokens >= MIN_TOKENS)
const rows = exchanges.map((exchange) => ({
  dataset: getDataset(exchange),
  size: exchange.input_tokens < 1000 ? "under 1,000 tokens" : "1,000 tokens or more",
  family: exchange.model.toLowerCase().match(/claude|gpt/)?.[0] ?? "other families",
  error: 100 * Math.abs(estimateTokens(exchange) / exchange.input_tokens - 1),
}))
console.log(`| | requests | within ${TOLERANCE_PERCENT}% | median error, % |\n${"|---".repeat(4)}|`)
console.log(formatRow("**all**", rows))
for (const key of ["dataset", "size", "family"]) {
  for (const [label, group] of Map.groupBy(rows, (row) => row[key])) console.log(formatRow(label, group))
}
