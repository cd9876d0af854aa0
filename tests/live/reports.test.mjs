// Edge cases of usage reports and model limits, from the provider's response to the printed header.
import assert from "node:assert/strict"
import { test } from "node:test"
import { assertUsageTotal, getCategoryTokens, sumTokens } from "./lab/assertions.mjs"
import { getTokenCounter, startTestLab } from "./lab/lab.mjs"
import { listPrimaryRequests } from "./lab/requests.mjs"

/** Runs a turn with one request per entry of `usages`. */
async function runWithUsages(t, options, ...usages) {
  const lab = await startTestLab(t, { config: { mcp: {} }, ...options })
  await lab.installPlugin()
  const replies = usages.map((usage) => ({ toolCall: lab.createShellCall("true"), usage }))
  await lab.runTurn("Go.", replies.with(-1, { text: "Done.", usage: usages.at(-1) }))
  const { requests } = await lab.queryJson("timeline")
  return {
    lab,
    firstUsage: [requests[0].input, requests[0].cache_read],
    stdout: (await lab.runContextView("usage")).stdout,
  }
}

for (const host of ["v1", "v2"]) {
  test(`${host}: OpenAI's cached tokens count once, in the window that the config sets`, async (t) => {
    const options = { host, api: "chat", limit: { context: 128_000, output: 8_000 } }
    const { firstUsage, stdout } = await runWithUsages(
      t,
      options,
      { input: 12_112, cached: 12_032 },
      { input: 95_090, output: 10 },
    )
    assert.deepEqual(firstUsage, [12_112, 12_032])
    assert.match(stdout, /95\.1k \/ 128k \(74%\)/)
  })

  test(`${host}: Anthropic's cache reads and writes are input, and the window is not the input limit`, async (t) => {
    const options = { host, limit: { context: 400_000, input: 272_000, output: 128_000 } }
    const cached = { input: 44_000, cached: 43_000, written: 997 }
    const { firstUsage, stdout } = await runWithUsages(t, options, cached, { input: 125_990, output: 10 })
    assert.deepEqual(firstUsage, [44_000, 43_000])
    assert.match(stdout, /126k \/ 400k \(32%\)/)
  })
}

test("v1: a model with no limit that reports nothing gets an estimate and no percentage", async (t) => {
  const options = { host: "v1", api: "chat", limit: { context: 0, output: 0 } }
  const { lab, stdout } = await runWithUsages(t, options, { input: 0, cached: 0, output: 0 })
  const { used, estimated, window, compacts_at } = await lab.queryJson("usage")
  assert.deepEqual([used > 5000, estimated, window, compacts_at], [true, true, null, null])
  assert.match(stdout, /window unknown/)
  assert.doesNotMatch(stdout, /%/)
})

test("v2: a server of 200 tools is charged for the tools that the catalogue lists", async (t) => {
  const lab = await startTestLab(t, { host: "v2", mcpToolCount: 200 })
  await lab.installPlugin()
  lab.waitForMcpServers()
  await lab.runTurn("Go.")
  const system = listPrimaryRequests(lab)[0]
    .body.system.map(({ text }) => text)
    .join("\n")
  const listedToolCount = system.match(/tools\.tracker\.lookup_\d+/g).length
  assert.ok(listedToolCount > 0 && listedToolCount < 200, `${listedToolCount} shown`)

  const { items } = await lab.queryJson("injections")
  const trackerItems = items.filter(({ source }) => source.kind === "mcp" && source.name === "tracker")
  assert.equal(trackerItems.filter(({ name }) => name.includes("lookup_")).length, listedToolCount)
  assert.equal(sumTokens(trackerItems), getCategoryTokens(await assertUsageTotal(lab, "capture"), "mcp_tools"))
  const sentTokens = getTokenCounter()(system.match(/^- tracker \(.*<\/mcp_instructions>/ms)[0])
  assert.ok(Math.abs(sumTokens(trackerItems) / sentTokens - 1) < 0.03, `${sumTokens(trackerItems)} for ${sentTokens}`)
})
