// Searches the loaded modules of plugins, for facts whose author opencode does not report.
import fs from "node:fs"
import { createRequire } from "node:module"
import { isHostFile, isOwnFile } from "./stack.js"

/** @import { PluginRegistry } from "./plugin-registry.js" */

/** On 1.x, such a file defines tools without being a plugin. */
const TOOL_FILE_PATTERN = /[\\/]tools?[\\/][^\\/]+$/
/** Text that needs no escaping in any kind of string literal. */
const UNESCAPED_TEXT_PATTERN = /[\w ,.;:()/-]+/g
const MAX_PHRASE_LENGTH = 80
const MAX_PHRASE_COUNT = 8
/** A shorter phrase occurs in unrelated code, so it is used only if the text has no longer one. */
const MIN_FALLBACK_PHRASE_LENGTH = 24

/** In Bun, `require.cache` includes ES modules. */
const listLoadedFiles = () => Object.keys(createRequire(import.meta.url).cache).map((file) => file.replace(/\?.*/, ""))

/** Retains the source code once it is searched, so an instance must be short-lived. */
export class PluginCode {
  #plugins
  #loadedFiles
  /** @type {{ plugin: string, code: Buffer }[] | undefined} `plugin` is empty for a tool file. */
  #cachedModules

  /**
   * @param {PluginRegistry} plugins
   * @param {string[]} [loadedFiles]
   */
  constructor(plugins, loadedFiles) {
    this.#plugins = plugins
    this.#loadedFiles = loadedFiles
  }

  get #modules() {
    this.#cachedModules ??= (this.#loadedFiles ?? listLoadedFiles())
      .filter((file) => !isHostFile(file) && !isOwnFile(file))
      .map((file) => ({ file, plugin: this.#plugins.resolvePluginName([file]) }))
      .filter(({ file, plugin }) => plugin || (TOOL_FILE_PATTERN.test(file) && !file.includes("node_modules")))
      .map(({ file, plugin }) => ({ plugin, code: readSourceCode(file) }))
    return this.#cachedModules
  }

  get hasToolFiles() {
    return this.#modules.some(({ plugin }) => !plugin)
  }

  /**
   * The plugins whose code contains every one of `texts`.
   * @param {[string, ...string[]]} texts
   */
  findPlugins(...texts) {
    let modules = this.#modules
    for (const text of texts) {
      const plugins = new Set(modules.filter(({ code }) => code.includes(text)).map(({ plugin }) => plugin))
      modules = modules.filter(({ plugin }) => plugins.has(plugin))
    }
    return new Set(modules.map(({ plugin }) => plugin))
  }

  /**
   * The only plugin whose code contains every one of `texts`.
   * @param {[string, ...string[]]} texts
   * @returns {string} Empty if there is none or more than one.
   */
  findOnlyPlugin(...texts) {
    const [plugin = "", ...otherPlugins] = this.findPlugins(...texts)
    return otherPlugins.length ? "" : plugin
  }

  /**
   * The only plugin whose code contains `texts` and a phrase of `prose`, part of which may be generated at run time.
   * @param {string} prose
   * @param {[string, ...string[]]} texts
   * @returns {string} Empty if there is none or more than one.
   */
  findAuthor(prose, ...texts) {
    if (this.findPlugins(...texts).size === 0) return ""
    const phrase = listSearchPhrases(prose).find((phrase) => this.findPlugins(phrase, ...texts).size > 0)
    return phrase ? this.findOnlyPlugin(phrase, ...texts) : ""
  }
}

/**
 * Longest first.
 * @param {string} prose
 */
const listSearchPhrases = (prose) =>
  (prose.match(UNESCAPED_TEXT_PATTERN) ?? [])
    .map((phrase) => phrase.trim().slice(0, MAX_PHRASE_LENGTH))
    .sort((a, b) => b.length - a.length)
    .filter((phrase, index) => phrase.length >= (index === 0 ? 1 : MIN_FALLBACK_PHRASE_LENGTH))
    .slice(0, MAX_PHRASE_COUNT)

/** @param {string} file */
function readSourceCode(file) {
  try {
    return fs.readFileSync(file)
  } catch {
    return Buffer.alloc(0)
  }
}
