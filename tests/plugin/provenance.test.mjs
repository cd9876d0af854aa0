// Attribution of edits, plugin name resolution and tool ownership.
import assert from "node:assert/strict"
import fs from "node:fs"
import os from "node:os"
import path from "node:path"
import { test } from "node:test"
import { createPart } from "../../assets/plugin/capture/part.js"
import { computeRanges } from "../../assets/plugin/capture/ranges.js"
import { attributeParts } from "../../assets/plugin/provenance/attribution.js"
import { PluginRegistry } from "../../assets/plugin/provenance/plugin-registry.js"
import { parseCallerFiles } from "../../assets/plugin/provenance/stack.js"
import { findToolOwners } from "../../assets/plugin/provenance/tool-owners.js"
import { getRangeText } from "./store.mjs"

const BASE_PROMPT = "You are a careful assistant.\nRun the tests before each commit.\nKeep the answers short."

/** `promptsByPlugin` has the system prompt after each plugin runs. Returns `[plugin, text]` for each attributed text. */
function getAttributedTexts(promptsByPlugin) {
  const states = [[BASE_PROMPT], ...Object.values(promptsByPlugin)].map((texts) =>
    texts.map((text) => createPart("system", text)),
  )
  const accesses = Object.keys(promptsByPlugin).map((name, index) => ({
    callerFiles: [name],
    partsBefore: states[index],
  }))
  return attributeParts({ accesses, finalParts: states.at(-1) }, ([name]) => name).flatMap((part) => [
    ...(part.by ? [[part.by, part.text]] : []),
    ...(computeRanges(part, part.text, []).edits ?? []).map((edit) => [edit.by, getRangeText(part, edit)]),
  ])
}

function createTemporaryFiles(t, files) {
  const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "plugins-")))
  t.after(() => fs.rmSync(root, { recursive: true }))
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(root, name)), { recursive: true })
    fs.writeFileSync(path.join(root, name), content)
  }
  return (name) => path.join(root, name)
}

test("no text is attributed to a plugin that only reads, deletes or reorders", () => {
  assert.deepEqual(
    getAttributedTexts({
      reads: [BASE_PROMPT],
      deletes: [BASE_PROMPT.replace("Run the tests before each commit.\n", "")],
    }),
    [],
  )
  assert.deepEqual(
    getAttributedTexts({ a: [BASE_PROMPT, "Remember this."], reorders: ["Remember this.", BASE_PROMPT] }),
    [["a", "Remember this."]],
  )
})

test("text keeps its author when a later plugin concatenates the parts or adds text around it", () => {
  assert.deepEqual(
    getAttributedTexts({ a: [BASE_PROMPT, "Größe 😀 matters."], b: [`First. ${BASE_PROMPT}\nGröße 😀 matters.`] }),
    [
      ["b", "First. "],
      ["b", "\n"],
      ["a", "Größe 😀 matters."],
    ],
  )
})

test("a replaced word or prompt is attributed in full", () => {
  assert.deepEqual(getAttributedTexts({ a: [BASE_PROMPT.replace("tests", "toasts")] }), [["a", "toasts"]])
  assert.deepEqual(getAttributedTexts({ a: ["You write poems."] }), [["a", "You write poems."]])
})

test("a stack trace distinguishes opencode, a plugin and a caller with no frame", () => {
  const hostFrame = "    at run (/$bunfs/root/chunk.js:1:2)"
  const formatStack = (...frames) => ["Error", ...frames, hostFrame, "    at /outer.js:1:1"].join("\n")
  assert.equal(parseCallerFiles(formatStack()), undefined)
  assert.deepEqual(parseCallerFiles(formatStack("    at assign (unknown)")), [])
  assert.deepEqual(
    parseCallerFiles(formatStack("    at f (/a b/lib (1).js:1:2)", "    at async file:///p.ts?v=1:3:4")),
    ["/a b/lib (1).js", "/p.ts"],
  )
})

test("a plugin has its package's name, but not that of a project or a library", (t) => {
  const resolvePath = createTemporaryFiles(t, {
    "package.json": '{ "name": "users-app" }',
    "scripts/notes.js": "",
    "own/package.json": '{ "name": "@acme/own", "main": "dist/main.js" }',
    "own/dist/main.js": "",
    "node_modules/@acme/listed/package.json": '{ "name": "@acme/listed" }',
    "node_modules/lodash/package.json": '{ "name": "lodash" }',
  })
  const { resolvePluginName } = new PluginRegistry([
    resolvePath("scripts/notes.js"),
    resolvePath("own/dist/main.js"),
    "@acme/listed@1.2",
  ])
  const library = resolvePath("node_modules/lodash/set.js")
  assert.deepEqual(
    [
      [resolvePath("scripts/notes.js")],
      [library, resolvePath("own/dist/hooks.js")],
      [resolvePath("node_modules/@acme/listed/index.js")],
      [library],
      [resolvePath("scripts/other.js")],
    ].map(resolvePluginName),
    ["notes", "@acme/own", "@acme/listed", "", ""],
  )
})

test("a tool has an owner only if a plugin's source code identifies it", (t) => {
  const resolvePath = createTemporaryFiles(t, {
    "a.js": "recall 'Recall a note.' both 'Shared words.' loaded",
    "b.js": "both 'Shared words.'",
  })
  const createTool = (name, description) => ({ key: name, name, description, isCustom: true })
  const tools = [
    createTool("recall", "Recall a note."),
    createTool("both", "Shared words."),
    createTool("loaded", "From a file."),
    createTool("new", "By opencode."),
  ]
  const findOwnersInFiles = (...files) => findToolOwners(tools, new PluginRegistry(files), files)
  assert.deepEqual(findOwnersInFiles(resolvePath("a.js"), resolvePath("b.js")), {
    recall: "a",
    both: "",
    loaded: "",
    new: "",
  })
  assert.deepEqual(findOwnersInFiles(resolvePath("a.js")), { recall: "a", both: "a", loaded: "a", new: "" })
})
