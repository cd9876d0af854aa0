// Compares context-view's output with the requests and usage that the mock provider recorded.
import assert from "node:assert/strict"
import { getTotalTokens, listPrimaryRequests } from "./requests.mjs"

export const sumTokens = (items) => items.reduce((total, { tokens }) => total + tokens, 0)
export const getCategoryTokens = (usage, category) => sumTokens(usage.categories.filter(({ id }) => id === category))

/** Asserts that the `usage` report has `source` and the token total of `request`. Returns the report. */
export async function assertUsageTotal(lab, source, request = listPrimaryRequests(lab).at(-1)) {
  const usage = await lab.queryJson("usage")
  const total = getTotalTokens(request)
  assert.deepEqual(
    [usage.source, usage.used, sumTokens(usage.categories), usage.estimated],
    [source, total, total, false],
  )
  return usage
}

/** `markers` maps each marker to the only category in which `search` must find it, or to `null` for no match. */
export async function assertMarkerCategories(lab, markers, ...flags) {
  const actual = {}
  for (const marker of Object.keys(markers)) {
    const { items } = await lab.queryJson("search", marker, ...flags)
    actual[marker] = [...new Set(items.map(({ category }) => category))].join() || null
  }
  assert.deepEqual(actual, markers)
}

/** Maps each file's marker to `tool_output` if the request's `body` contains it, otherwise to `null`. */
export function getExpectedReadCategories({ body }, fileCount) {
  const markers = Array.from({ length: fileCount }, (_, index) => `PART${index}MARK`)
  return Object.fromEntries(
    markers.map((marker) => [marker, JSON.stringify(body).includes(marker) ? "tool_output" : null]),
  )
}
