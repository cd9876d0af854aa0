// Compares the reported compaction point with the token count at which the real opencode compacts.
import assert from "node:assert/strict"
import path from "node:path"
import { test } from "node:test"
import { startTestLab } from "./lab/lab.mjs"

/** 1.x compares the last reported usage. 2.x adds an estimate for later tool output, here a few tokens. */
const MARGIN_TOKENS = { v1: 1, v2: 50 }
const ACCEPTS_PERCENTAGE = !process.env.LAB_V2?.startsWith("2.1.")
const CONTEXT_ONLY_LIMIT = { context: 200_000, output: 64_000 }
const INPUT_LIMIT = { context: 400_000, input: 272_000, output: 128_000 }

/** The major version, the model's limits, the global and project `compaction` settings, and the expected point. */
const CASES = [
  ["v1", CONTEXT_ONLY_LIMIT, { reserved: 50_000 }, {}, 168_000],
  ["v1", INPUT_LIMIT, {}, {}, 252_000],
  ["v1", INPUT_LIMIT, { reserved: 50_000 }, { auto: true }, 222_000],
  ["v1", INPUT_LIMIT, { reserved: 50_000 }, { reserved: 5_000 }, 267_000],
  ["v1", CONTEXT_ONLY_LIMIT, {}, { auto: false }, null],
  ["v2", { context: 60_000, output: 8_000 }, {}, {}, 44_000],
  ["v2", INPUT_LIMIT, {}, {}, 231_200],
  ["v2", CONTEXT_ONLY_LIMIT, { buffer: 77_000 }, { auto: true }, 123_000],
  ["v2", CONTEXT_ONLY_LIMIT, { buffer: 77_000 }, { buffer: "10%" }, ACCEPTS_PERCENTAGE ? 180_000 : 123_000],
  ["v2", CONTEXT_ONLY_LIMIT, { reserved: 50_000 }, {}, 150_000],
  ["v2", CONTEXT_ONLY_LIMIT, { auto: false }, {}, null],
]

for (const [host, limit, globalSettings, projectSettings, compactionPoint] of CASES) {
  test(`${host}: ${JSON.stringify({ limit, global: globalSettings, project: projectSettings })} compacts at ${compactionPoint}`, async (t) => {
    const lab = await startTestLab(t, { host, limit, config: { mcp: {}, compaction: globalSettings } })
    lab.writeFile("project/opencode.json", JSON.stringify({ compaction: projectSettings }))
    await lab.installPlugin()
    const createReplyWithTotal = (total) => ({
      toolCall: lab.createShellCall("true"),
      usage: { input: total - 10, cached: 0, output: 10 },
    })
    const threshold = compactionPoint ?? limit.context
    await lab.runTurn("Go.", [
      createReplyWithTotal(threshold - MARGIN_TOKENS[host]),
      createReplyWithTotal(threshold),
      { text: "Done." },
    ])

    const kinds = lab.provider.requests.map(({ kind }) => kind).filter((kind) => kind !== "title")
    assert.deepEqual(kinds.slice(0, 3), ["primary", "primary", compactionPoint ? "compaction" : "primary"])
    const flagsBySource = { capture: [], database: ["--cache-dir", path.join(lab.directory, "empty")] }
    for (const [source, flags] of Object.entries(flagsBySource)) {
      const usage = await lab.queryJson("usage", ...flags)
      assert.deepEqual([usage.source, usage.window, usage.compacts_at], [source, limit.context, compactionPoint])
    }
  })
}
