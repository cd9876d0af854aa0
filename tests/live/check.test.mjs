// `check` on a probe of the real opencode.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { startTestLab } from "./lab/lab.mjs"

async function runProbe(lab, ...args) {
  const { code, stderr, stdout } = await lab.runContextView("probe", "--timeout", "100", ...args)
  assert.equal(code, 0, stderr)
  return stdout
}

for (const host of ["v1", "v2"]) {
  test(`${host}: check resolves every form of a path, and refuses a probe whose input files changed`, async (t) => {
    const lab = await startTestLab(t, { host, config: { mcp: {} } })
    const config = { instructions: ["rules/*.md"], agent: { review: { prompt: "{file:./review.txt}" } } }
    lab.writeFile("project/opencode.json", JSON.stringify(config))
    lab.writeFile("project/review.txt", "Review.")
    lab.writeFile("project/lib/AGENTS.md", "Library rule. ".repeat(200))
    lab.writeFile("project/app/AGENTS.md", "Application rule.")
    lab.writeFile("home/base.json", await runProbe(lab, "--dir", "lib", "--json"))
    const runCheck = (...args) => lab.runContextView("check", "--session", "probe", "--dir", "lib", ...args)

    const absolutePath = path.join(lab.project, "lib/AGENTS.md")
    const names = ["lib/AGENTS.md", "./LIB/agents.md", "lib\\AGENTS.md", "app/../lib//AGENTS.md", absolutePath]
    const budgets = [...names, "~/.config/opencode/AGENTS.md"].map((name) => `'${name}' = 1\n`)
    lab.writeFile("project/.context-budget.toml", `[sources]\n${budgets.join("")}`)
    const verdicts = JSON.parse((await runCheck("--json")).stdout).budgets
    assert.deepEqual(
      verdicts.map(({ ok }) => ok),
      budgets.map(() => false),
    )
    lab.writeFile("project/.context-budget.toml", '[sources]\n"AGENTS.md" = 100\n"app/AGENTS.md" = 1\n')

    for (const [file, content, expectedChange] of [
      ["project/AGENTS.md", "Edited.", "edited"],
      ["project/lib/AGENTS.md", null, "removed"],
      ["project/rules/new.md", "New.", "added"],
      ["project/review.txt", "Edited.", "edited"],
      ["project/opencode.json", null, "removed"],
      ["project/.opencode/skills/new/SKILL.md", "---\nname: new\ndescription: New.\n---\n", "added"],
      ["project/.opencode/skills/release/SKILL.md", null, "removed"],
      ["project/.opencode/plugins/new.js", "export default {}", "added"],
      ["home/.config/opencode/opencode.json", "{}", "edited"],
    ]) {
      const target = path.join(lab.directory, file)
      const original = fs.existsSync(target) ? fs.readFileSync(target) : null
      const setContent = (newContent) => (newContent === null ? fs.rmSync(target) : lab.writeFile(file, newContent))
      setContent(content)
      const { code, stderr } = await runCheck()
      assert.equal(code, 2, file)
      assert.ok(stderr.includes(`${target} was ${expectedChange}`), stderr)
      setContent(original)
    }
    // Restored content has new modification times, as after `git checkout`.
    const { code, stderr } = await runCheck("--baseline", path.join(lab.home, "base.json"))
    assert.equal(code, 0, stderr)
  })
}
