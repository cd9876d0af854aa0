// Registers `/context` on 2.x. This entry point runs in the TUI's process; index.js runs in the shared service.
import { COMMAND_DESCRIPTION, COMMAND_NAME, openView } from "./command/open.js"

export default {
  id: "context-view",

  // On 1.x, `opencode plugin` also registers this entry point, and requires this function.
  async tui() {},

  /** @param {import("./v2/api.js").TuiContext} context */
  setup(context) {
    async function runCommand(viewPrefix = "") {
      const { sessionID } = context.ui.router.current()
      const location = (sessionID && context.data.session.get(sessionID)?.location) || context.location
      const toast = await openView(viewPrefix, sessionID, location?.directory ?? process.cwd())
      if (toast) context.ui.toast.show(toast)
    }
    const command = {
      id: "context-view.open",
      title: COMMAND_DESCRIPTION,
      group: "Session",
      palette: true,
      slash: { name: COMMAND_NAME, arguments: true },
      run: runCommand,
    }
    context.keymap.layer(() => ({ mode: "global", commands: [command] }))
  },
}
