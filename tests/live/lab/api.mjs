// Calls opencode's HTTP API, for TUI actions that `opencode run` does not offer.
import { spawn } from "node:child_process"
import { once } from "node:events"
import readline from "node:readline"
import { OPENCODE_BINARIES } from "./lab.mjs"

async function sendV1Request(lab, method, path, body) {
  const options = { cwd: lab.project, env: lab.env, stdio: ["ignore", "pipe", "ignore"] }
  const server = spawn(OPENCODE_BINARIES.v1, ["serve", "--hostname", "127.0.0.1", "--port", "0"], options)
  const exited = once(server, "exit")
  try {
    for await (const line of readline.createInterface({ input: server.stdout })) {
      const [url] = line.match(/http:\S+/) ?? []
      if (!url) continue
      const headers = { "content-type": "application/json" }
      const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) })
      if (!response.ok) throw new Error(`${path}: ${await response.text()}`)
      return await response.json()
    }
    throw new Error("opencode's server did not start")
  } finally {
    server.kill()
    await exited
  }
}

async function sendV2Request(lab, method, path, body) {
  const data = body ? ["--data", JSON.stringify(body)] : []
  const { code, stdout, stderr } = await lab.runCommand(OPENCODE_BINARIES.v2, [
    "api",
    "--standalone",
    method,
    `/api${path}`,
    ...data,
  ])
  if (code !== 0) throw new Error(`${path}: ${stdout}${stderr}`)
  return JSON.parse(stdout).data
}

/** Performs `/undo`: reverts the session to before the prompt that contains `text`. */
export async function undoTurn(lab, sessionId, text) {
  const [sendRequest, action] = lab.host === "v1" ? [sendV1Request, "revert"] : [sendV2Request, "revert/stage"]
  const messages = await sendRequest(lab, "GET", `/session/${sessionId}/message`)
  const prompt = messages.find((message) => JSON.stringify(message).includes(text))
  await sendRequest(lab, "POST", `/session/${sessionId}/${action}`, { messageID: (prompt.info ?? prompt).id })
}
