// Queries opencode 2.x for a request's settings: version, model, MCP servers and tool owners.
import { extractModelMetadata } from "../capture/metadata.js"
import { callWithTimeout } from "../capture/timeout.js"
import { PluginRegistry } from "../provenance/plugin-registry.js"
import { findToolOwners } from "../provenance/tool-owners.js"
import { catchErrors } from "../store/health.js"
import { findCommandCall } from "./command-files.js"
import { DefinitionResolver } from "./definition-resolver.js"
import { readEnvironmentConfig } from "./environment.js"

/**
 * @import { Part } from "../capture/part.js"
 * @import { Model, ModelReference, ModelRequest, PluginContext, Agent, Skill, ToolInfo } from "./api.js"
 */

export class HostClient {
  #context
  /** @type {Map<string, Promise<Model>>} By `PROVIDER/ID`. */
  #models = new Map()
  /** @type {Promise<PluginRegistry> | undefined} */
  #plugins
  /** @type {Promise<Record<string, string> | undefined> | undefined} */
  #toolOwners
  /** @type {ReturnType<typeof readEnvironmentConfig> | undefined} */
  #environmentConfig
  /** @type {Set<string>} The tools that were registered before this plugin's transform ran. */
  #precedingToolIds = new Set()
  #definitionResolver = new DefinitionResolver()
  /** @type {Promise<[Agent[], Skill[]]> | undefined} */
  #agentsAndSkills

  /** @param {PluginContext} context */
  constructor(context) {
    this.#context = context
  }

  trackBuiltInDefinitions() {
    return this.#definitionResolver.trackBuiltIns(this.#context)
  }

  trackPrecedingTools() {
    const updateToolIds = catchErrors((/** @type {{ list(): ToolInfo[] }} */ editor) => {
      this.#precedingToolIds = new Set(editor.list().map((tool) => tool.id))
      this.#toolOwners = undefined
    })
    return this.#context.tool.transform(updateToolIds)
  }

  /** Listing models and plugins takes milliseconds, so the results are cached until the next prompt. */
  invalidateCache() {
    this.#models.clear()
    this.#plugins = undefined
    this.#environmentConfig = undefined
    this.#agentsAndSkills = undefined
  }

  /** @param {ModelRequest} request */
  async fetchRequestSettings({ agent, model: reference }) {
    const model = await this.#getModel(reference)
    const basePrice = model.cost?.find((price) => !price.tier)
    const servers = (await fetchList(() => this.#context.mcp.list())).map((server) => String(server.name))
    this.#toolOwners ??= this.#fetchToolOwners(servers)
    this.#environmentConfig ??= readEnvironmentConfig(this.#context.location.directory)
    const setup = {
      host: { line: 2, version: this.#context.app?.version },
      agent,
      model: extractModelMetadata(model, basePrice),
      ...this.#environmentConfig,
      servers,
      toolOwners: await this.#toolOwners,
    }
    const variantSettings = model.variants?.find(({ id }) => id === reference.variant)?.settings
    return { setup, inputModalities: model.capabilities?.input, optionLayers: [model.settings, variantSettings] }
  }

  /**
   * @param {string[]} servers
   * @param {Part[]} parts The request's parts.
   */
  async fetchDefinitions(servers, parts) {
    const { agent, skill } = this.#context
    this.#agentsAndSkills ??= Promise.all([fetchList(() => agent.list()), fetchList(() => skill.list())])
    const [agents, skills] = await this.#agentsAndSkills
    return this.#definitionResolver.resolveDefinitions({ agents, skills, servers, parts }, await this.getPlugins())
  }

  /** @param {string} prompt */
  async findCommandCall(prompt) {
    const names = (await fetchList(() => this.#context.command.list())).map(({ name }) => name)
    return findCommandCall(prompt, names, this.#context.location.directory)
  }

  getPlugins() {
    this.#plugins ??= fetchList(() => this.#context.plugin.list()).then(
      (plugins) => new PluginRegistry(plugins.flatMap(({ source }) => source?.path ?? source?.target ?? [])),
    )
    return this.#plugins
  }

  /** @param {ModelReference} reference */
  #getModel(reference) {
    const key = `${reference.providerID}/${reference.id}`
    const model = this.#models.get(key) ?? this.#fetchModel(reference)
    this.#models.set(key, model)
    return model
  }

  /**
   * @param {ModelReference} reference
   * @returns {Promise<Model>}
   */
  async #fetchModel(reference) {
    const models = await fetchList(() => this.#context.model.list())
    return models.find(({ providerID, id }) => providerID === reference.providerID && id === reference.id) ?? reference
  }

  /** @param {string[]} servers */
  async #fetchToolOwners(servers) {
    const plugins = await this.getPlugins()
    if (plugins.names.length === 0) return undefined
    /** @type {Set<string | undefined>} */
    const mcpNamespaces = new Set(servers.flatMap((name) => [name, name.replace(/[^\w-]/g, "_")]))
    const tools = (await fetchList(() => this.#context.tool.list()))
      .filter(({ options }) => !mcpNamespaces.has(options?.namespace))
      .map(({ id, name, description = "", options: { codemode, namespace } = {} }) => ({
        key: codemode === false || !namespace ? id : `${namespace}.${name}`,
        name,
        description,
        isCustom: !this.#precedingToolIds.has(id),
      }))
      .filter(({ isCustom }) => isCustom || plugins.precedingNames.size > 0)
    return findToolOwners(tools, plugins)
  }
}

/**
 * @template T
 * @param {() => Promise<T[] | { data: T[] }>} callApi
 * @returns {Promise<T[]>} Empty after an error or a timeout.
 */
async function fetchList(callApi) {
  const response = await callWithTimeout(callApi)
  return Array.isArray(response) ? response : (response?.data ?? [])
}
