import { execFileSync } from "node:child_process"

export default {
  id: "git-context",
  server: async ({ directory }) => ({
    "experimental.chat.system.transform": async (_, output) => {
      const branch = String(execFileSync("git", ["branch", "--show-current"], { cwd: directory })).trim()
      output.system.push(`<git>\nCurrent branch: ${branch}\nDefault branch: main\nNever push without asking.\n</git>`)
    },
  }),
}
