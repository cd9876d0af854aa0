// Infers which plugin registered a tool by searching the loaded modules, because opencode does not report it.
import { PluginCode } from "./plugin-code.js"

/**
 * @import { PluginRegistry } from "./plugin-registry.js"
 * @typedef {{ key: string, name: string, description: string, isCustom: boolean }} Tool `isCustom` is false if the
 *   tool may be built in.
 */

/**
 * A plugin owns a tool if only its code contains the name and description. With one plugin, the name is sufficient.
 * @param {Tool[]} tools
 * @param {PluginRegistry} plugins
 * @param {string[]} [loadedFiles]
 * @returns {Record<string, string> | undefined} Plugin names by tool key; empty for an unknown owner.
 */
export function findToolOwners(tools, plugins, loadedFiles) {
  const code = new PluginCode(plugins, loadedFiles)
  const owners = tools.flatMap(({ key, name, description, isCustom }) => {
    const hasSinglePlugin = plugins.names.length === 1 && !code.hasToolFiles
    if (isCustom && hasSinglePlugin && code.findPlugins(name).has(plugins.names[0])) return [[key, plugins.names[0]]]
    const owner = code.findAuthor(description, name)
    return isCustom || plugins.precedingNames.has(owner) ? [[key, owner]] : []
  })
  return owners.length ? Object.fromEntries(owners) : undefined
}
