// Queries on the requests that the mock provider received.
import assert from "node:assert/strict"

export const listPrimaryRequests = (lab) => lab.provider.requests.filter(({ kind }) => kind === "primary")

/** Returns the context size that opencode displays after a request. */
export const getTotalTokens = ({ usage }) => usage.input + usage.output

/** Asserts that both labs sent identical headers and bodies, ignoring directories, ports, ids and trace headers. */
export function assertSameRequests(lab, baselineLab) {
  const serializeRequests = ({ directory, provider }) =>
    provider.requests
      .toSorted((a, b) => (a.kind === "title") - (b.kind === "title"))
      .map(({ headers, raw }) =>
        `${JSON.stringify({ ...headers, host: "", b3: "", traceparent: "" })}\n${raw}`
          .replaceAll(directory, "DIR")
          .replace(/\b(ses|msg)_[0-9a-f]{12}\w{14}/g, "$1"),
      )
  const [actual, expected] = [serializeRequests(lab), serializeRequests(baselineLab)]
  assert.ok(expected.length > 0, "the provider received no request")
  assert.equal(actual.length, expected.length)
  for (const [requestIndex, text] of actual.entries()) {
    if (text === expected[requestIndex]) continue
    const offset = text.split("").findIndex((character, index) => character !== expected[requestIndex][index])
    const getExcerpt = (request) => request.slice(Math.max(0, offset - 100), offset + 200)
    assert.fail(`request ${requestIndex + 1} differs:\n${getExcerpt(text)}\n${getExcerpt(expected[requestIndex])}`)
  }
}
