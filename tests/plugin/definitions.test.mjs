// Tests the evidence for definitions, commands and renamed tools, and the file that outlives a capture.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { createToolPart } from "../../assets/plugin/capture/part.js"
import { PluginRegistry } from "../../assets/plugin/provenance/plugin-registry.js"
import { AuthorsFile, pruneAuthorsFiles, removeAuthorsFile } from "../../assets/plugin/store/authors.js"
import { ConfigTracker } from "../../assets/plugin/v1/config-tracker.js"
import { ToolNameResolver } from "../../assets/plugin/v1/tool-names.js"
import { matchTemplate } from "../../assets/plugin/v2/command-files.js"
import { createTemporaryStore } from "./mock-host.mjs"

test("watching the config changes neither its keys nor its values, and records no server settings or URLs", () => {
  const createConfig = () => ({ agent: { lead: { prompt: "Lead." }, build: { model: "a/b" } }, command: {} })
  const [config, tracker] = [createConfig(), new ConfigTracker("/project")]
  tracker.watchConfig(config)
  assert.deepEqual([structuredClone(config), "mcp" in config], [createConfig(), false])
  config.mcp = { helper: { url: "https://SECRET@example.test" } }
  config.instructions = ["https://SECRET@example.test", "rules.md"]
  assert.deepEqual(tracker.collectDefinitions(new PluginRegistry(["kit"])), {
    prompts: { lead: "" },
    subagents: { lead: "" },
    servers: { helper: "kit" },
    paths: { "/project/rules.md": "kit" },
  })
  assert.ok(Object.values(Object.getOwnPropertyDescriptors(config)).every(({ get }) => !get))
})

test("tool names are restored only if descriptions show a rename", () => {
  const resolver = new ToolNameResolver()
  for (const id of ["read", "grep", "edit"]) resolver.addDefinition(id, `The ${id} tool.`)
  const restoreNames = (descriptions) => {
    const tools = Object.entries(descriptions).map(([name, description]) => createToolPart(name, description))
    return resolver.restoreNames(tools, ["my docs"]).map(({ name }) => name)
  }
  const renamedTools = { mcp_Read: "The read tool.", search: "The grep tool.", mcp_Edit: "", mcp_My_docs_getPage: "" }
  assert.deepEqual(restoreNames(renamedTools), ["read", "grep", "edit", "my_docs_getPage"])
  assert.deepEqual(restoreNames({ read: "The read tool.", files_grep: "The grep tool." }), ["read", "files_grep"])
})

test("a prompt matches a template only if it has all of its fixed text", () => {
  const fixedText = "Review the change for unchecked errors and missing tests."
  for (const [template, prompt, expected] of [
    [`\n${fixedText}\r\n`, `${fixedText}\n\nlib`, ["lib"]],
    [`$1: ${fixedText} !\`git diff\` $2`, `a: ${fixedText}`, ["a"]],
    [`${fixedText} !\`git diff\` Focus on $ARGUMENTS`, `${fixedText} +line Focus on lib`, ["lib"]],
    [`${fixedText} $1 Be brief.`, `${fixedText} lib`, undefined],
    ["Run the tests.", "Run the tests.", undefined],
  ])
    assert.deepEqual(matchTemplate(template, prompt), expected, template)
})

test("an authors file is removed with its session or after a year, and a foreign file is kept", async (t) => {
  const directory = path.join(createTemporaryStore(t), "authors")
  for (const id of ["ses_deleted", "ses_old", "ses_recent"]) new AuthorsFile(id).addAttribution("key", { by: "memo" })
  fs.writeFileSync(path.join(directory, "ses_foreign"), "Notes.")
  new AuthorsFile("ses_foreign").addAttribution("key", { by: "memo" })
  for (const id of ["ses_old", "ses_foreign"]) fs.utimesSync(path.join(directory, id), 0, 0)
  await removeAuthorsFile("ses_deleted")
  await pruneAuthorsFiles()
  assert.deepEqual(fs.readdirSync(directory), ["ses_foreign", "ses_recent"])
  assert.equal(fs.readFileSync(path.join(directory, "ses_foreign"), "utf8"), "Notes.")
  assert.equal(new AuthorsFile("ses_recent").findAttribution("key").by, "memo")
})
