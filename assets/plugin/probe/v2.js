// The probe on 2.x. opencode starts with a nonexistent model, and only this plugin switches it to a real one.
import { setTimeout as sleep } from "node:timers/promises"
import { startCaptureV2 } from "../v2/capture.js"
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

/** @import { Agent, McpServer, ModelReference, PluginContext } from "../v2/api.js" */

const POLL_INTERVAL_MS = 20
/** A server's tools are registered shortly after it connects, but it may have none. */
const MAX_TOOL_POLL_COUNT = 50

/** @param {PluginContext} context */
export async function startProbeV2(context) {
  // opencode has already read the probe's config directory. The capture and MCP servers need the user's.
  if (probeOptions.configDirectory) process.env.OPENCODE_CONFIG_DIR = probeOptions.configDirectory
  else delete process.env.OPENCODE_CONFIG_DIR

  /** @type {string | undefined} */
  let probeSessionId
  await context.session.hook("prompt", async ({ sessionID }) => {
    if ((await context.session.get({ sessionID })).model?.providerID !== "context-view-probe" || probeSessionId) return
    probeSessionId = sessionID
    const agent = await selectAgent(context)
    await context.session.switchAgent({ sessionID, agent: agent.id })
    await context.session.switchModel({ sessionID, model: await selectModel(context, agent) })
    await waitForMcpServers(context)
  })
  await context.session.hook("model.request", (request) => {
    if (request.sessionID !== probeSessionId || request.kind !== "primary") rejectRequest()
  })
  const dispose = await startCaptureV2(context, { probe: true })
  await context.session.hook("model.request", () => finishProbe("done"))
  return dispose
}

/** @param {PluginContext} context */
async function selectAgent(context) {
  // opencode lists the default agent first.
  const agents = (await context.agent.list()).data.filter((agent) => !agent.hidden)
  const selected = agents.find(({ id, mode }) => (probeOptions.agent ? id === probeOptions.agent : mode !== "subagent"))
  const agentIds = agents.map(({ id }) => id)
  return selected ?? reportUnknownAgent(probeOptions.agent ?? "", agentIds)
}

/**
 * Credentials are in the user's database, which the probe does not open, so the provider is enabled here. Transforms
 * registered at this point run after those of the config.
 * @type {(context: PluginContext, agent: Agent) => Promise<ModelReference>}
 */
async function selectModel(context, agent) {
  /** @type {ModelReference | undefined} */
  let configuredModel
  await context.model.transform((models) => {
    const model = models.default.get()
    configuredModel = model && { providerID: model.providerID, id: model.modelID }
  })
  const fallbackModel = (await context.model.default()).data
  const { providerID, id } =
    (probeOptions.model ? parseModelReference(probeOptions.model) : undefined) ??
    agent.model ??
    configuredModel ??
    (probeOptions.recent ? parseModelReference(probeOptions.recent) : undefined) ??
    fallbackModel ??
    (await finishProbe("error", "opencode has no default model: name one with --model"))

  await context.provider.transform((providers) => {
    if (!providers.get(providerID)) return
    providers.update(providerID, (provider) => {
      const { apiKey: _userKey, ...settings } = provider.settings ?? {}
      // Vertex rejects an API key for Claude, and accepts an access token for every model.
      const isVertex = `${providerID} ${provider.package}`.includes("google-vertex")
      const placeholders = isVertex
        ? { accessToken: PLACEHOLDER_API_KEY, project: PLACEHOLDER_API_KEY }
        : { apiKey: PLACEHOLDER_API_KEY }
      Object.assign(provider, { activation: "enabled", settings: { ...settings, ...placeholders } })
    })
  })
  await context.model.transform((models) => {
    if (models.get(providerID, id)) models.update(providerID, id, (model) => (model.enabled = true))
  })
  const isListed = (await context.model.list()).data.some((model) => model.providerID === providerID && model.id === id)
  return isListed ? { providerID, id } : reportUnknownModel(`${providerID}/${id}`)
}

/** opencode does not wait for MCP servers before a request. @param {PluginContext} context */
async function waitForMcpServers(context) {
  /** @type {McpServer[]} */
  let servers = []
  /** @param {string} expectedStatus */
  const getServerNames = (expectedStatus) =>
    servers.filter(({ status }) => status.status === expectedStatus).map(({ name }) => name)
  for (let reportedNames = ""; ; await sleep(POLL_INTERVAL_MS)) {
    servers = (await context.mcp.list()).data
    const pendingNames = getServerNames("pending")
    if (!pendingNames.length) break
    if (reportedNames !== String(pendingNames)) reportPendingServers(pendingNames)
    reportedNames = String(pendingNames)
  }
  for (const { name, status } of servers) reportServerIfUnavailable(name, status.status)

  const expectedNamespaces = new Set(getServerNames("connected").map((name) => name.replace(/[^\w-]/g, "_")))
  for (let pollCount = 0; pollCount < MAX_TOOL_POLL_COUNT; pollCount++, await sleep(POLL_INTERVAL_MS)) {
    const namespaces = new Set((await context.tool.list()).map((tool) => tool.options?.namespace))
    if (expectedNamespaces.isSubsetOf(namespaces)) break
  }
}
