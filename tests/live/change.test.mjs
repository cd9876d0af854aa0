// Compares reported cache breaks and compactions with the requests that the provider received.
import assert from "node:assert/strict"
import { test } from "node:test"
import {
  assertMarkerCategories,
  assertUsageTotal,
  getCategoryTokens,
  getExpectedReadCategories,
} from "./lab/assertions.mjs"
import { startTestLab } from "./lab/lab.mjs"
import { listPrimaryRequests } from "./lab/requests.mjs"
import { generateSourceCode, SCENARIOS } from "./lab/scenarios.mjs"

async function captureScenario(t, host, scenario) {
  const lab = await startTestLab(t, { host, ...scenario.options })
  await lab.installPlugin()
  await scenario.run(lab)
  return lab
}

for (const host of ["v1", "v2"]) {
  test(`${host}: the only cache break is attributed to the clock plugin, with its lost token count`, async (t) => {
    const lab = await captureScenario(t, host, SCENARIOS["cache-break"])
    const [before, after] = listPrimaryRequests(lab).slice(-2)
    const { requests } = await lab.queryJson("timeline")
    const breaks = requests.filter(({ cache_break }) => cache_break)
    assert.deepEqual(
      breaks.map(({ n: requestNumber, cache_break: { cause, item, lost_tokens } }) => [
        requestNumber,
        cause,
        item.source,
        lost_tokens,
      ]),
      [[4, "changed", { kind: "plugin", name: "clock", via: null }, before.usage.input - after.usage.cached]],
    )
    const { changed, removed } = await lab.queryJson("diff")
    assert.deepEqual([changed.map(({ source }) => source.name), removed], [["clock"], []])
  })

  test(`${host}: a compaction lists the reads that it dropped, and the prompt keeps its size`, async (t) => {
    const lab = await captureScenario(t, host, SCENARIOS.compaction)
    const sentRequests = lab.provider.requests.filter(({ kind }) => kind !== "title")
    const { requests, cost } = await lab.queryJson("timeline")
    assert.deepEqual(
      requests.map(({ kind, input }) => [kind, input]),
      sentRequests.map(({ kind, usage }) => [kind, usage.input]),
    )
    const computeCost = ({ input, cached, output }) => ((input - cached) * 3 + cached * 0.3 + output * 15) / 1e6
    // 1.x does not record the title request's usage.
    const billedRequests = host === "v1" ? sentRequests : lab.provider.requests
    assert.ok(
      Math.abs(billedRequests.reduce((remainder, { usage }) => remainder - computeCost(usage), cost)) < 1e-6,
      `cost ${cost}`,
    )

    const { n: requestNumber } = requests.find(({ kind }) => kind === "compaction")
    assert.equal(requests[requestNumber].cache_break.cause, "compaction")
    const [before, after] = [
      getExpectedReadCategories(sentRequests[requestNumber - 2], 5),
      getExpectedReadCategories(sentRequests[requestNumber], 5),
    ]
    const droppedMarkers = Object.keys(before).filter((marker) => before[marker] && !after[marker])
    assert.ok(droppedMarkers.length >= 3)
    const { removed } = await lab.queryJson("diff", String(requestNumber - 1), String(requestNumber + 1))
    const ids = removed.filter(({ category }) => category === "tool_output").map(({ id }) => id)
    for (const marker of droppedMarkers) {
      const { items } = await lab.queryJson("search", marker, "--request", String(requestNumber - 1))
      assert.ok(ids.includes(items[0].id), marker)
      assert.match(
        (await lab.runContextView("show", items[0].id, "--request", String(requestNumber - 1))).stdout,
        new RegExp(marker),
      )
    }

    const usage = await assertUsageTotal(lab, "capture")
    await assertMarkerCategories(lab, {
      SUMMARYMARK: "compacted",
      ...Object.fromEntries(droppedMarkers.map((marker) => [marker, null])),
    })
    const firstUsage = await lab.queryJson("usage", "--request", "1")
    for (const category of ["builtin_tools", "instructions"])
      assert.equal(getCategoryTokens(usage, category), getCategoryTokens(firstUsage, category), category)

    const compactedUsage = await lab.queryJson("usage", "--request", String(requestNumber))
    assert.ok(
      compactedUsage.estimated && compactedUsage.used < sentRequests[requestNumber - 2].usage.input / 2,
      `${compactedUsage.used} tokens remain`,
    )
  })

  test(`${host}: the estimated size after a compaction is within 5% of the next request's input`, async (t) => {
    const lab = await startTestLab(t, { host, limit: { context: 80000, output: 16000 }, config: { mcp: {} } })
    await lab.installPlugin()
    const createReadReply = (seed) => {
      lab.writeFile(`project/part${seed}.js`, generateSourceCode(seed))
      return { toolCall: lab.createReadCall(`part${seed}.js`) }
    }
    await lab.runTurn("Read two.", [createReadReply(0), createReadReply(1), { text: "Read." }])
    await lab.runTurn("Read more.", [...[2, 3, 4, 5, 6, 7].map(createReadReply), { text: "Read." }])
    const { requests } = await lab.queryJson("timeline")
    const { n: requestNumber, used } = requests.find(({ kind }) => kind === "compaction")
    assert.ok(
      Math.abs(used - requests[requestNumber].input) < used / 20,
      `${used} for ${requests[requestNumber].input}`,
    )
  })
}
