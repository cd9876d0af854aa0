// The instruction files and skills that context-view finds on disk, compared with those that opencode sends.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { startTestLab } from "./lab/lab.mjs"

async function listSources(lab) {
  const { items } = await lab.queryJson("injections")
  const sources = items.map(({ source }) => source)
  const isOnDisk = ({ kind, name }) => kind === "file" || (kind === "skill" && name.startsWith("test-"))
  return sources
    .filter(isOnDisk)
    .map(({ name }) => name)
    .sort()
}

for (const host of ["v1", "v2"]) {
  test(`${host}: the files found on disk are those that opencode sends, with symlink cycles`, async (t) => {
    const instructions = [
      "**/RULES.md",
      "packages/**/STYLE.md",
      "{docs/a,.hidden}/*.md",
      "packages/a/node_modules/*/LINKED.md",
      "~/notes/*.md",
      "~/nested/*/*.md",
    ]
    const lab = await startTestLab(t, { host, config: { instructions, mcp: {} } })
    const packageFiles = [..."abc"].flatMap((name) =>
      ["RULES", "STYLE", "LINKED"].map((stem) => `project/packages/${name}/${stem}.md`),
    )
    const projectFiles = ["docs/a/x.md", "docs/a/.y.md", ".hidden/RULES.md", "ignored/RULES.md", "docs/rules.md"]
    const homeFiles = ["home/notes/x.md", "home/notes/.y.md", "home/nested/a/x.md"]
    for (const file of [...packageFiles, ...projectFiles.map((file) => `project/${file}`), ...homeFiles]) {
      lab.writeFile(file, `The rule of ${file}.\n`)
    }
    lab.writeFile("project/.gitignore", "ignored\n")
    for (const [from, to] of ["ab", "ba", "ac", "ca"]) {
      fs.mkdirSync(path.join(lab.project, `packages/${from}/node_modules`), { recursive: true })
      fs.symlinkSync(`../../${to}`, path.join(lab.project, `packages/${from}/node_modules/${to}`))
    }
    const skillFiles = {
      "test-deep": ".opencode/skills/1/2/3/4/5/6/7/test-deep/SKILL.md",
      "test-dependency": ".opencode/skills/node_modules/test-dependency/SKILL.md",
      "test-flat": ".opencode/skills/test-flat.md",
      "test-hidden": ".opencode/skills/.hidden/test-hidden/SKILL.md",
      "test-linked": "vendor/test-linked/SKILL.md",
      "test-shared": ".claude/skills/.hidden/test-shared/SKILL.md",
    }
    for (const [name, file] of Object.entries(skillFiles)) {
      lab.writeFile(`project/${file}`, `---\nname: ${name}\ndescription: A skill.\n---\nText.\n`)
    }
    fs.symlinkSync("../../vendor", path.join(lab.project, ".opencode/skills/vendor"))
    fs.symlinkSync(".", path.join(lab.project, "vendor/cycle"))

    // context-view reads the major version from a session in the database.
    await lab.runTurn("Hello.")
    const foundOnDisk = await listSources(lab)
    await lab.installPlugin()
    lab.startNewSession()
    await lab.runTurn("Hello.")
    assert.equal((await lab.queryJson("usage")).source, "capture")
    assert.deepEqual(foundOnDisk, await listSources(lab))
    assert.ok(foundOnDisk.includes("test-linked"))
  })
}
