// Measures the plugin's overhead on the lab's `large` scenario.
// Usage: tests/live/lab/run node benches/plugin.mjs [ROUNDS [v1|v2]]
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { startLab } from "../tests/live/lab/lab.mjs"
import { listPrimaryRequests } from "../tests/live/lab/requests.mjs"
import { SCENARIOS } from "../tests/live/lab/scenarios.mjs"
import { getLabStoreDirectory, listFilesRecursively } from "../tests/plugin/store.mjs"

const [roundCount = 5, selectedHost] = process.argv.slice(2)
/** Only this many final requests are sampled, because they are the largest. */
const SAMPLE_COUNT = 20

/** Reads every field, so that our plugin has to compare the request before and after it. */
const NEIGHBOUR_PLUGIN = `export default {
  id: "neighbour",
  async setup(ctx) {
    await ctx.session?.hook("context", ({ system, messages, tools }) => { system.push({ type: "text", text: "Hi." }) })
  },
  server: async () => ({
    "experimental.chat.system.transform": async (_, { system }) => { system.push("Hi.") },
    "experimental.chat.messages.transform": async (_, { messages }) => {},
  }),
}
`

const computeMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

/** Returns the CPU time, in clock ticks, of this process's terminated children. */
function readChildCpuTicks() {
  const fields = fs.readFileSync("/proc/self/stat", "utf8").split(") ")[1].split(" ")
  return Number(fields[13]) + Number(fields[14])
}

async function measureRun(host, prepareLab) {
  // A real tokenizer would make the provider slow, and hide the plugin's share.
  const lab = await startLab({ host, ...SCENARIOS.large.options, countTokens: (text) => text.length >> 2 })
  try {
    await prepareLab?.(lab)
    const [startTime, startTicks] = [performance.now(), readChildCpuTicks()]
    await SCENARIOS.large.run(lab)
    const times = { wall: performance.now() - startTime, cpu: readChildCpuTicks() - startTicks }
    if (!prepareLab) return times
    const storeBytes = listFilesRecursively(getLabStoreDirectory(lab)).reduce(
      (sum, file) => sum + fs.statSync(file).size,
      0,
    )
    const timingsFile = path.join(lab.home, "timings.json")
    const timings = fs.existsSync(timingsFile)
      ? JSON.parse(fs.readFileSync(timingsFile)).slice(-SAMPLE_COUNT)
      : undefined
    return { ...times, timings, storeRatio: storeBytes / Buffer.byteLength(listPrimaryRequests(lab).at(-1).raw) }
  } finally {
    lab.close()
  }
}

/** Installs the plugin with plugin-timer.js as its entry point. */
async function installWithTimer(lab) {
  await lab.installPlugin()
  const pluginDirectory = path.join(lab.home, ".config/opencode/plugin/0-context-view")
  fs.renameSync(path.join(pluginDirectory, "index.js"), path.join(pluginDirectory, "timed.js"))
  fs.copyFileSync(path.join(import.meta.dirname, "plugin-timer.js"), path.join(pluginDirectory, "index.js"))
  // Every hook, event and deferred job starts at this one call.
  const [guardPath, call] = [path.join(pluginDirectory, "store/health.js"), "callback(...args)"]
  const code = fs.readFileSync(guardPath, "utf8")
  assert.ok(code.includes(call))
  fs.writeFileSync(guardPath, code.replace(call, "globalThis.wrapWithTimer(callback)(...args)"))
}

async function installWithNeighbour(lab) {
  await installWithTimer(lab)
  lab.writeFile("home/.config/opencode/plugins/neighbour.js", NEIGHBOUR_PLUGIN)
}

for (const host of selectedHost ? [selectedHost] : ["v1", "v2"]) {
  for (const [label, prepareLab] of [
    ["alone", installWithTimer],
    ["beside a plugin", installWithNeighbour],
  ]) {
    const { timings, storeRatio } = await measureRun(host, prepareLab)
    const [blockingMs, deferredMs] = ["blockingMs", "deferredMs"].map((field) =>
      computeMedian(timings.map((timing) => timing[field])).toFixed(2),
    )
    console.log(`${host} ${label}: ${blockingMs} ms on a request's path (target 2), ${deferredMs} ms after it is sent`)
    if (prepareLab === installWithTimer)
      console.log(`${host} store: ${storeRatio.toFixed(2)}x the final request (target 1.3)`)
  }
  const pairs = []
  for (let round = 0; round < roundCount; round++) {
    // The order alternates, so that warm-up effects cancel out.
    const earlyBaseline = round % 2 ? await measureRun(host) : undefined
    pairs.push([await measureRun(host, (lab) => lab.installPlugin()), earlyBaseline ?? (await measureRun(host))])
  }
  for (const metric of pairs.length ? ["wall", "cpu"] : []) {
    const ratios = pairs.map(([plugin, baseline]) => plugin[metric] / baseline[metric])
    const [minimum, median, maximum] = [Math.min(...ratios), computeMedian(ratios), Math.max(...ratios)].map((ratio) =>
      ratio.toFixed(3),
    )
    console.log(`${host} whole run, ${metric} time: ${median}x (${minimum} to ${maximum}; target 1.05)`)
  }
}
