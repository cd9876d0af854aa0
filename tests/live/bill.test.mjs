import assert from "node:assert/strict"
import { test } from "node:test"
import { undoTurn } from "./lab/api.mjs"
import { startTestLab } from "./lab/lab.mjs"

/** The session's cost in every command equals the price of the requests that the provider received. */
async function assertCost(lab, expectedChargeKinds) {
  // 1.x does not record the title request's usage.
  const requests = lab.provider.requests.filter(({ kind }) => lab.host === "v2" || kind !== "title")
  const computeCost = ({ input, cached, output }) => ((input - cached) * 3 + cached * 0.3 + output * 15) / 1e6
  const expected = requests.reduce((sum, { usage }) => sum + computeCost(usage), 0).toFixed(6)
  const { cost, charges } = await lab.queryJson("timeline")
  const costs = [cost, (await lab.queryJson("sessions")).sessions[0].cost, (await lab.queryJson("cost")).billed]
  assert.deepEqual(
    costs.map((value) => value.toFixed(6)),
    [expected, expected, expected],
  )
  assert.deepEqual(
    charges.map(({ kind }) => kind),
    expectedChargeKinds,
  )
}

for (const host of ["v1", "v2"]) {
  test(`${host}: the cost includes undone steps, with and without a capture`, async (t) => {
    const lab = await startTestLab(t, { host, config: { mcp: {} } })
    const titleKinds = host === "v2" ? ["title"] : []
    await lab.installPlugin()
    await lab.runTurn("FIRSTMARK", [{ text: "One." }])
    await lab.runTurn("UNDONEMARK", [{ text: "Two." }])
    await undoTurn(lab, (await lab.queryJson("usage")).session.id, "UNDONEMARK")
    await assertCost(lab, [...titleKinds, "undone"])

    // The next prompt deletes the undone step from the database. The capture keeps it in the timeline.
    await lab.runTurn("THIRDMARK", [{ text: "Three." }])
    await assertCost(lab, titleKinds)
    assert.equal((await lab.runContextView("uninstall")).code, 0)
    // 2.x has only the sum of the title request and the deleted step.
    await assertCost(lab, [host === "v2" ? "unknown" : "undone"])
  })
}
