// Polling with a timeout.
import assert from "node:assert/strict"
import { setTimeout as sleep } from "node:timers/promises"

const TIMEOUT_MS = 60_000
const POLL_INTERVAL_MS = 50

/** Resolves to the first truthy result of `checkCondition`. `describeState` supplies the message on timeout. */
export async function waitUntil(checkCondition, describeState = () => checkCondition) {
  for (const deadline = Date.now() + TIMEOUT_MS; Date.now() < deadline; await sleep(POLL_INTERVAL_MS)) {
    const result = await checkCondition()
    if (result) return result
  }
  assert.fail(`timed out: ${await describeState()}`)
}
