// `/context`, typed into opencode's own TUI under tmux.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { OPENCODE_BINARIES, startLab } from "./lab/lab.mjs"
import { isProcessRunning } from "./lab/process.mjs"
import { listPrimaryRequests } from "./lab/requests.mjs"
import { waitUntil } from "./lab/wait.mjs"

/** Contains shell and tmux metacharacters. */
const PROJECT_NAME = "it's a #{pane_id} $(touch x);"

/** Starts a lab with the plugin installed and a private tmux server. */
async function startTmuxLab(t, host) {
  const lab = await startLab({ host, layout: { home: "home", project: PROJECT_NAME }, config: { mcp: {} } })
  const runTmux = async (...args) =>
    (await lab.runCommand("tmux", ["-S", path.join(lab.directory, "tmux"), ...args])).stdout.trim()
  t.after(async () => {
    const panePids = (await runTmux("list-panes", "-a", "-F", "#{pane_pid}")).match(/\d+/g) ?? []
    await runTmux("kill-server")
    if (host === "v2") await lab.runCommand(OPENCODE_BINARIES.v2, ["service", "stop"])
    // opencode writes to the lab's directory while it exits.
    await waitUntil(() => !panePids.some(isProcessRunning))
    lab.close()
  })
  await lab.installPlugin()
  const captureScreen = (pane) => runTmux("capture-pane", "-p", "-t", pane)
  const waitForScreen = (pane, pattern) =>
    waitUntil(
      async () => pattern.test(await captureScreen(pane)),
      () => captureScreen(pane),
    )

  async function openTerminal(...envArguments) {
    const sizeFlags = ["-x", "200", "-y", "50"]
    const pane = await runTmux(
      "new-session",
      "-d",
      ...sizeFlags,
      "-P",
      "-F",
      "#{pane_id}",
      "env",
      ...envArguments,
      OPENCODE_BINARIES[host],
    )
    await waitForScreen(pane, /claude-sonnet-4-5/)
    async function submitText(text) {
      await runTmux("send-keys", "-t", pane, "-l", text)
      await waitForScreen(pane, new RegExp(`┃ +${text.trim()}`))
      await runTmux("send-keys", "-t", pane, "Enter")
    }
    return {
      pane,
      async sendPrompt(prompt) {
        lab.provider.replyQueue.push({ text: `Heard ${prompt}.` })
        await submitText(prompt)
        await waitForScreen(pane, new RegExp(`Heard ${prompt}`))
      },
      sendContextCommand: (commandArguments) => submitText(`/context ${commandArguments}`),
      /** Waits until the window's second pane runs the view `name`. */
      waitForView: (name) =>
        waitUntil(
          async () => {
            const panes = (await runTmux("list-panes", "-t", pane, "-F", "#{pane_id} #{pane_pid}")).split("\n")
            const [id, pid] = panes.at(-1).split(" ")
            const command = await fs.promises.readFile(`/proc/${pid}/cmdline`, "utf8").catch(() => "")
            const args = command.split("\0").slice(1, -1)
            return panes.length === 2 && args[0] === name && { id, args }
          },
          () => captureScreen(pane),
        ),
    }
  }
  const listRequestBodies = () => listPrimaryRequests(lab).map(({ body }) => body)
  return { lab, runTmux, captureScreen, waitForScreen, openTerminal, listRequestBodies }
}

for (const host of ["v1", "v2"]) {
  test(`${host}: /context opens a pane for each terminal's session, and sends no request`, async (t) => {
    const { lab, runTmux, waitForScreen, openTerminal, listRequestBodies } = await startTmuxLab(t, host)
    const firstTerminal = await openTerminal()
    await firstTerminal.sendPrompt("one")
    const { session } = await lab.queryJson("usage")
    const secondTerminal = await openTerminal()
    await secondTerminal.sendPrompt("two")

    await firstTerminal.sendContextCommand("")
    const usage = await firstTerminal.waitForView("usage")
    assert.deepEqual(usage.args, ["usage", "--session", session.id, "--dir", lab.project])
    await waitForScreen(usage.id, /System prompt/)
    await firstTerminal.sendContextCommand("injections")
    assert.equal((await firstTerminal.waitForView("injections")).id, usage.id)
    await runTmux("kill-pane", "-t", usage.id)
    await firstTerminal.sendContextCommand("usage")
    await firstTerminal.waitForView("usage")

    await secondTerminal.sendContextCommand("injections")
    const [, , secondSessionId] = (await secondTerminal.waitForView("injections")).args
    assert.match(secondSessionId, /^ses_/)
    assert.notEqual(secondSessionId, session.id)
    await firstTerminal.waitForView("usage")
    assert.equal(listRequestBodies().length, 2)

    await firstTerminal.sendPrompt("three")
    await secondTerminal.sendPrompt("four")
    const [, , thirdBody, fourthBody] = listRequestBodies()
    const normalizedThirdBody = JSON.stringify(thirdBody).replaceAll(/\bone\b/g, "two")
    assert.equal(
      normalizedThirdBody.replace('"three"', '"four"'),
      JSON.stringify(fourthBody).replaceAll(/\bone\b/g, "two"),
    )
    assert.deepEqual(
      thirdBody.messages.map(({ content }) => content.map(({ text }) => text).join()),
      ["one", "Heard one.", "three"],
    )
  })

  test(`${host}: outside tmux, /context displays the command to run`, async (t) => {
    const { lab, captureScreen, waitForScreen, openTerminal, listRequestBodies } = await startTmuxLab(t, host)
    const terminal = await openTerminal("-u", "TMUX")
    await terminal.sendPrompt("one")
    await terminal.sendContextCommand("injections")
    await waitForScreen(terminal.pane, /Outside tmux/)
    const rows = (await captureScreen(terminal.pane)).split("\n").map((row) => row.match(/┃([^┃]*)┃[^┃]*$/)?.[1] ?? "")
    const expected = `injections --session ${(await lab.queryJson("usage")).session.id} --dir '${lab.directory}/it'\\''s a #{pane_id} $(touch x);'`
    assert.ok(rows.join("").replaceAll(" ", "").includes(expected.replaceAll(" ", "")), rows.join("\n"))

    await terminal.sendContextCommand("nothing")
    await waitForScreen(terminal.pane, /No such view/)
    assert.equal(listRequestBodies().length, 1)
  })
}
