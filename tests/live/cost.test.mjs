// The oracle is ablation: a row of `cost` equals what the provider would have charged less without its subject.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { getLabStoreDirectory, listFilesRecursively } from "../plugin/store.mjs"
import { OPENCODE_BINARIES, startTestLab } from "./lab/lab.mjs"
import { listPrimaryRequests } from "./lab/requests.mjs"
import { waitUntil } from "./lab/wait.mjs"

const CLOCK_PLUGIN = `let count = 0
const formatTime = () => "The time is " + ++count + "."
export default {
  id: "clock",
  server: async () => ({ "experimental.chat.system.transform": async (_, { system }) => { system.unshift(formatTime()) } }),
  async setup(ctx) {
    await ctx.session?.hook("context", (event) => { event.system.unshift({ type: "text", text: formatTime() }) })
  },
}`

const generateLines = (count) =>
  Array.from({ length: count }, (_, index) => `Rule ${index}: keep the widget service running.\n`).join("")

/** At the lab's prices. */
const computeCost = ({ usage: { input, cached, written, output } }) =>
  ((input - cached - written) * 3 + cached * 0.3 + written * 3.75 + output * 15) / 1e6

/** Writes all that it does not read, and has nothing cached for a session's first request. */
function simulateCache({ body, usage }) {
  const cached = body.messages.some(({ role }) => role === "assistant") ? usage.cached : 0
  return { cached, written: usage.input - cached }
}

/** Plays the same conversation in a new session. Returns its id and what the provider charged. */
async function playSession(lab) {
  const startIndex = listPrimaryRequests(lab).length
  const listIds = async () => (await lab.queryJson("sessions")).sessions.map(({ id }) => id)
  const globCalls = [0, 1, 2].map((index) => ["glob", { pattern: `*.x${index}` }])
  const calls = [lab.createReadCall("notes.txt"), lab.createShellCall("cd . && cat build.txt"), ...globCalls]
  lab.startNewSession()
  await lab.runTurn("Look.", [...calls.map((toolCall) => ({ toolCall })), { text: "Done." }])
  const requests = listPrimaryRequests(lab).slice(startIndex)
  return { id: (await listIds())[0], cost: requests.reduce((sum, request) => sum + computeCost(request), 0) }
}

async function sumRows(lab, { id }, grouping, keyPattern) {
  const { rows } = await lab.queryJson("cost", "--session", id, "--by", grouping)
  return rows.filter(({ key }) => keyPattern.test(key)).reduce((sum, { billed }) => sum + billed, 0)
}

async function assertAblation(lab, { before, after, grouping, keyPattern }) {
  const expected = after.cost - before.cost
  const actual = (await sumRows(lab, after, grouping, keyPattern)) - (await sumRows(lab, before, grouping, keyPattern))
  assert.ok(expected > 0.005, `${keyPattern} adds only $${expected}`)
  assert.ok(Math.abs(actual / expected - 1) < 0.1, `${keyPattern} by ${grouping}: $${actual}, expected $${expected}`)
}

const CHANGES = {
  file: ["file", /project\/notes\.txt$/, "project/notes.txt", generateLines(300)],
  command: ["command", /^cat$/, "project/build.txt", generateLines(300)],
  instructions: ["source", /project\/AGENTS\.md$/, "project/AGENTS.md", generateLines(300)],
  breaker: ["source", /^clock$/, "home/.config/opencode/plugins/clock.js", CLOCK_PLUGIN],
}

/** Plays a baseline, then one more session after each change. Returns the arguments for `assertAblation`. */
async function playAblations(t, host, changeNames) {
  const lab = await startTestLab(t, { host, config: { mcp: {} }, overrideUsage: simulateCache })
  await lab.installPlugin()
  for (const file of ["notes.txt", "build.txt"]) lab.writeFile(`project/${file}`, "Empty.\n")
  const ablations = []
  let before = await playSession(lab)
  for (const [grouping, keyPattern, file, content] of changeNames.map((name) => CHANGES[name])) {
    lab.writeFile(file, content)
    const after = await playSession(lab)
    ablations.push({ before, after, grouping, keyPattern })
    before = after
  }
  return { lab, ablations }
}

test("v1: the rows of a file, a command and a cache breaker equal their ablation", async (t) => {
  const { lab, ablations } = await playAblations(t, "v1", ["file", "command", "breaker"])
  for (const ablation of ablations) await assertAblation(lab, ablation)

  for (const directory of [getLabStoreDirectory(lab), path.join(lab.home, ".local/state/context-view")])
    fs.rmSync(directory, { recursive: true })
  for (const ablation of ablations.slice(0, 2)) await assertAblation(lab, ablation)
})

test("v2: the rows of an instruction file and a cache breaker outlive captures that expire unseen", async (t) => {
  const { lab, ablations } = await playAblations(t, "v2", ["instructions", "breaker"])
  const expiredId = ablations[1].after.id
  const listCaptureFiles = () => listFilesRecursively(getLabStoreDirectory(lab)).filter((file) => file.includes("ses_"))
  for (const file of listCaptureFiles()) fs.utimesSync(path.resolve(getLabStoreDirectory(lab), file), 1, 1)
  const beforeResponse = () => waitUntil(() => !listCaptureFiles().some((file) => file.includes(expiredId)))
  lab.startNewSession()
  await lab.runTurn("Next.", [{ beforeResponse, text: "Done." }])
  for (const ablation of ablations) await assertAblation(lab, ablation)

  const { billed, rows } = await lab.queryJson("cost")
  const expected = lab.provider.requests.reduce((sum, request) => sum + computeCost(request), 0)
  assert.ok(Math.abs(billed - expected) < 1e-6, `billed $${billed}, expected $${expected}`)
  assert.ok(rows.some(({ key }) => key === "request:title"))

  const { code, stderr } = await lab.runCommand(OPENCODE_BINARIES.v2, ["session", "delete", "--standalone", expiredId])
  assert.equal(code, 0, stderr)
  const sessionIds = (await lab.queryJson("cost", "--by", "session")).rows.map(({ key }) => key)
  assert.deepEqual([sessionIds.length, sessionIds.includes(expiredId)], [3, false])
})
