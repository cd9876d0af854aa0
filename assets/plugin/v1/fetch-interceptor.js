// No 1.x hook exposes the tools that are sent, so they are parsed from the HTTP request body. Nothing else is retained.
import { getOrCreateGlobal } from "../capture/globals.js"
import { asString, createToolPart, createUnknownPart } from "../capture/part.js"
import { reportError } from "../store/health.js"

/**
 * @import { Part } from "../capture/part.js"
 * @typedef {(sessionId: string, body: string) => Promise<unknown> | undefined} RequestListener A returned promise
 *   delays the request until it resolves.
 *
 * @typedef {{ name?: unknown, type?: unknown, description?: unknown, input_schema?: unknown, parameters?: unknown,
 *   parametersJsonSchema?: unknown, inputSchema?: { json?: unknown } }} ToolDefinition The fields of all providers.
 * @typedef {ToolDefinition & { function?: ToolDefinition, toolSpec?: ToolDefinition, cachePoint?: unknown,
 *   functionDeclarations?: ToolEntry[] }} ToolEntry An element of the body's `tools`.
 * @typedef {{ tools?: ToolEntry[] }} ToolContainer
 */

const SESSION_HEADERS = ["x-opencode-session-id", "x-session-id", "x-opencode-session", "x-session-affinity"]

/**
 * Wraps `fetch` once per process, without changing its arguments or its result.
 * @param {RequestListener} listener
 * @returns {() => void} Removes the listener.
 */
export function addRequestListener(listener) {
  const listeners = getOrCreateGlobal("fetch", wrapFetch)
  listeners.add(listener)
  return () => listeners.delete(listener)
}

function wrapFetch() {
  /** @type {Set<RequestListener>} */
  const listeners = new Set()
  const originalFetch = globalThis.fetch
  /** @type {typeof fetch} */
  const notifyAndFetch = (...args) => {
    const promises = notifyListeners(listeners, args[1])
    return promises.length ? Promise.all(promises).then(() => originalFetch(...args)) : originalFetch(...args)
  }
  globalThis.fetch = Object.assign(notifyAndFetch, originalFetch)
  return listeners
}

/**
 * @param {Set<RequestListener>} listeners
 * @param {RequestInit | undefined} init
 */
function notifyListeners(listeners, init) {
  try {
    const body = init?.body
    if (typeof body !== "string" || !init?.headers) return []
    const headers = new Headers(init.headers)
    const sessionId = SESSION_HEADERS.map((name) => headers.get(name)).find(Boolean)
    return sessionId ? [...listeners].flatMap((listener) => listener(sessionId, body) ?? []) : []
  } catch (error) {
    // The message of a `TypeError` can contain a header's value.
    reportError(error instanceof TypeError ? new Error("could not parse the request headers") : error)
    return []
  }
}

/** Tools rarely change, so a body that contains the cached JSON is not parsed. */
export class ToolParser {
  #cachedJson = ""
  /** @type {Part[]} */
  #cachedParts = []

  /** @param {string} body */
  parseTools(body) {
    if (this.#cachedJson && body.lastIndexOf(this.#cachedJson) >= 0) return this.#cachedParts
    /** @type {ToolContainer & { toolConfig?: ToolContainer, request?: ToolContainer }} */
    const parsed = JSON.parse(body)
    const tools = parsed.tools ?? parsed.toolConfig?.tools ?? parsed.request?.tools
    if (!Array.isArray(tools)) return []
    this.#cachedJson = `"tools":${JSON.stringify(tools)}`
    this.#cachedParts = tools.flatMap((tool) => tool.functionDeclarations ?? [tool]).flatMap(convertToolEntry)
    return this.#cachedParts
  }
}

/** @param {ToolEntry} entry */
function convertToolEntry(entry) {
  if (entry.cachePoint) return []
  const tool = entry.function ?? entry.toolSpec ?? entry
  const name = asString(tool.name) ?? asString(tool.type)
  const schema = tool.input_schema ?? tool.parameters ?? tool.parametersJsonSchema ?? tool.inputSchema?.json
  return name ? createToolPart(name, tool.description, schema) : createUnknownPart("tool")
}
