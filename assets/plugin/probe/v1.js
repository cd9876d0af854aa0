// The probe on 1.x. opencode is started with a command that only this plugin defines.
import { once } from "node:events"
import net from "node:net"
import { claimPluginInput, mergeHooks } from "../hooks.js"
import { startCaptureV1 } from "../v1/capture.js"
import {
  finishProbe,
  PLACEHOLDER_API_KEY,
  parseModelReference,
  probeOptions,
  rejectRequest,
  reportPendingServers,
  reportServerIfUnavailable,
  reportUnknownAgent,
  reportUnknownModel,
} from "./protocol.js"

/** @import { Hooks, PluginInput } from "../v1/api.js" */

const PROBE_COMMAND_NAME = "context-view-probe"
const PROBE_HEADER_NAME = "x-context-view-probe"
const VERTEX_VARIABLE_PATTERN = /^(GOOGLE_VERTEX_\w+|(GOOGLE_CLOUD|GCP|GCLOUD)_PROJECT)$/
const TOKEN_REQUEST_ERROR =
  "this provider requests a token first, which a probe refuses: pass another provider with --model"

/** @param {PluginInput} input */
export async function startProbeV1(input) {
  if (!claimPluginInput(input)) return {}
  /** @type {string | undefined} */
  let probeSessionId
  let isSending = false

  // Only the HTTP body has the tools, so the request must reach `fetch`. The capture's wrapper calls this one.
  const originalFetch = globalThis.fetch
  /** @type {typeof fetch} */
  const interceptFetch = (resource, init) => {
    const headers = new Headers(init?.headers ?? (resource instanceof Request ? resource.headers : undefined))
    const isModelRequest = [...headers.values()].some((value) => value === probeSessionId)
    if (isModelRequest) return finishProbe("done")
    // Between the last hook and the model request, a provider's only traffic is authentication.
    return isSending ? Promise.reject(new Error(TOKEN_REQUEST_ERROR)) : originalFetch(resource, init)
  }
  globalThis.fetch = Object.assign(interceptFetch, originalFetch)
  const baseURL = await startStubServer()

  /** @type {string | undefined} */
  let model
  /** @type {Hooks} */
  const hooks = {
    async config(config) {
      const agent = probeOptions.agent ?? config.default_agent ?? "build"
      model = probeOptions.model ?? config.agent?.[agent]?.model ?? config.model ?? probeOptions.recent
      const command = { template: ".", agent: probeOptions.agent, model, subtask: false }
      config.command = { ...config.command, [PROBE_COMMAND_NAME]: command }
      config.provider = { ...(model ? { [parseModelReference(model).providerID]: {} } : {}), ...config.provider }
      for (const [providerID, provider] of Object.entries(config.provider)) {
        provider.options = { ...provider.options, apiKey: PLACEHOLDER_API_KEY, baseURL }
        // Vertex ignores `apiKey`: its default `fetch` and `generateAuthToken` request an access token.
        if (`${providerID} ${provider.npm}`.includes("google-vertex")) {
          Object.assign(provider.options, {
            fetch: fetchWithoutToken,
            generateAuthToken: async () => PLACEHOLDER_API_KEY,
          })
        }
      }
      config.disabled_providers = [...(config.disabled_providers ?? []), ...listSpuriousProviders(config.provider)]
      const serverNames = Object.keys(config.mcp ?? {}).filter((name) => config.mcp?.[name].enabled !== false)
      if (serverNames.length) reportPendingServers(serverNames)
    },

    async event({ event }) {
      const message = event.type === "session.error" ? String(event.properties.error?.data?.message) : ""
      if (model && message.startsWith("Model not found")) reportUnknownModel(model)
      if (probeOptions.agent && message.startsWith("Agent not found")) {
        reportUnknownAgent(probeOptions.agent, message.split("Available agents: ").slice(1))
      }
    },

    async "command.execute.before"(call) {
      probeSessionId = call.sessionID
      const { data } = await input.client.mcp.status()
      for (const [name, { status }] of Object.entries(data ?? {})) reportServerIfUnavailable(name, status)
    },

    async "chat.params"(request) {
      if (request.sessionID !== probeSessionId || request.agent === "title") rejectRequest()
    },

    // Some releases do not send the session id in a header.
    async "chat.headers"(_, { headers }) {
      headers[PROBE_HEADER_NAME] = probeSessionId
      isSending = true
    },
  }
  return mergeHooks(hooks, await startCaptureV1(input, { probe: true }))
}

/**
 * The placeholder in GOOGLE_APPLICATION_CREDENTIALS enables the Vertex providers, which then supply the default model.
 * @param {object} configuredProviders
 */
function listSpuriousProviders(configuredProviders) {
  const credentials = probeOptions.maskedVariables?.find(({ name }) => name === "GOOGLE_APPLICATION_CREDENTIALS")
  const hasVertexVariable = Object.keys(process.env).some((name) => VERTEX_VARIABLE_PATTERN.test(name))
  if (credentials?.original || hasVertexVariable) return []
  return ["google-vertex", "google-vertex-anthropic"].filter((providerID) => !(providerID in configuredProviders))
}

/** @type {(...args: Parameters<typeof fetch>) => Promise<Response>} */
const fetchWithoutToken = (...args) => globalThis.fetch(...args)

/** Intercepts the request of a provider that does not use `fetch`. Returns the base URL. */
async function startStubServer() {
  const server = net.createServer(() => finishProbe("done")).unref()
  await once(server.listen(0, "127.0.0.1"), "listening")
  return `http://127.0.0.1:${/** @type {net.AddressInfo} */ (server.address()).port}/v1`
}
