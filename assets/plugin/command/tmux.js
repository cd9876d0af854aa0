import { execFile } from "node:child_process"

/** A pane option whose value is the id of the opencode pane that opened it. */
const PARENT_PANE_OPTION = "@context-view-for"
const SPLIT_FLAGS = { right: ["-h"], left: ["-h", "-b"], below: ["-v"], above: ["-v", "-b"] }
/** A new pane inherits the tmux server's environment, but the binary must resolve the same paths as opencode. */
const FORWARDED_ENV_VARS = [
  "HOME",
  "XDG_CACHE_HOME",
  "XDG_CONFIG_HOME",
  "XDG_DATA_HOME",
  "OPENCODE_CONFIG",
  "OPENCODE_CONFIG_DIR",
  "OPENCODE_DB",
]
const TMUX_TIMEOUT_MS = 5000

/**
 * Reuses the pane that `parentPaneId` opened earlier, if it still exists. Does not change the focus.
 * @param {string} parentPaneId
 * @param {keyof typeof SPLIT_FLAGS} side
 * @param {string[]} command With more than one element, tmux runs it without a shell.
 */
export async function runInSplitPane(parentPaneId, side, command) {
  const envArgs = FORWARDED_ENV_VARS.flatMap((name) => ["-e", `${name}=${process.env[name] ?? ""}`])
  const spawnArgs = [...envArgs, "--", ...command]
  const paneList = await runTmux("list-panes", "-t", parentPaneId, "-F", `#{pane_id} #{${PARENT_PANE_OPTION}}`)
  const existingPaneId = paneList
    .split("\n")
    .find((line) => line.endsWith(` ${parentPaneId}`))
    ?.split(" ")[0]
  if (existingPaneId) {
    await runTmux("respawn-pane", "-k", "-t", existingPaneId, ...spawnArgs)
    return
  }
  const splitArgs = ["-d", "-t", parentPaneId, ...SPLIT_FLAGS[side], "-l", "40%", "-P", "-F", "#{pane_id}"]
  const newPaneId = await runTmux("split-window", ...splitArgs, ...spawnArgs)
  await runTmux("set-option", "-p", "-t", newPaneId.trim(), PARENT_PANE_OPTION, parentPaneId)
}

/** @type {(...args: string[]) => Promise<string>} */
const runTmux = (...args) =>
  new Promise((resolve, reject) => {
    // tmux treats a trailing semicolon as a command separator.
    const escapedArgs = args.map((arg) => arg.replace(/;$/, "\\;"))
    execFile("tmux", escapedArgs, { timeout: TMUX_TIMEOUT_MS }, (error, stdout, stderr) =>
      error ? reject(new Error(stderr.trim() || `failed to run ${args[0]}`)) : resolve(stdout),
    )
  })
