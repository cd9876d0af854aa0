// The entry point for `context-view probe`. Without this plugin, the probe's prompt fails before any request is sent.
import { unmaskChildEnvironments } from "./environment.js"
import { startProbeV1 } from "./v1.js"
import { startProbeV2 } from "./v2.js"

unmaskChildEnvironments()

export default {
  id: "context-view-probe",
  /** @param {import("../v2/api.js").PluginContext} context */
  setup: async (context) => context.session && startProbeV2(context),
  server: startProbeV1,
}
