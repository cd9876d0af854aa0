// Records assets/demo.
import { fileURLToPath } from "node:url"
import { getTokenCounter } from "../live/lab/lab.mjs"
import { countCachedTokens } from "../live/lab/provider.mjs"
import { runConversation, SUMMARY, TITLE } from "./demo/conversation.mjs"
import { createProject } from "./demo/project.mjs"
import { mcpServers } from "./demo/servers.mjs"
import { startRecording } from "./recording.mjs"

/** Approximates Claude's billing: more tokens than o200k, a tool preamble, and a cache that expires. */
const [TOKEN_RATIO, TOOL_PREAMBLE_TOKENS, CACHE_TTL_SECONDS, UNCACHED_TOKENS] = [1.14, 346, 300, 3]

const countO200kTokens = getTokenCounter()
let cachedBodies = []
function overrideUsage({ kind, body, usage, reply, countTokens }) {
  if (kind !== "primary") return {}
  if (reply.delaySeconds > CACHE_TTL_SECONDS) cachedBodies = []
  const input = usage.input + TOOL_PREAMBLE_TOKENS
  const prefixTokens = Math.max(
    0,
    ...cachedBodies.map((cachedBody) => countCachedTokens(body, cachedBody, countTokens)),
  )
  const cached = prefixTokens && prefixTokens + TOOL_PREAMBLE_TOKENS - UNCACHED_TOKENS
  cachedBodies.push(body)
  return { input, cached, written: input - cached - UNCACHED_TOKENS }
}

const lab = await startRecording("storefront", {
  host: "v1",
  providerId: "anthropic",
  mcpServers,
  countTokens: (text) => Math.round(countO200kTokens(text) * TOKEN_RATIO),
  overrideUsage,
})
try {
  Object.assign(lab.provider.fixedReplies, { title: { text: TITLE }, compaction: { text: SUMMARY, delaySeconds: 30 } })
  await createProject(lab)
  await lab.installPlugin()
  await runConversation(lab)
  lab.saveSessions(
    ["session", "subagent"].map((name) => fileURLToPath(new URL(`../../assets/demo/${name}`, import.meta.url))),
  )
  for (const { kind, usage } of lab.provider.requests) console.log(kind, JSON.stringify(usage))
} finally {
  lab.close()
}
