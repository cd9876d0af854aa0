// The billing rules of the benchmark's provider. Its token count per segment is the ground truth.
import zlib from "node:zlib"

/** Billed tokens that are in no request body. Only those of `toolCall` belong to a category. */
const FRAMING_TOKENS = { toolPreamble: 300, message: 4, toolCall: 14, endOfReply: 1 }
const NO_FRAMING = { toolPreamble: 0, message: 0, toolCall: 0, endOfReply: 0 }

export const BILLING_MODES = {
  "no framing": {},
  framing: { isFramed: true },
  "framing, hidden reasoning kept": { isFramed: true, hasHiddenReasoning: true },
  "framing, hidden reasoning dropped each turn": { isFramed: true, hasHiddenReasoning: true, dropsReasoning: true },
}

export const sumBy = (items, getValue) => items.reduce((total, item) => total + getValue(item), 0)

/** Returns the `usage` of a recorded request, and `window`: the billed segments of the request and its reply. */
export function billRequest({ segments, messageCount, reply }, billing, countTokens) {
  const { isFramed, hasHiddenReasoning, dropsReasoning } = billing
  const framing = isFramed ? FRAMING_TOKENS : NO_FRAMING
  const countSegment = ({ category, text, definition }) => ({
    category,
    text,
    tokens:
      countTokens(isFramed && definition ? JSON.stringify(definition) : text) +
      (category === "tool_calls" && framing.toolCall),
    hidden: hasHiddenReasoning && category === "thinking" ? zlib.crc32(text) % 1500 : 0,
  })
  const sumTokens = (segments) => sumBy(segments, ({ tokens, hidden }) => tokens + hidden)
  const isThinking = ({ category }) => category === "thinking"
  const turnStart = dropsReasoning ? segments.findLastIndex(({ category }) => category === "user") : 0
  const input = segments.filter((segment, index) => index >= turnStart || !isThinking(segment)).map(countSegment)
  const output = reply.map(countSegment)
  const usage = {
    input: sumTokens(input) + framing.toolPreamble + messageCount * framing.message,
    output: sumTokens(output) + framing.endOfReply,
    reasoning: sumTokens(output.filter(isThinking)),
  }
  return { usage, window: [...input, ...output] }
}
