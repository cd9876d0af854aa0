// Communication with the binary: options come from an environment variable, and events are appended to a file.
import fs from "node:fs"

/**
 * Models are `PROVIDER/MODEL`. `recent` is the user's last selected model, used as a fallback.
 * @type {{ events: string, seconds: number, configDirectory?: string, agent?: string, model?: string, recent?: string,
 *   maskedVariables?: { name: string, placeholder: string, original: string | null }[] }}
 */
export const probeOptions = JSON.parse(process.env.CONTEXT_VIEW_PROBE ?? "{}")

/** Replaces the user's key, so that opencode treats the provider as configured. */
export const PLACEHOLDER_API_KEY = "context-view-probe"

// The binary normally terminates opencode. This timeout applies if the binary was killed.
setTimeout(() => process.exit(1), (probeOptions.seconds + 5) * 1000).unref()

/**
 * @param {"step" | "unavailable" | "error" | "done"} kind
 * @param {string | { server: string, status: string }} data
 */
export function emitEvent(kind, data) {
  fs.appendFileSync(probeOptions.events, `${JSON.stringify({ kind, data })}\n`)
}

/**
 * Never settles, which blocks the request and keeps opencode's process tree intact for the binary to terminate.
 * @param {"error" | "done"} kind
 * @returns {Promise<never>}
 */
export function finishProbe(kind, text = "") {
  emitEvent(kind, text)
  return new Promise(() => {})
}

/** @param {string[]} names */
export const reportPendingServers = (names) => emitEvent("step", `Waiting for MCP servers: ${names.join(", ")}`)

/** @type {(name: string, status: string) => void} */
export function reportServerIfUnavailable(name, status) {
  if (status !== "connected" && status !== "disabled") emitEvent("unavailable", { server: name, status })
}

/** @type {(name: string, availableAgents: string[]) => Promise<never>} */
export const reportUnknownAgent = (name, availableAgents) =>
  finishProbe("error", `opencode has no agent "${name}": choose from ${availableAgents.join(", ")}`)

/** @param {string} model */
export const reportUnknownModel = (model) =>
  finishProbe("error", `opencode knows no model "${model}": name one from \`opencode models\` with --model`)

export function rejectRequest() {
  throw new Error("context-view is probing: no request may be sent")
}

/** @param {string} model `PROVIDER/MODEL`. */
export function parseModelReference(model) {
  const [providerID, ...idSegments] = model.split("/")
  return { providerID, id: idSegments.join("/") }
}
