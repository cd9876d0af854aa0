// Verifies that the real opencode loads the files that `install` writes.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { getLabStoreDirectory } from "../plugin/store.mjs"
import { OPENCODE_BINARIES, startTestLab } from "./lab/lab.mjs"
import { createInjectingPlugin } from "./lab/scenarios.mjs"

const getConfigPath = (lab) => path.join(lab.home, ".config/opencode/opencode.json")

/** Asserts that exactly one request was recorded and, if `isAttributed`, that `memo` is the source of its text. */
async function assertCaptured(lab, { isAttributed = true } = {}) {
  const usage = await lab.queryJson("usage")
  const billedUsage = lab.provider.requests.findLast(({ kind }) => kind === "primary").usage
  assert.deepEqual([usage.source, usage.used], ["capture", billedUsage.input + billedUsage.output])
  assert.equal((await lab.queryJson("timeline")).requests.length, 1)
  if (isAttributed) assert.equal((await lab.queryJson("search", "PLUGINMARK")).items[0].source.name, "memo")
}

/** Lists a plugin in a config that has a byte order mark, a comment, CRLF and a trailing comma. */
function addMemoPlugin(lab) {
  lab.writeFile("home/.config/opencode/memo/index.js", createInjectingPlugin("memo", '"PLUGINMARK"'))
  const config = {
    $schema: "https://opencode.ai/config.json",
    ...JSON.parse(fs.readFileSync(getConfigPath(lab), "utf8")),
  }
  const text = JSON.stringify({ ...config, plugin: ["./memo"] }, null, "\t").replace(/\n}$/, ", // mine\n}")
  fs.writeFileSync(getConfigPath(lab), `\ufeff${text.replaceAll("\n", "\r\n")}`)
}

for (const host of ["v1", "v2"]) {
  test(`${host}: install puts the plugin first, and uninstall reverts every change`, async (t) => {
    const lab = await startTestLab(t, { host })
    addMemoPlugin(lab)
    lab.writeFile("home/.config/opencode/plugin/early.js", createInjectingPlugin("early", '"EARLYMARK"'))
    const original = fs.readFileSync(getConfigPath(lab))
    await lab.installPlugin()
    await lab.runTurn("hello")
    await assertCaptured(lab)
    assert.equal((await lab.queryJson("search", "EARLYMARK")).items[0].source.name, "early")
    const doctor = await lab.queryJson("doctor")
    assert.ok(doctor.checks.length > 0)
    assert.deepEqual(
      doctor.checks.filter(({ status }) => status !== "ok"),
      [],
    )

    assert.ok(fs.existsSync(getLabStoreDirectory(lab)))
    assert.equal((await lab.runContextView("uninstall")).code, 0)
    assert.deepEqual(fs.readFileSync(getConfigPath(lab)), original)
    await lab.runTurn("again")
    assert.ok(!fs.existsSync(getLabStoreDirectory(lab)))
  })
}

for (const flags of [[], ["--no-config-edit"]]) {
  test(`capture survives an upgrade from 1.x to 2.x after install ${flags}`, async (t) => {
    const lab = await startTestLab(t, { host: "v1" })
    addMemoPlugin(lab)
    await lab.installPlugin(...flags)
    await lab.runTurn("hello")
    await assertCaptured(lab, { isAttributed: !flags.length })

    lab.env.PATH = `${path.dirname(OPENCODE_BINARIES.v2)}:${lab.env.PATH}`
    const upgraded = await lab.runCommand(OPENCODE_BINARIES.v2, ["run", "--standalone", "--print-logs", "hello"])
    assert.equal(upgraded.code, 0)
    assert.doesNotMatch(upgraded.stderr, /failed to load plugin|must be a directory/)
    await assertCaptured(lab)
  })
}

test("1.x records once when it loads the plugin twice", async (t) => {
  const lab = await startTestLab(t, { host: "v1" })
  await lab.installPlugin("--no-config-edit")
  const loaderPath = path.join(lab.home, ".config/opencode/plugin/0-context-view.js")
  const text = fs.readFileSync(loaderPath)
  await lab.installPlugin()
  fs.writeFileSync(loaderPath, text)
  await lab.runTurn("hello")
  await assertCaptured(lab, { isAttributed: false })
})
