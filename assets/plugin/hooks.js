// Hook registration for opencode 1.x.

/** @import { Hooks, PluginInput } from "./v1/api.js" */

const STARTED_KEY = Symbol.for("context-view.started")

/**
 * Returns true only on the first call for `input`, which all plugins of a project share. 1.x can load this plugin
 * twice, for example as a directory and as an npm package.
 * @param {PluginInput} input
 */
export const claimPluginInput = (input) =>
  !(STARTED_KEY in input) && Reflect.defineProperty(input, STARTED_KEY, { value: true })

/**
 * Hooks with the same name run sequentially, in argument order.
 * @param {...Hooks} hookSets
 * @returns {Hooks}
 */
export function mergeHooks(...hookSets) {
  /** @type {Record<string, (...args: unknown[]) => unknown>} */
  const merged = {}
  for (const [name, hook] of hookSets.flatMap(Object.entries)) {
    const previousHook = merged[name]
    merged[name] = !previousHook
      ? hook
      : async (...args) => {
          await previousHook(...args)
          await hook(...args)
        }
  }
  return merged
}
