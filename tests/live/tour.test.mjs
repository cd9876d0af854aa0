// The `tour` scenario end to end, on both major versions and all four protocols.
import assert from "node:assert/strict"
import { test } from "node:test"
import { assertMarkerCategories, assertUsageTotal, sumTokens } from "./lab/assertions.mjs"
import { startTestLab } from "./lab/lab.mjs"
import { getTotalTokens, listPrimaryRequests } from "./lab/requests.mjs"
import { MARKER_CATEGORIES, SCENARIOS } from "./lab/scenarios.mjs"

for (const host of ["v1", "v2"]) {
  for (const api of ["anthropic", "chat", "responses", "gemini"]) {
    test(`${host}, ${api}: the tour has the provider's total, each marker in its category and no cache break caused by an item`, async (t) => {
      const lab = await startTestLab(t, { host, api })
      await lab.installPlugin()
      await SCENARIOS.tour.run(lab)

      const usage = await assertUsageTotal(lab, "capture")
      assert.deepEqual([usage.warnings, usage.window], [[], 200_000])
      await assertMarkerCategories(lab, { ...MARKER_CATEGORIES.conversation, ...MARKER_CATEGORIES.prompt })
      const { items } = await lab.queryJson("injections")
      const injectedCategories = usage.categories.slice(
        0,
        usage.categories.findIndex(({ id }) => id === "user"),
      )
      assert.ok(sumTokens(items) > 0)
      assert.equal(sumTokens(items), sumTokens(injectedCategories))

      const subagentRequest = listPrimaryRequests(lab).at(-3)
      const { requests } = await lab.queryJson("timeline")
      assert.deepEqual(
        requests.map(({ input, cache_read }) => [input, cache_read]),
        listPrimaryRequests(lab)
          .filter((request) => request !== subagentRequest)
          .map(({ usage }) => [usage.input, usage.cached]),
      )
      assert.deepEqual(
        requests.filter(({ cache_break }) => cache_break?.item),
        [],
      )

      const { sessions } = await lab.queryJson("sessions")
      const subagent = sessions.find(({ parent }) => parent === usage.session.id)
      assert.equal(subagent.used, getTotalTokens(subagentRequest))
      await assertMarkerCategories(lab, { CHILDMARK: "thinking", USERMARK: null }, "--session", subagent.id)
    })
  }
}
