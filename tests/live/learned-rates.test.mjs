// A probe's estimate, for a provider that does not count as its model's family does.
import assert from "node:assert/strict"
import { test } from "node:test"
import { getTokenCounter, startTestLab } from "./lab/lab.mjs"

test("a probe uses the rates of an earlier session, and check does not", async (t) => {
  const countTokens = (text) => Math.round(1.4 * getTokenCounter()(text))
  const lab = await startTestLab(t, { host: "v1", countTokens })
  const queryProbe = (...args) => lab.queryJson(...args, "--session", "probe")
  const checkProbe = async (...args) => (await queryProbe("check", "--injections", "1", ...args)).budgets
  const runFirstRequest = async () => {
    lab.startNewSession()
    await lab.runTurn("x")
    return lab.provider.requests.findLast(({ kind }) => kind === "primary").usage.input
  }
  await lab.installPlugin()
  await lab.queryJson("probe")
  const budgetsWithoutSession = await checkProbe()
  await runFirstRequest()
  assert.deepEqual(await checkProbe(), budgetsWithoutSession)

  // The probed prompt is now about a quarter larger than that of the session.
  lab.writeFile("project/AGENTS.md", "Run the tests before each commit, and report every failure.\n".repeat(150))
  const baseline = await lab.queryJson("probe")
  const { used, categories } = await queryProbe("usage")
  for (const flags of [[], ["--with-content"]]) {
    await lab.runContextView("export", "--session", "probe", ...flags, "../probe.json")
    assert.deepEqual((await lab.queryJson("usage", "--from", "../probe.json")).categories, categories)
  }
  lab.writeFile("home/base.json", JSON.stringify(baseline))
  const [{ tokens }] = await checkProbe("--baseline", "../home/base.json")
  assert.equal(
    tokens,
    baseline.items.reduce((sum, item) => sum + item.tokens, 0),
  )

  const reported = await runFirstRequest()
  t.diagnostic(`probed ${used}, reported ${reported}`)
  assert.ok(Math.abs(used / reported - 1) < 0.03, `probed ${used}, reported ${reported}`)
})
