// Attributes agents, skills, MCP servers and instruction entries to plugins. 2.x gives each plugin its own editor
// objects, so the calls cannot be observed, and the plugins' code is searched instead.
import { asString } from "../capture/part.js"
import { PluginCode } from "../provenance/plugin-code.js"
import { catchErrors } from "../store/health.js"

/**
 * @import { Part } from "../capture/part.js"
 * @import { Definitions } from "../provenance/definitions.js"
 * @import { PluginRegistry } from "../provenance/plugin-registry.js"
 * @import { Agent, PluginContext, Skill } from "./api.js"
 */

const ENTRY_KEY_PATTERN = /^(?:<context key=|The context under )"([^"\n]+)"/gm
const BUILT_IN_SKILL_DIRECTORY = "/builtin/"

export class DefinitionResolver {
  /** @type {Map<string, Pick<Agent, "system" | "description" | "mode">> | undefined} */
  #builtInAgents
  /** @type {Set<string>} */
  #precedingServers = new Set()
  /** @type {Map<string, string>} Search results by `FIELD NAME`. A search reads all code of all plugins. */
  #authors = new Map()

  /**
   * opencode applies the transforms of its built-in agents before this plugin's, and those of the config after it.
   * @param {PluginContext} context
   */
  async trackBuiltIns({ agent, mcp }) {
    await agent?.transform?.(
      catchErrors((/** @type {{ list(): Agent[] }} */ editor) => {
        const agents = editor.list()
        this.#builtInAgents = new Map(
          agents.map(({ id, system, description, mode }) => [id, { system, description, mode }]),
        )
        this.#authors.clear()
      }),
    )
    await mcp?.transform?.(
      catchErrors((/** @type {{ list(): [string, unknown][] }} */ editor) => {
        this.#precedingServers = new Set(Array.from(editor.list(), ([name]) => name))
      }),
    )
  }

  /**
   * @param {{ agents: Agent[], skills: Skill[], servers: string[], parts: Part[] }} resolved
   * @param {PluginRegistry} plugins
   * @returns {Definitions | undefined} Undefined if opencode did not list its agents.
   */
  resolveDefinitions({ agents, skills, servers, parts }, plugins) {
    if (!this.#builtInAgents || agents.length === 0) return undefined
    const code = new PluginCode(plugins)
    /** @type {Definitions} */
    const definitions = {}
    /** @type {(field: Exclude<keyof Definitions, "builtInSkills">, name: string, search: () => string) => void} */
    const define = (field, name, search) => {
      const author = this.#authors.get(`${field} ${name}`) ?? (plugins.names.length ? search() : "")
      this.#authors.set(`${field} ${name}`, author)
      if (author || field === "prompts" || field === "subagents")
        definitions[field] = { ...definitions[field], [name]: author }
    }
    for (const { id, system, description = "", mode } of agents) {
      const builtIn = this.#builtInAgents.get(id)
      const findAuthor = (prose = "") => code.findAuthor(prose, "agent.transform", id)
      if (system && system !== builtIn?.system)
        define("prompts", id, () => findAuthor(system) || (builtIn ? "" : findAuthor(description)))
      if (!builtIn || description !== (builtIn.description ?? "") || (builtIn.mode === "primary" && mode !== "primary"))
        define("subagents", id, () => findAuthor(description || system))
    }
    const isBuiltIn = (/** @type {Skill} */ skill) => asString(skill.path)?.startsWith(BUILT_IN_SKILL_DIRECTORY)
    for (const { name, description = "", path = "" } of skills.filter((skill) => !isBuiltIn(skill)))
      define("skills", name, () => {
        const plugin = /[\\/]\.opencode[\\/]skills?[\\/]/.test(path) ? "" : plugins.resolvePluginName([path])
        const isInsidePlugin = plugin && code.findPlugins("skill.transform").has(plugin)
        return isInsidePlugin ? plugin : code.findAuthor(description, "skill.transform", name)
      })
    for (const name of servers.filter((name) => !this.#precedingServers.has(name)))
      define("servers", name, () => code.findOnlyPlugin("mcp.transform", name))
    // The rest of a key can be generated at run time.
    for (const key of listEntryKeys(parts))
      define("entries", key, () => code.findOnlyPlugin("entry.put", /\w+/.exec(key)?.[0] ?? key))
    return { ...definitions, builtInSkills: skills.filter(isBuiltIn).map(({ name }) => name) }
  }
}

/** @param {Part[]} parts */
const listEntryKeys = (parts) =>
  parts
    .filter(({ kind }) => kind === "system" || kind === "notice")
    .flatMap(({ text }) => Array.from(text.matchAll(ENTRY_KEY_PATTERN), ([, key]) => key))
