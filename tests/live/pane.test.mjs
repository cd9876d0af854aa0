// Verifies that the inspector in a tmux pane updates while the real opencode runs.
import path from "node:path"
import { test } from "node:test"
import { CONTEXT_VIEW_BINARY, startTestLab } from "./lab/lab.mjs"
import { getTotalTokens, listPrimaryRequests } from "./lab/requests.mjs"
import { generateSourceCode } from "./lab/scenarios.mjs"
import { waitUntil } from "./lab/wait.mjs"

for (const host of ["v1", "v2"]) {
  for (const origin of ["capture", "database"]) {
    test(`${host}: an open pane updates from the ${origin} without a key press`, async (t) => {
      const runTmux = async (...args) =>
        (await lab.runCommand("tmux", ["-S", path.join(lab.directory, "tmux"), ...args])).stdout
      t.after(() => runTmux("kill-server"))
      const lab = await startTestLab(t, { host })
      const captureScreen = () => runTmux("capture-pane", "-p")
      const waitForScreen = (pattern) => waitUntil(async () => pattern.test(await captureScreen()), captureScreen)
      const waitForTotal = () =>
        waitForScreen(new RegExp(`· ${(getTotalTokens(listPrimaryRequests(lab).at(-1)) / 1000).toFixed(1)}k / 200k`))
      if (origin === "capture") await lab.installPlugin()
      await runTmux("new-session", "-d", "-x", "100", "-y", "30", CONTEXT_VIEW_BINARY)
      await waitForScreen(/waiting.*Degraded/s)

      lab.writeFile("project/big.js", generateSourceCode(1))
      await lab.runTurn("Read it.", [{ toolCall: lab.createReadCall("big.js") }, { text: "Read." }])
      await waitForTotal()
      await waitForScreen(origin === "capture" ? /· live(?!.*Degraded)/s : /Degraded: the plugin is not installed/)

      lab.startNewSession()
      await lab.runTurn("Start again.", [{ text: "Started." }])
      await waitForTotal()
    })
  }
}
