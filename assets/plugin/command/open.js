// The `/context` command, shared by opencode 1.x and 2.x.
import fs from "node:fs"
import path from "node:path"
import { binary, pane } from "../settings.js"
import { runInSplitPane } from "./tmux.js"

export const COMMAND_NAME = "context"
export const COMMAND_DESCRIPTION = "Show what is in the context window"
const BINARY_NAME = "context-view"
const VIEW_NAMES = ["usage", "injections", "timeline", "advice", "cost"]
const TOAST_DURATION_MS = 20_000

/** @typedef {{ title: string, message: string, variant: "info" | "error", duration: number }} Toast */

/**
 * @param {string} viewPrefix A view's name, or a prefix of it.
 * @param {string | undefined} sessionId
 * @param {string} directory
 * @returns {Promise<Toast | undefined>} A message for the user if no pane was opened.
 */
export async function openView(viewPrefix, sessionId, directory) {
  const view = VIEW_NAMES.find((name) => name.startsWith(viewPrefix.trim().toLowerCase()))
  if (!view) return createToast("error", `No such view. /${COMMAND_NAME} takes one of: ${VIEW_NAMES.join(", ")}`)
  const binaryOnPath = (process.env.PATH ?? "")
    .split(path.delimiter)
    .map((entry) => path.join(entry, BINARY_NAME))
    .find(isExistingAbsolutePath)
  const executable = isExistingAbsolutePath(binary) ? binary : binaryOnPath
  if (!executable)
    return createToast("error", `${BINARY_NAME} is not on PATH. Install it, then run: ${BINARY_NAME} install`)

  // With `--session`, `cost` would cover that session instead of the project.
  const sessionArgs = sessionId && view !== "cost" ? ["--session", sessionId] : []
  const args = [view, ...sessionArgs, "--dir", directory]
  const commandLine = [executable === binaryOnPath ? BINARY_NAME : executable, ...args].map(quoteForShell).join(" ")
  const parentPaneId = process.env.TMUX && process.env.TMUX_PANE
  if (!parentPaneId) return createToast("info", `Outside tmux, run this in another terminal:\n${commandLine}`)
  try {
    await runInSplitPane(parentPaneId, pane, [executable, ...args])
  } catch (error) {
    const { message } = /** @type {Error} */ (error)
    return createToast("error", `tmux: ${message}\nRun this in another terminal:\n${commandLine}`)
  }
}

/** @param {string} file */
const isExistingAbsolutePath = (file) => path.isAbsolute(file) && fs.existsSync(file)

/** @param {string} argument */
const quoteForShell = (argument) =>
  /^[\w@%+:,./-]+$/.test(argument) ? argument : `'${argument.replaceAll("'", "'\\''")}'`

/** @type {(variant: Toast["variant"], message: string) => Toast} */
const createToast = (variant, message) => ({
  title: BINARY_NAME,
  message: message.replace(/[^\P{Cc}\n]/gu, "?"),
  variant,
  duration: TOAST_DURATION_MS,
})
