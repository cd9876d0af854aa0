// Expands a trace (tests/traces/README.md) into the format of `opencode export`, with filler text.
import { getTokenCounter } from "../../tests/live/lab/lab.mjs"

const countTokens = getTokenCounter()
/** Words that are one o200k token with their leading space, by their length in bytes. */
const WORDS_BY_LENGTH = Object.groupBy(
  `a b c x y z of to in is on at the and for not get set list file read name type node value index queue token cache route
   buffer client stream record filter worker handler session request payload channel response function variable argument`
    .split(/\s+/)
    .map((word) => ` ${word}`)
    .filter((word) => countTokens(word) === 1),
  (word) => word.length,
)
let randomState = 1
let identifierCount = 0

/** Returns a text of `tokenCount` o200k tokens and about `byteCount` bytes. */
function generateFiller([tokenCount, byteCount]) {
  let text = ""
  for (let remainingTokens = tokenCount; remainingTokens > 0; remainingTokens--) {
    const words = WORDS_BY_LENGTH[Math.min(9, Math.max(2, Math.round((byteCount - text.length) / remainingTokens)))]
    randomState = (randomState * 48_271) % 2_147_483_647
    text += words[randomState % words.length]
  }
  return text
}

const generateId = (prefix) => `${prefix}_${(++identifierCount).toString(16).padStart(12, "0")}${"t".repeat(14)}`

function expandToolInput({ fileIndex, offset, limit, program, inputSize: [tokenCount, byteCount] }, directory) {
  const input = fileIndex === undefined ? {} : { filePath: `${directory}/file${fileIndex}.txt`, offset, limit }
  const serialized = JSON.stringify(input)
  const filler = generateFiller([tokenCount - countTokens(serialized) - 4, byteCount - serialized.length])
  if (program) return { command: program + filler }
  return filler ? { ...input, content: filler } : input
}

function expandPart({ type, size, tailIndex, ...fields }, { directory, startTime, created, messageIds }) {
  if (size) return { type, ...fields, text: generateFiller(size), time: { start: created, end: created } }
  if (type !== "tool") return { type, ...fields, tail_start_id: messageIds[tailIndex] }
  const { tool, status, outputSize, start, end, prunedAt } = fields
  const time = { start: startTime + start, end: end && startTime + end, compacted: prunedAt && startTime + prunedAt }
  const text = outputSize && generateFiller(outputSize)
  const result = { completed: { output: text, title: "", metadata: {} }, error: { error: text } }[status]
  const state = { status, input: expandToolInput(fields, directory), time, ...result }
  return { type, tool, callID: generateId("call"), state }
}

export function expandTrace(trace, { title, directory, startTime }) {
  const sessionID = generateId("ses")
  const messageIds = trace.messages.map(() => generateId("msg"))
  let parentID
  const messages = trace.messages.map((message, index) => {
    const { role, agent, providerID, modelID, variant, tokens, cost, finish } = message
    const [id, created] = [messageIds[index], startTime + message.created]
    if (role === "user") parentID = id
    const fields =
      role === "user"
        ? { model: { providerID, modelID }, time: { created } }
        : {
            ...{ providerID, modelID, variant, tokens, cost, finish, parentID },
            mode: agent,
            summary: message.isSummary,
            path: { cwd: directory, root: directory },
            time: { created, completed: message.completed && startTime + message.completed },
            error: message.errorName && { name: message.errorName, data: { message: "Aborted" } },
          }
    const parts = message.parts.map((part) => ({
      ...expandPart(part, { directory, startTime, created, messageIds }),
      id: generateId("prt"),
      sessionID,
      messageID: id,
    }))
    return { info: { id, sessionID, role, agent, ...fields }, parts }
  })
  const time = { created: startTime, updated: startTime + trace.messages.at(-1).created }
  const info = { id: sessionID, slug: title, projectID: "global", directory, title, version: trace.version, time }
  return { info, messages }
}
