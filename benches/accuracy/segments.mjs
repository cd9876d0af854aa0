// Splits a request body into `{ category, text }` segments, independently of context-view's code.

/** The lines that start a section of the system prompt. */
const HEADINGS = [
  [/^Instructions from: \//, "instructions"],
  [/^(# Code Mode$|- opencode \(\d+ tools)/, "builtin_tools"],
  [/^(<mcp_instructions>|- (github|filesystem|memory|playwright) \(\d+ tools)/, "mcp_tools"],
  [/^Skills provide specialized instructions/, "skills"],
  [/^(Today's date: |When you create a worktree)/, "system_prompt"],
  [/^Remembered: /, "extensions"],
]

function splitSystemPrompt(text) {
  const segments = [{ category: "system_prompt", text: "" }]
  for (const line of text.split(/(?<=\n)/)) {
    const [, category] = HEADINGS.find(([heading]) => heading.test(line.trimEnd())) ?? []
    if (category) segments.push({ category, text: "" })
    segments.at(-1).text += line
  }
  return segments.filter((segment) => segment.text)
}

function createToolSegment({ name, description, input_schema, parameters = input_schema }) {
  const category = /^(github|filesystem|memory|playwright)_/.test(name) ? "mcp_tools" : "builtin_tools"
  const text = `${name}\n${description}\n${JSON.stringify(parameters)}`
  return { category, text, definition: { name, description, parameters } }
}

const extractText = (content) => (typeof content === "string" ? content : content.map(({ text }) => text).join(""))
const createCallSegment = (name, input) => ({ category: "tool_calls", text: `${name}\n${input}` })
const createResultSegment = (text) => ({ category: text.startsWith("<skill_content") ? "skills" : "tool_output", text })
const createMessageSegment = (role, text) => ({ category: role === "user" ? "user" : "agent", text })

/** Each parser returns the segments of the system prompt, and a list of segments per message. */
const REQUEST_PARSERS = {
  anthropic: (body) => ({
    prompt: body.system.flatMap(({ text }) => splitSystemPrompt(text)),
    messages: body.messages.map(({ role, content }) =>
      content.map((block) => {
        if (block.type === "thinking") return { category: "thinking", text: block.thinking }
        if (block.type === "tool_use") return createCallSegment(block.name, JSON.stringify(block.input))
        return block.type === "tool_result"
          ? createResultSegment(extractText(block.content))
          : createMessageSegment(role, block.text)
      }),
    ),
  }),
  responses(body) {
    const isPrompt = ({ role }) => role === "system" || role === "developer"
    const toSegment = (item) => {
      if (item.type === "reasoning") return { category: "thinking", text: extractText(item.summary) }
      if (item.type === "function_call") return createCallSegment(item.name, item.arguments)
      return item.type === "function_call_output"
        ? createResultSegment(extractText(item.output))
        : createMessageSegment(item.role, extractText(item.content))
    }
    const texts = [body.instructions ?? "", ...body.input.filter(isPrompt).map(({ content }) => extractText(content))]
    return {
      prompt: texts.flatMap(splitSystemPrompt),
      messages: body.input.filter((item) => !isPrompt(item)).map((item) => [toSegment(item)]),
    }
  },
}

export function splitRequest(api, body) {
  const { prompt, messages } = REQUEST_PARSERS[api](body)
  return {
    segments: [...body.tools.map(createToolSegment), ...prompt, ...messages.flat()],
    messageCount: messages.length,
  }
}

export const splitReply = ({ reasoning, text, toolCalls = [] }) =>
  [
    { category: "thinking", text: reasoning },
    { category: "agent", text },
    ...toolCalls.map(([name, input]) => createCallSegment(name, JSON.stringify(input))),
  ].filter((segment) => segment.text)
