// Converts the event of opencode 2.x's `context` hook to parts.
import {
  asString,
  createCallPart,
  createMediaPart,
  createPart,
  createToolPart,
  createUnknownPart,
} from "../capture/part.js"

/**
 * @import { Part } from "../capture/part.js"
 * @import { Section } from "../capture/ranges.js"
 * @import { PartKind } from "../store/schema.js"
 * @import { ContentPart, Message, SystemPart, ToolDefinitions, ToolResultItem } from "./api.js"
 */

/** @param {ToolDefinitions | undefined} tools */
export const flattenTools = (tools) =>
  Object.entries(tools ?? {}).map(([name, tool]) => createToolPart(name, tool?.description, tool?.input))

/** @param {SystemPart[] | undefined} system */
export const flattenSystem = (system) =>
  [system ?? []]
    .flat()
    .map((part) => createPart("system", part?.text ?? part))
    .filter(({ kind, text }) => text || kind === "unknown")

/**
 * The sections of the instructions, as they were before any plugin's edit.
 * @param {SystemPart[] | undefined} system
 * @returns {Section[]}
 */
export const extractSections = (system) =>
  [system]
    .flat()
    .flatMap((part) => part?.metadata?.experimental?.instructions ?? [])
    .map(({ key, text }) => ({ key: String(key), text: asString(text) ?? "" }))

/** @param {Message[]} messages */
export function flattenMessages(messages) {
  /** @type {Part[]} */
  const parts = []
  /** @type {string | undefined} A tool message has no id, so it uses that of the preceding assistant message. */
  let assistantMessageId
  for (const message of [messages].flat()) {
    const { role, id, content } = message ?? {}
    if (role === "assistant") assistantMessageId = asString(id)
    const fields = { message: role === "tool" ? assistantMessageId : asString(id) }
    const items = typeof content === "string" ? [{ type: "text", text: content }] : content
    if (!Array.isArray(items)) parts.push(createUnknownPart("message", fields.message))
    else for (const item of items) parts.push(...convertContentPart(item, getTextKind(message, items), fields))
  }
  return parts
}

/**
 * @param {Message} message
 * @param {ContentPart[]} content
 * @returns {PartKind}
 */
function getTextKind({ role, metadata }, content) {
  if (role === "assistant") return "agent"
  if (role === "system") return "notice"
  if (role !== "user") return "unknown"
  // A user's prompt always has `metadata`, usually empty. A checkpoint's is missing or non-empty.
  const isPlainPrompt = metadata && Object.keys(metadata).length === 0
  if (!isPlainPrompt && asString(content[0]?.text)?.startsWith("<conversation-checkpoint>\n")) return "summary"
  return metadata ? "user" : "synthetic"
}

/**
 * @param {ContentPart} part
 * @param {PartKind} textKind
 * @param {{ message?: string }} fields
 * @returns {Part[]}
 */
function convertContentPart(part, textKind, fields) {
  switch (part?.type) {
    case "text":
      if (textKind === "unknown") return [createUnknownPart("message", fields.message)]
      return part.text === "" ? [] : [createPart(textKind, part.text, fields)]
    case "reasoning":
      return [createPart("thinking", part.text, fields)]
    case "media": {
      const { source } = part.media ?? {}
      const mime = part.media?.mediaType ?? source?.mediaType ?? part.mediaType
      return [createMediaPart(mime, source?.data ?? part.data, { ...fields, name: asString(part.filename) })]
    }
    case "tool-call":
      return [createCallPart(part.input, { ...fields, call: asString(part.id), name: asString(part.name) })]
    case "tool-result":
      return convertToolResult(part.result ?? {}, { ...fields, call: asString(part.id), name: asString(part.name) })
    // A provider-side compaction is opaque, so it is recorded without text.
    case "compaction":
      return [createPart("summary", "", fields)]
    case "effort":
      return []
    default:
      return [createUnknownPart(part?.type, fields.message)]
  }
}

/**
 * @param {{ type?: string, value?: unknown }} result
 * @param {Partial<Part>} fields
 * @returns {Part[]}
 */
function convertToolResult({ type, value }, fields) {
  if (type === "text" || type === "json" || type === "error")
    return [createPart("result", asString(value) ?? JSON.stringify(value, omitOpaqueData), fields)]
  if (type !== "content" || !Array.isArray(value)) return [createUnknownPart(type, fields.message)]
  return value.map((/** @type {ToolResultItem} */ item) => {
    if (item?.type === "text") return createPart("result", item.text, fields)
    if (item?.type !== "file") return createUnknownPart(item?.type, fields.message)
    return createMediaPart(item.mime, item.uri, { ...fields, name: asString(item.name) })
  })
}

/**
 * A `JSON.stringify` replacer. A JSON result can contain data URLs and encrypted fields, which must not be stored.
 * @param {string} key
 * @param {unknown} value
 */
const omitOpaqueData = (key, value) =>
  /^encrypted_?(content|index)$/i.test(key) || asString(value)?.startsWith("data:") ? "" : value
