// Restores opencode's tool names. A login plugin can rename tools in its own `fetch`, but stored calls, permission
// rules and MCP prefixes all use the original names.

/** @import { Part } from "../capture/part.js" */

export class ToolNameResolver {
  /** @type {Map<string, string>} Descriptions by tool id, from the `tool.definition` hook, which omits MCP tools. */
  #descriptions = new Map()
  /** @type {WeakMap<Part[], Part[]>} Callers compare the result by reference. */
  #cache = new WeakMap()

  /**
   * @param {string} id
   * @param {unknown} description
   */
  addDefinition(id, description) {
    if (typeof description === "string" && description) this.#descriptions.set(id, description)
  }

  /**
   * @param {Part[]} tools As sent.
   * @param {string[]} servers The names of the MCP servers.
   */
  restoreNames(tools, servers) {
    const restored = this.#cache.get(tools) ?? this.#renameTools(tools, servers)
    this.#cache.set(tools, restored)
    return restored
  }

  /**
   * @param {Part[]} tools
   * @param {string[]} servers
   */
  #renameTools(tools, servers) {
    const sentNames = new Set(tools.map(({ name }) => name))
    const absentIds = [...this.#descriptions].filter(([id]) => !sentNames.has(id))
    // An identical description under another name is the evidence of a rename.
    const matchedIds = tools.map(({ name = "", text }) => {
      const matches = this.#descriptions.has(name) ? [] : absentIds.filter(([, start]) => text.startsWith(start))
      return matches.length === 1 ? matches[0][0] : undefined
    })
    // One match can be a copy of a denied tool, offered by an MCP server.
    if (matchedIds.filter(Boolean).length < 2) return tools
    const namePrefixes = new Set([""])
    for (const [index, id] of matchedIds.entries()) {
      const { name = "" } = tools[index]
      if (id && name.toLowerCase().endsWith(id.toLowerCase())) namePrefixes.add(name.slice(0, -id.length))
    }
    const sortedPrefixes = [...namePrefixes].sort((a, b) => b.length - a.length)
    const serverPrefixes = servers.map((server) => `${server.replace(/[^\w-]/g, "_")}_`)
    /** @param {string} name */
    const findOriginalName = (name) => {
      for (const prefix of sortedPrefixes.filter((prefix) => name.startsWith(prefix))) {
        const suffix = name.slice(prefix.length)
        const id = absentIds.find(([id]) => id.toLowerCase() === suffix.toLowerCase())?.[0]
        const serverPrefix = serverPrefixes.find((start) => suffix.toLowerCase().startsWith(start.toLowerCase()))
        if (id ?? serverPrefix) return id ?? serverPrefix + suffix.slice(serverPrefix?.length)
      }
      return name
    }
    return tools.map((tool, index) =>
      tool.kind !== "tool" || !tool.name || this.#descriptions.has(tool.name)
        ? tool
        : { ...tool, name: matchedIds[index] ?? findOriginalName(tool.name) },
    )
  }
}
