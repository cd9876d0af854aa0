// 1.x passes its stored messages to plugins. This reproduces opencode's conversion of them for the provider.
import { asString, createCallPart, createMediaPart, createPart, createUnknownPart } from "../capture/part.js"

/**
 * @import { Part } from "../capture/part.js"
 * @import { Message, MessageInfo, MessagePart, ToolState } from "./api.js"
 */

const UNSENT_PART_TYPES = new Set(["step-start", "step-finish", "snapshot", "patch", "agent", "retry"])
/** The content of these attachments is in a separate text part. */
const INLINED_MIME_TYPES = new Set(["text/plain", "application/x-directory"])

/** @param {unknown[]} system */
export const flattenSystem = (system) => system.filter((text) => text !== "").map((text) => createPart("system", text))

/**
 * @param {Message[]} messages
 * @param {string} [model] The request's model, as `PROVIDER/ID`.
 * @returns {Part[]}
 */
export function flattenMessages(messages, model) {
  return messages.flatMap((message) => {
    const { info, parts } = message ?? {}
    if (!Array.isArray(parts)) return [createUnknownPart("message")]
    if (info?.role === "user") return parts.flatMap((part) => convertUserPart(part, asString(info.id)))
    if (info?.role === "assistant") return convertAssistantMessage(info, parts, model)
    return [createUnknownPart(info?.role, asString(info?.id))]
  })
}

/**
 * @param {MessagePart | undefined} part
 * @param {string | undefined} message The message id.
 * @returns {Part[]}
 */
function convertUserPart(part, message) {
  switch (part?.type) {
    case "text":
      if (part.ignored || part.text === "") return []
      return [createPart(part.synthetic ? "synthetic" : "user", part.text, { message })]
    case "file":
      if (INLINED_MIME_TYPES.has(part.mime)) return []
      return [createMediaPart(part.mime, part.url, { message, name: asString(part.filename) })]
    case "compaction":
      return [createPart("synthetic", "What did we do so far?", { message })]
    case "subtask":
      return [createPart("synthetic", "The following tool was executed by the user", { message })]
    default:
      return part && UNSENT_PART_TYPES.has(part.type) ? [] : [createUnknownPart(part?.type, message)]
  }
}

/**
 * @param {MessageInfo} info
 * @param {MessagePart[]} parts
 * @param {string} [model]
 */
function convertAssistantMessage(info, parts, model) {
  const isAborted = info.error?.name === "MessageAbortedError"
  const hasOutput = () => parts.some((part) => part?.type !== "step-start" && part?.type !== "reasoning")
  if (info.error && !(isAborted && hasOutput())) return []
  const message = asString(info.id)
  const isFromOtherModel = model !== undefined && model !== `${info.providerID}/${info.modelID}`
  const textKind = info.summary === true ? "summary" : "agent"
  /** @type {Part[]} */
  const outputs = []
  /** @type {Part[]} */
  const toolResults = []
  for (const part of parts) {
    if (part?.type === "text") {
      if (part.text !== "") outputs.push(createPart(textKind, part.text, { message }))
    } else if (part?.type === "reasoning") {
      // Another model's reasoning is sent as plain text.
      if (!isFromOtherModel) outputs.push(createPart("thinking", part.text, { message }))
      else if (asString(part.text)?.trim()) outputs.push(createPart("agent", part.text, { message }))
    } else if (part?.type === "tool") {
      const fields = { message, call: asString(part.callID), name: asString(part.tool) }
      outputs.push(createCallPart(part.state?.input, fields))
      toolResults.push(...convertToolResult(part.state ?? {}, fields))
    } else if (!UNSENT_PART_TYPES.has(part?.type) && part?.type !== "file")
      outputs.push(createUnknownPart(part?.type, message))
  }
  return outputs.concat(toolResults)
}

/**
 * @param {ToolState} state
 * @param {Partial<Part>} fields
 * @returns {Part[]}
 */
function convertToolResult(state, fields) {
  if (state.status === "pending" || state.status === "running")
    return [createPart("result", "[Tool execution was interrupted]", fields)]
  if (state.status === "error") {
    const partialOutput = state.metadata?.interrupted === true ? asString(state.metadata.output) : undefined
    return [createPart("result", partialOutput ?? state.error, fields)]
  }
  if (state.time?.compacted)
    return [createPart("result", "[Old tool result content cleared]", { ...fields, pruned: true })]
  const attachments = state.attachments ?? []
  return [
    createPart("result", state.output, { ...fields, loadsInstructions: Boolean(state.metadata?.loaded?.length) }),
    ...attachments.map((file) => createMediaPart(file.mime, file.url, { ...fields, name: asString(file.filename) })),
  ]
}
