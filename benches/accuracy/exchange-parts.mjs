// Converts the body of a recorded request to the parts that the plugin would capture. docs/store.md describes parts.

const toArray = (value) => [value ?? []].flat()
const toText = (content) =>
  toArray(content)
    .map((block) => block.text ?? (typeof block === "string" ? block : JSON.stringify(block)))
    .join("")
const ROLE_KINDS = { system: "system", developer: "system", user: "user", assistant: "agent", model: "agent" }

const createToolPart = ({ name, description, ...tool }) => ({
  kind: "tool",
  name,
  text: `${description ?? ""}\n${JSON.stringify(tool.input_schema ?? tool.parametersJsonSchema ?? tool.parameters_json_schema ?? tool.parameters ?? {})}`,
})
const createCallPart = (name, input) => ({
  kind: "call",
  name,
  text: typeof input === "string" ? input : JSON.stringify(input ?? {}),
})
const createTextParts = (kind, content) => (toText(content) ? [{ kind, text: toText(content) }] : [])

function convertAnthropicBlock(role, block) {
  if (block.type === "tool_use") return createCallPart(block.name, block.input)
  if (block.type === "tool_result") return { kind: "result", text: toText(block.content) }
  return block.type === "thinking"
    ? { kind: "thinking", text: block.thinking }
    : createTextParts(ROLE_KINDS[role], block)
}

const convertChatMessage = ({ role, content, reasoning_content, tool_calls }) => [
  ...createTextParts("thinking", reasoning_content),
  ...createTextParts(ROLE_KINDS[role] ?? "result", content),
  ...toArray(tool_calls).map(({ function: call }) => createCallPart(call.name, call.arguments)),
]

function convertResponsesItem(item) {
  if (item.type === "function_call") return createCallPart(item.name, item.arguments)
  if (item.type === "function_call_output") return { kind: "result", text: toText(item.output) }
  if (item.type === "reasoning") return createTextParts("thinking", item.content ?? item.summary)
  return createTextParts(ROLE_KINDS[item.role] ?? "user", item.content ?? item)
}

function convertGeminiPart(role, { functionCall, functionResponse, text, thought }) {
  if (functionCall) return createCallPart(functionCall.name, functionCall.args)
  if (functionResponse) return { kind: "result", text: JSON.stringify(functionResponse.response) }
  return createTextParts(thought ? "thinking" : (ROLE_KINDS[role] ?? "user"), text)
}

const CONVERTERS = {
  anthropic: ({ tools, system, messages }) => [
    toArray(tools).map(createToolPart),
    createTextParts("system", system),
    messages.map(({ role, content }) => toArray(content).map((block) => convertAnthropicBlock(role, block))),
  ],
  chat: ({ tools, messages }) => [
    toArray(tools).map((tool) => createToolPart(tool.function ?? tool)),
    messages.map(convertChatMessage),
  ],
  responses: ({ tools, instructions, input }) => [
    toArray(tools).map(createToolPart),
    createTextParts("system", instructions),
    toArray(input).map(convertResponsesItem),
  ],
  gemini: ({ tools, systemInstruction, contents }) => [
    toArray(tools).map((tool) => toArray(tool.functionDeclarations ?? tool.function_declarations).map(createToolPart)),
    createTextParts("system", systemInstruction?.parts),
    contents.map(({ role, parts }) => parts.map((part) => convertGeminiPart(role, part))),
  ],
}

/** Returns `{ kind, name, text }` for each part, in the order of the request. */
export const convertToParts = ({ protocol, body }) => CONVERTERS[protocol](body).flat(Infinity)
