// Attributes agents, commands, MCP servers, skill directories and instruction files to the plugin whose `config` hook
// defined them.
import os from "node:os"
import path from "node:path"
import { asString, createPart } from "../capture/part.js"
import { PluginCode } from "../provenance/plugin-code.js"
import { watchProperty } from "../provenance/watch.js"
import { getStoreDirectory } from "../store/files.js"

/**
 * @import { Part } from "../capture/part.js"
 * @import { Definitions } from "../provenance/definitions.js"
 * @import { PluginRegistry } from "../provenance/plugin-registry.js"
 * @import { AccessLog, StopWatching } from "../provenance/watch.js"
 *
 * @typedef {object} DefiningConfig The keys of the config that add text to a request.
 * @property {Record<string, { name?: unknown, prompt?: unknown, description?: unknown, mode?: unknown }>} [agent]
 * @property {Record<string, { template?: unknown }>} [command]
 * @property {Record<string, unknown>} [mcp]
 * @property {{ paths?: unknown, urls?: unknown }} [skills]
 * @property {unknown} [instructions]
 *
 * @typedef {Exclude<keyof Definitions, "builtInSkills">} Field
 * @typedef {Part & { call: Field, name: string }} Definition A change to `text` is a redefinition.
 */

const CONFIG_KEYS = /** @type {const} */ (["agent", "command", "mcp", "skills", "instructions"])
const URL_PATTERN = /^https?:\/\//
const BUILT_IN_AGENTS = new Set(["build", "plan", "general", "explore", "compaction", "title", "summary"])

export class ConfigTracker {
  #directory
  /** @type {{ key: typeof CONFIG_KEYS[number], isWatched: boolean, stopWatching: StopWatching }[]} */
  #watchers = []
  /** @type {Definitions | undefined} */
  #definitions

  /** @param {string} directory Relative paths in the config are resolved against it. */
  constructor(directory) {
    this.#directory = directory
  }

  /** @param {DefiningConfig} config */
  watchConfig(config) {
    this.#definitions = undefined
    this.#watchers = CONFIG_KEYS.map((key) => {
      const convertToParts = (/** @type {unknown} */ value) => listDefinitions({ [key]: value }, this.#directory)
      // An accessor for an absent key would change the result of `key in config` for other plugins.
      const isWatched = Object.hasOwn(config, key)
      const readFinalValue = () => ({ accesses: [], finalParts: convertToParts(config[key]) })
      return { key, isWatched, stopWatching: isWatched ? watchProperty(config, key, convertToParts) : readFinalValue }
    })
  }

  /**
   * The first call stops the watchers, so it must follow every `config` hook.
   * @param {PluginRegistry} plugins
   * @returns {Definitions | undefined} Undefined if opencode did not call the `config` hook.
   */
  collectDefinitions(plugins) {
    const code = new PluginCode(plugins)
    for (const { key, isWatched, stopWatching } of this.#watchers.splice(0)) {
      const accessLog = stopWatching()
      const authors = findAuthors(accessLog, plugins)
      this.#definitions ??= {}
      for (const { call: field, name } of /** @type {Definition[]} */ (accessLog.finalParts)) {
        const author = isWatched ? (authors.get(`${field} ${name}`) ?? "") : inferAuthor(key, name, plugins, code)
        if (!author && field !== "prompts" && field !== "subagents") continue
        this.#definitions[field] = { ...this.#definitions[field], [name]: author }
      }
    }
    return this.#definitions
  }
}

/**
 * For each definition, the last plugin that changed it.
 * @param {AccessLog} accessLog
 * @param {PluginRegistry} plugins
 */
function findAuthors({ accesses, finalParts }, plugins) {
  /** @type {Map<string, string>} */
  const authors = new Map()
  for (const [index, { callerFiles = [], partsBefore }] of accesses.entries()) {
    const textsBefore = new Map(partsBefore.map(({ call, name, text }) => [`${call} ${name}`, text]))
    for (const { call, name, text } of accesses[index + 1]?.partsBefore ?? finalParts)
      if (textsBefore.get(`${call} ${name}`) !== text)
        authors.set(`${call} ${name}`, plugins.resolvePluginName(callerFiles))
  }
  return authors
}

/**
 * For a definition under a `key` that was absent before the plugins' hooks, and that therefore a plugin added.
 * @param {string} key
 * @param {string} name
 * @param {PluginRegistry} plugins
 * @param {PluginCode} code
 */
function inferAuthor(key, name, plugins, code) {
  if (plugins.names.length === 1) return plugins.names[0]
  const candidates = code.findPlugins(`.${key}`)
  const containingPlugin = path.isAbsolute(name) ? plugins.resolvePluginName([name]) : ""
  if (containingPlugin && candidates.has(containingPlugin)) return containingPlugin
  return code.findOnlyPlugin(`.${key}`, path.basename(name)) || code.findOnlyPlugin(`.${key} =`)
}

/**
 * A server's settings and URLs are not stored, because they can contain credentials.
 * @param {DefiningConfig} config
 * @param {string} directory
 * @returns {Part[]}
 */
function listDefinitions({ agent, command, mcp, skills, instructions }, directory) {
  /** @type {(field: Field, name: string, text: string | undefined) => Part[]} */
  const define = (field, name, text) => (text === undefined ? [] : [createPart("system", text, { call: field, name })])
  const paths = [skills?.paths, instructions].flat().flatMap((entry) => asString(entry) ?? [])
  // opencode downloads the skills of all URLs to one directory, which identifies their author only if there is one URL.
  const [skillUrl, ...otherSkillUrls] = [skills?.urls].flat()
  const downloadDirectory = path.join(getStoreDirectory(), "..", "skills")
  return [
    define("paths", downloadDirectory, otherSkillUrls.length ? undefined : asString(skillUrl)),
    Object.entries(agent ?? {}).flatMap(([key, settings]) => {
      const name = asString(settings?.name) ?? key
      // A changed mode adds a built-in primary agent to the subagent list.
      const isListedByMode = ["build", "plan"].includes(key) && (settings?.mode ?? "primary") !== "primary"
      const fallback = isListedByMode || !BUILT_IN_AGENTS.has(name) ? "" : undefined
      return [
        define("prompts", name, asString(settings?.prompt) || undefined),
        define("subagents", name, asString(settings?.description) ?? fallback),
      ].flat()
    }),
    Object.entries(command ?? {}).flatMap(([name, settings]) => define("commands", name, asString(settings?.template))),
    Object.keys(mcp ?? {}).flatMap((name) => define("servers", name, "")),
    paths.flatMap((entry) => (URL_PATTERN.test(entry) ? [] : define("paths", resolvePath(entry, directory), ""))),
  ].flat()
}

/**
 * @param {string} entry
 * @param {string} directory
 */
function resolvePath(entry, directory) {
  return entry.startsWith("~/") ? path.join(os.homedir(), entry.slice(2)) : path.resolve(directory, entry)
}
