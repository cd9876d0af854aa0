// Runs one conversation in the real opencode, and saves its home directory and the segments of each request.
import fs from "node:fs"
import path from "node:path"
import zlib from "node:zlib"
import { startLab } from "../../tests/live/lab/lab.mjs"
import { loadMcpServers, runConversation } from "./conversations.mjs"
import { splitReply, splitRequest } from "./segments.mjs"

/** What the provider reports while recording. `output` includes `reasoning`. */
export const PLACEHOLDER_USAGE = { input: 1000, cached: 0, output: 100, reasoning: 30 }

/** Returns `{ segments, messageCount, reply }` for each primary request. A recording in `directory` is reused. */
export async function recordConversation(directory, conversation) {
  const requestsPath = path.join(directory, "requests.json")
  if (!fs.existsSync(requestsPath)) {
    fs.rmSync(directory, { recursive: true, force: true })
    const { host, api } = conversation
    const requests = []
    const lab = await startLab({
      host,
      api,
      directory,
      limit: { context: 1_000_000, output: 32000 },
      mcpServers: await loadMcpServers(conversation),
      countTokens: () => 1,
      overrideUsage({ kind, body, reply }) {
        if (kind === "primary") requests.push({ ...splitRequest(api, body), reply: splitReply(reply) })
        return PLACEHOLDER_USAGE
      },
    })
    try {
      await lab.installPlugin()
      await runConversation(lab, conversation, zlib.crc32(path.basename(directory)))
    } finally {
      lab.close()
    }
    fs.writeFileSync(requestsPath, JSON.stringify(requests))
  }
  return JSON.parse(fs.readFileSync(requestsPath, "utf8"))
}
