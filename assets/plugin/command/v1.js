// Registers `/context` on 1.x, where plugins run in the TUI's process.
import { COMMAND_DESCRIPTION, COMMAND_NAME, openView } from "./open.js"

/**
 * @param {import("../v1/api.js").PluginInput} input
 * @returns {import("../v1/api.js").Hooks}
 */
export function createCommandHooks({ client, directory }) {
  const command = { template: "", description: COMMAND_DESCRIPTION }
  // False if the user defines a command with the same name.
  let isRegistered = false
  return {
    async config(config) {
      config.command = { [COMMAND_NAME]: command, ...config.command }
      isRegistered = config.command[COMMAND_NAME] === command
    },

    async "command.execute.before"(call) {
      if (call.command !== COMMAND_NAME || !isRegistered) return
      const toast = await openView(call.arguments, call.sessionID, directory)
      if (toast) await client.tui.showToast({ body: toast })
      // Throwing is the only way to stop opencode from sending the command as a prompt.
      throw new Error(toast?.message ?? "context-view is open beside this pane")
    },
  }
}
