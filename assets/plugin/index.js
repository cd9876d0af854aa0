// The server entry point: opencode 2.x calls `setup`, and 1.x calls `server`.
import { createCommandHooks } from "./command/v1.js"
import { claimPluginInput, mergeHooks } from "./hooks.js"
import { retentionDays } from "./settings.js"
import { startCaptureV1 } from "./v1/capture.js"
import { startCaptureV2 } from "./v2/capture.js"

// `context-view probe` loads its own copy of the plugin.
const probeOptionsJson = process.env.CONTEXT_VIEW_PROBE

export default {
  id: "context-view",

  /** @param {import("./v2/api.js").PluginContext} context */
  async setup(context) {
    // 1.19 also calls `setup`, without the session API.
    if (context.session && !probeOptionsJson) return startCaptureV2(context, { retentionDays })
  },

  /** @param {import("./v1/api.js").PluginInput} input */
  async server(input) {
    // Delegating puts the probe's hooks first in the plugin order.
    if (probeOptionsJson) return (await import(JSON.parse(probeOptionsJson).entry)).default.server(input)
    if (!claimPluginInput(input)) return {}
    return mergeHooks(await startCaptureV1(input, { retentionDays }), createCommandHooks(input))
  },
}
