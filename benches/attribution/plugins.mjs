// The measured plugins, each with a function that turns off its network features in a lab.
const CONFIG_DIRECTORY = "home/.config/opencode"

export const PLUGINS = {
  "oh-my-opencode"(lab) {
    Object.assign(lab.env, {
      OMO_DISABLE_POSTHOG: "1",
      OMO_SEND_ANONYMOUS_TELEMETRY: "0",
      OMO_DISABLE_PROCESS_CLEANUP: "1",
    })
    const settings = {
      telemetry: false,
      auto_update: false,
      disabled_mcps: ["websearch", "context7", "grep_app"],
      disabled_hooks: ["auto-update-checker", "comment-checker"],
      model_capabilities: { auto_refresh_on_start: false },
      codegraph: { enabled: false, auto_init: false, auto_provision: false, daemon: false },
    }
    lab.writeFile(`${CONFIG_DIRECTORY}/oh-my-opencode.json`, JSON.stringify(settings))
  },
  // It checks for updates only when it runs as an MCP server.
  "context-mode"() {},
  "@tarquinen/opencode-dcp"(lab) {
    lab.writeFile(`${CONFIG_DIRECTORY}/dcp.jsonc`, JSON.stringify({ autoUpdate: false }))
  },
  "@qltk/mnemo"(lab) {
    Object.assign(lab.env, {
      OPENCODE_MEMORY_FORK_MODEL_PROVIDER: "lab",
      OPENCODE_MEMORY_FORK_MODEL_ID: "claude-sonnet-4-5",
      OPENCODE_MEMORY_FORK_MODEL_FALLBACK: "claude-sonnet-4-5",
      OPENCODE_MEMORY_DREAM_WINDOW_START: "00:00",
      OPENCODE_MEMORY_DREAM_WINDOW_END: "00:00",
    })
  },
}
