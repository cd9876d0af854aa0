// Records each conversation once, bills it under every tokenizer and billing, and prints the error of three methods.
import assert from "node:assert/strict"
import { execFileSync } from "node:child_process"
import fs from "node:fs"
import path from "node:path"
import { CONTEXT_VIEW_BINARY, getTokenCounter, memoize } from "../../tests/live/lab/lab.mjs"
import { BILLING_MODES, billRequest, sumBy } from "./billing.mjs"
import { CONVERSATIONS } from "./conversations.mjs"
import { resolveDownload } from "./downloads.mjs"
import { PLACEHOLDER_USAGE, recordConversation } from "./record.mjs"
import { TOKENIZERS } from "./tokenizers.mjs"

const METHODS = ["characters / 4", "o200k", "context-view"]
/** The number of recordings of each conversation, each with other excerpts. */
const SEED_COUNT = Number(process.env.SEED_COUNT ?? 1)

/** Returns the recorded requests, and the session as a numbers-only export. */
async function loadRecording(name, conversation) {
  const directory = resolveDownload(`runs/${name}`)
  const requests = await recordConversation(directory, conversation)
  const options = { cwd: path.join(directory, "project"), env: { HOME: path.join(directory, "home") } }
  const document = JSON.parse(execFileSync(CONTEXT_VIEW_BINARY, ["export", "-"], options))
  const [session] = document.sessions
  assert.equal(session.origin, "capture", `the origin of ${name}`)
  assert.equal(session.requests.length, requests.length, `the request count of ${name}`)
  // The benchmark's tokenizers are not those of the lab's model ids, so no family's prior applies.
  for (const { model } of session.setups) model.id = "unknown"
  return { requests, document }
}

/** Returns context-view's tokens by category, had the provider reported `usages`. */
function estimateCategories(document, usages) {
  const billedDocument = structuredClone(document)
  for (const [index, { reply }] of billedDocument.sessions[0].requests.entries()) {
    assert.equal(reply.usage.output + reply.usage.reasoning, PLACEHOLDER_USAGE.output)
    // Over some protocols opencode stores no reasoning count.
    const reasoning = reply.usage.reasoning > 0 ? usages[index].reasoning : 0
    reply.usage = { input: usages[index].input, output: usages[index].output - reasoning, reasoning }
  }
  const file = resolveDownload("billed.json")
  fs.writeFileSync(file, JSON.stringify(billedDocument))
  const { categories } = JSON.parse(execFileSync(CONTEXT_VIEW_BINARY, ["usage", "--json", "--from", file]))
  return Object.fromEntries(categories.map(({ id, tokens }) => [id, tokens]))
}

/** In percent, by method. Hidden reasoning counts only for context-view: the others cannot see it. */
function computeErrors(segments, estimate) {
  const visible = sumBy(segments, ({ tokens }) => tokens)
  const ratios = [
    sumBy(segments, ({ text }) => text.length) / 4 / visible,
    sumBy(segments, ({ text }) => getTokenCounter()(text)) / visible,
    estimate / (visible + sumBy(segments, ({ hidden }) => hidden)),
  ]
  return ratios.map((ratio) => 100 * Math.abs(ratio - 1))
}

/** Returns one row per category and run. */
async function measureErrors(dataset) {
  const recordings = []
  for (const [name, conversation] of Object.entries(CONVERSATIONS[dataset])) {
    for (let seed = 1; seed <= SEED_COUNT; seed++) {
      recordings.push(await loadRecording(`${dataset}-${name}-${seed}`, conversation))
    }
  }
  const rows = []
  for (const [tokenizer, loadTokenizer] of Object.entries(TOKENIZERS[dataset])) {
    const countTokens = memoize(loadTokenizer())
    for (const [billing, rules] of Object.entries(BILLING_MODES)) {
      for (const { requests, document } of recordings) {
        const bills = requests.map((request) => billRequest(request, rules, countTokens))
        const estimates = estimateCategories(
          document,
          bills.map(({ usage }) => usage),
        )
        for (const [category, segments] of Map.groupBy(bills.at(-1).window, (segment) => segment.category)) {
          rows.push({ tokenizer, billing, category, errors: computeErrors(segments, estimates[category] ?? 0) })
        }
      }
    }
  }
  return rows
}

function formatRow(label, rows) {
  const means = METHODS.map((_, method) => sumBy(rows, ({ errors }) => errors[method]) / rows.length)
  const maxError = Math.max(...rows.map(({ errors }) => errors[2]))
  const cells = [...means.map((mean) => mean.toFixed(2)), (means[2] / means[1]).toFixed(2), maxError.toFixed(1)]
  return `| ${[label, ...cells].join(" | ")} |`
}

for (const dataset of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(TOKENIZERS)) {
  const rows = await measureErrors(dataset)
  console.log(`\n| ${dataset}: mean error, % | ${METHODS.join(" | ")} | over o200k's | worst |\n${"|---".repeat(6)}|`)
  console.log(formatRow("**all**", rows))
  for (const key of ["billing", "tokenizer", "category"]) {
    for (const value of new Set(rows.map((row) => row[key]))) {
      const matchingRows = rows.filter((row) => row[key] === value)
      console.log(formatRow(value, matchingRows))
    }
  }
}
