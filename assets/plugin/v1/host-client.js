// Queries opencode 1.x for a request's settings: version, model, MCP servers and tool owners.
import { extractCompactionSettings, extractModelMetadata } from "../capture/metadata.js"
import { asString } from "../capture/part.js"
import { callWithTimeout } from "../capture/timeout.js"
import { PluginRegistry } from "../provenance/plugin-registry.js"
import { findToolOwners } from "../provenance/tool-owners.js"

/**
 * @import { Part } from "../capture/part.js"
 * @import { ChatParams, Client, Config } from "./api.js"
 */

/** opencode lists built-in tools first, ending with these. Only the first is always present. */
const LAST_BUILT_IN_TOOLS = ["apply_patch", "execute", "lsp", "plan_exit"]
/** Exceeds the number of messages between any two replies. */
const MESSAGE_FETCH_LIMIT = 32

export class HostClient {
  /** @type {Config} Later plugins mutate it. */
  config = {}
  #client
  /** @type {PluginRegistry | undefined} */
  #plugins
  /** @type {{ tools?: Part[], servers?: string[], toolOwners?: Record<string, string> }} Cached per `tools` array. */
  #toolSources = {}

  /** @param {Client} client */
  constructor(client) {
    this.#client = client
    const health = callWithTimeout(() => client._client.get({ url: "/global/health" }))
    this.version = health.then((response) => asString(response?.data?.version))
  }

  get plugins() {
    this.#plugins ??= new PluginRegistry(this.config.plugin?.map((it) => (Array.isArray(it) ? it[0] : it)) ?? [])
    return this.#plugins
  }

  /**
   * @param {ChatParams} params
   * @param {Part[]} [tools] Compared by reference to detect a change.
   */
  async fetchRequestSettings({ agent, model }, tools = []) {
    if (tools.length && tools !== this.#toolSources.tools)
      this.#toolSources = { tools, ...(await this.#fetchToolSources(tools)) }
    const supportedInputs = model.capabilities?.input
    const setup = {
      host: { line: 1, version: await this.version },
      agent,
      model: extractModelMetadata(model, model.cost),
      compaction: { ...extractCompactionSettings(this.config.compaction), outputCap: readOutputCap() },
      servers: this.#toolSources.servers,
      toolOwners: this.#toolSources.toolOwners,
    }
    const inputModalities = supportedInputs && Object.keys(supportedInputs).filter((name) => supportedInputs[name])
    return { setup, inputModalities }
  }

  /**
   * Needed because a compaction's hooks receive only the messages to be summarised.
   * @param {string} sessionId
   * @param {string} messageId
   */
  async fetchMessagesBefore(sessionId, messageId) {
    const options = { path: { id: sessionId }, query: { limit: MESSAGE_FETCH_LIMIT } }
    const messages = (await callWithTimeout(() => this.#client.session.messages(options)))?.data ?? []
    const index = messages.findIndex(({ info }) => info.id === messageId)
    return messages.slice(0, Math.max(0, index))
  }

  /** @param {Part[]} tools */
  async #fetchToolSources(tools) {
    const [mcpResponse, toolResponse] = await Promise.all([
      callWithTimeout(() => this.#client.mcp.status()),
      callWithTimeout(() => this.#client.tool.ids()),
    ])
    const toolIds = toolResponse?.data ?? []
    const index = toolIds.indexOf(LAST_BUILT_IN_TOOLS[0])
    const customIds = index < 0 ? [] : toolIds.slice(index).filter((id) => !LAST_BUILT_IN_TOOLS.includes(id))
    const customTools = tools
      .filter(({ name = "" }) => customIds.includes(name))
      .map(({ name = "", text }) => ({ key: name, name, description: text.replace(/\n.*$/, ""), isCustom: true }))
    return {
      servers: Object.keys({ ...this.config.mcp, ...mcpResponse?.data }),
      toolOwners: findToolOwners(customTools, this.plugins),
    }
  }
}

/** The variable that replaces the cap on output tokens. opencode does not expose its parsed value. */
function readOutputCap() {
  const cap = Number(process.env.OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX)
  return Number.isInteger(cap) && cap > 0 ? Math.min(cap, 2 ** 32 - 1) : undefined
}
