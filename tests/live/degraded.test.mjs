// Compares sessions read from opencode's database with the requests that the provider received.
import assert from "node:assert/strict"
import { test } from "node:test"
import { undoTurn } from "./lab/api.mjs"
import { assertMarkerCategories, assertUsageTotal, getExpectedReadCategories } from "./lab/assertions.mjs"
import { startTestLab } from "./lab/lab.mjs"
import { listPrimaryRequests } from "./lab/requests.mjs"
import { createReadReplies, MARKER_CATEGORIES, SCENARIOS } from "./lab/scenarios.mjs"

const NO_SERVERS = { mcp: {} }

for (const host of ["v1", "v2"]) {
  test(`${host}: without the plugin, the tour has the provider's total and each marker in its category`, async (t) => {
    const lab = await startTestLab(t, { host })
    await SCENARIOS.tour.run(lab)
    const usage = await assertUsageTotal(lab, "database")
    assert.deepEqual([usage.warnings, usage.window], [[], 200_000])
    const { GLOBALRULESMARK, PROJECTRULESMARK, SKILLLISTMARK } = MARKER_CATEGORIES.prompt
    await assertMarkerCategories(lab, {
      ...MARKER_CATEGORIES.conversation,
      GLOBALRULESMARK,
      PROJECTRULESMARK,
      SKILLLISTMARK,
    })
    assert.match(
      (await lab.runContextView("usage")).stdout,
      /\[Degraded: the plugin is not installed\][\s\S]*context-view install/,
    )
  })

  test(`${host}: a compaction keeps the reads that opencode still sends`, async (t) => {
    const lab = await startTestLab(t, { host, ...SCENARIOS.compaction.options })
    lab.waitForMcpServers()
    const [firstRead, secondRead, lastRead] = createReadReplies(lab, 3)
    await lab.runTurn("Read two.", [firstRead, secondRead, { text: "Read." }])
    // This turn triggers the compaction, and is small enough for both major versions to keep it.
    lab.writeFile("project/src/part2.js", "// PART2MARK\n")
    await lab.runTurn("Read another.", [{ ...lastRead, usage: { input: 55000, cached: 0 } }])
    await assertUsageTotal(lab, "database")
    const readCategories = getExpectedReadCategories(listPrimaryRequests(lab).at(-1), 3)
    assert.ok(readCategories.PART2MARK, "opencode did not keep the last read")
    // 2.x quotes the latest messages inside its checkpoint.
    if (host === "v2") for (const marker in readCategories) readCategories[marker] &&= "compacted"
    await assertMarkerCategories(lab, { ...readCategories, PART0MARK: null, SUMMARYMARK: "compacted" })
  })

  test(`${host}: an undone turn is removed from the window, and a stale capture is not shown`, async (t) => {
    const lab = await startTestLab(t, { host, config: NO_SERVERS })
    await lab.installPlugin()
    await lab.runTurn("FIRSTMARK", [{ text: "One." }])
    await lab.runTurn("UNDONEMARK", [...createReadReplies(lab, 1), { text: "Two." }])
    const { session } = await assertUsageTotal(lab, "capture")

    await undoTurn(lab, session.id, "UNDONEMARK")
    await assertUsageTotal(lab, "capture", listPrimaryRequests(lab)[0])
    assert.equal((await lab.runContextView("uninstall", "--keep-store")).code, 0)
    await lab.runTurn("THIRDMARK", [{ text: "Three." }])
    assert.doesNotMatch(JSON.stringify(listPrimaryRequests(lab).at(-1).body), /UNDONEMARK/)
    await assertUsageTotal(lab, "database")
    await assertMarkerCategories(lab, { FIRSTMARK: "user", UNDONEMARK: null, PART0MARK: null, THIRDMARK: "user" })
  })

  test(`${host}: a fork contains the copied messages, and its cost excludes their requests`, async (t) => {
    const lab = await startTestLab(t, { host, config: NO_SERVERS })
    await lab.runTurn("FIRSTMARK", [...createReadReplies(lab, 1), { text: "One." }])
    const original = await assertUsageTotal(lab, "database")
    await lab.runTurn("FORKMARK", [{ text: "Two." }], ["--fork"])
    const fork = await assertUsageTotal(lab, "database")
    assert.notEqual(fork.session.id, original.session.id)
    await assertMarkerCategories(lab, { FIRSTMARK: "user", PART0MARK: "tool_output", FORKMARK: "user" })
    await assertMarkerCategories(lab, { FORKMARK: null }, "--session", original.session.id)

    const { input, cached, output } = listPrimaryRequests(lab).at(-1).usage
    const { cost } = await lab.queryJson("timeline")
    assert.ok(Math.abs(cost * 1e6 - ((input - cached) * 3 + cached * 0.3 + output * 15)) < 1, `cost ${cost}`)
  })
}

// 2.x does not prune.
test("v1: pruned output is absent from the capture and from the database", async (t) => {
  const lab = await startTestLab(t, { host: "v1", config: { ...NO_SERVERS, compaction: { prune: true } } })
  await lab.installPlugin()
  await lab.runTurn("Read.", [...createReadReplies(lab, 9), { text: "Read." }])
  // opencode prunes at the end of a turn, and excludes the last two turns.
  for (const prompt of ["Two.", "Three.", "Four."]) await lab.runTurn(prompt)
  const readCategories = getExpectedReadCategories(listPrimaryRequests(lab).at(-1), 9)
  assert.deepEqual([readCategories.PART0MARK, readCategories.PART8MARK], [null, "tool_output"])
  await assertUsageTotal(lab, "capture")
  await assertMarkerCategories(lab, readCategories)
  assert.equal((await lab.runContextView("uninstall")).code, 0)
  await assertUsageTotal(lab, "database")
  await assertMarkerCategories(lab, readCategories)
})
