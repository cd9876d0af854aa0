// The binary masks opencode's credential variables. Child processes, such as MCP servers, get the original values.
import { probeOptions } from "./protocol.js"

/** @typedef {{ cmd?: string[], env?: Record<string, string | undefined> }} SpawnOptions */
/** @typedef {(command: SpawnOptions | string[], options?: SpawnOptions) => unknown} Spawn */

const maskedVariables = probeOptions.maskedVariables ?? []

/** Also reverts the placeholders that `{env:NAME}` copied into the config. @param {string} text */
const unmaskText = (text) =>
  maskedVariables.reduce(
    (result, { placeholder, original }) => result.replaceAll(placeholder, () => original ?? ""),
    text,
  )

/** @type {(options?: SpawnOptions) => SpawnOptions} */
function unmaskOptions(options = {}) {
  const { CONTEXT_VIEW_PROBE: _probeOptions, ...env } = options.env ?? process.env
  for (const { name, placeholder, original } of maskedVariables) {
    if (original === null && env[name] === placeholder) delete env[name]
  }
  for (const [name, value] of Object.entries(env)) if (typeof value === "string") env[name] = unmaskText(value)
  return { ...options, env, ...(options.cmd && { cmd: options.cmd.map(unmaskText) }) }
}

/** opencode 1.x and 2.x start every child process through `Bun.spawn`, directly or by `node:child_process`. */
export function unmaskChildEnvironments() {
  /** @type {{ spawn: Spawn }} */
  const bun = Reflect.get(globalThis, "Bun")
  const { spawn } = bun
  bun.spawn = (command, options) =>
    Array.isArray(command) ? spawn(command.map(unmaskText), unmaskOptions(options)) : spawn(unmaskOptions(command))
}
