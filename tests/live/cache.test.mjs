// Provokes each cause of a cache break in the real opencode, on every protocol and both major versions.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { setTimeout as sleep } from "node:timers/promises"
import { startTestLab } from "./lab/lab.mjs"
import { listPrimaryRequests } from "./lab/requests.mjs"
import { generateSourceCode } from "./lab/scenarios.mjs"

/** The provider options that the plugin `tuner` sets, and a string that they put on the wire. */
const REASONING_OPTIONS = {
  anthropic: [{ thinking: { type: "enabled", budgetTokens: 2345 } }, "2345"],
  chat: [{ reasoningEffort: "low" }, '"reasoning_effort":"low"'],
  responses: [{ reasoningEffort: "low" }, '"effort":"low"'],
  gemini: [{ thinkingConfig: { thinkingBudget: 2345 } }, "2345"],
}

/** A plugin whose hooks do nothing until the file `project/NAME.on` exists. */
function writeSwitchedPlugin(lab, name, { v1Hook, v1, v2 }) {
  const isOn = `fs.existsSync(${JSON.stringify(path.join(lab.project, `${name}.on`))})`
  lab.writeFile(
    `home/.config/opencode/plugins/${name}.js`,
    `import fs from "node:fs"
    export default {
      id: "${name}",
      server: async () => ({ "${v1Hook}": async (_, output) => { if (${isOn}) { ${v1} } } }),
      async setup(context) { await context.session?.hook("context", (event) => { if (${isOn}) { ${v2} } }) },
    }`,
  )
}

function writePlugins(lab) {
  const options = JSON.stringify(REASONING_OPTIONS[lab.api][0])
  writeSwitchedPlugin(lab, "notes", {
    v1Hook: "experimental.chat.system.transform",
    v1: 'output.system.push("NOTESMARK")',
    v2: 'event.system.push({ type: "text", text: "NOTESMARK" })',
  })
  writeSwitchedPlugin(lab, "pruner", {
    v1Hook: "experimental.chat.messages.transform",
    v1: "output.messages.splice(1, 1)",
    v2: "event.messages.splice(1, 2)",
  })
  writeSwitchedPlugin(lab, "tuner", {
    v1Hook: "chat.params",
    v1: `Object.assign(output.options, ${options})`,
    v2: `Object.assign(event.options, ${options})`,
  })
}

function createReadReply(lab, seed, fields) {
  lab.writeFile(`project/part${seed}.js`, generateSourceCode(seed))
  return { toolCall: lab.createReadCall(`part${seed}.js`), ...fields }
}

function updateProviderConfig(lab, update) {
  const file = path.join(lab.home, ".config/opencode/opencode.json")
  const config = JSON.parse(fs.readFileSync(file, "utf8"))
  update(config.provider.lab, Object.values(config.provider.lab.models)[0])
  fs.writeFileSync(file, JSON.stringify(config))
}

async function listBreaks(lab) {
  const { requests } = await lab.queryJson("timeline")
  return requests.flatMap(({ n: request, cache_break }) => (cache_break ? [{ request, ...cache_break }] : []))
}

const MISS = { usage: { cached: 0 } }

for (const host of ["v1", "v2"]) {
  for (const api of Object.keys(REASONING_OPTIONS))
    test(`${host} ${api}: each break in a turn has its cause`, async (t) => {
      const lab = await startTestLab(t, { host, api, config: { mcp: {} } })
      await lab.installPlugin()
      writePlugins(lab)
      const switchOn = (name) => ({ beforeResponse: () => lab.writeFile(`project/${name}.on`, "") })
      const search = (fields) => ({ toolCall: ["glob", { pattern: `*.${Math.random()}` }], ...fields })
      await lab.runTurn("Read.", [
        createReadReply(lab, 0),
        createReadReply(lab, 1),
        search(),
        search(switchOn("pruner")),
        search(),
        search(switchOn("notes")),
        search(),
        search(switchOn("tuner")),
        search(MISS),
        search(),
        { text: "Read.", ...MISS },
      ])
      const { raw } = listPrimaryRequests(lab).at(-1)
      assert.ok(raw.includes(REASONING_OPTIONS[api][1]) && raw.includes("NOTESMARK"), "the plugins had no effect")

      const breaks = await listBreaks(lab)
      assert.deepEqual(
        breaks.map(({ request, cause, source }) => [request, cause, source?.name]),
        [
          [5, "changed", "pruner"],
          [7, "changed", "notes"],
          [9, "settings", undefined],
          [11, "provider", undefined],
        ],
      )
      assert.match(
        breaks[0].text,
        /extra\): plugin pruner removed .*, which saves ≈[\d.]+k tokens \(\$.*\) on each request/,
      )
    })

  test(`${host}: each break between turns has its cause`, async (t) => {
    const agent = { reviewer: { mode: "primary", prompt: "Review the code.", steps: 3 } }
    const lab = await startTestLab(t, { host, config: { mcp: {}, agent } })
    await lab.installPlugin()
    // The mock provider accepts a lifetime that is short enough to wait for.
    const setLifetime = (ttl) =>
      updateProviderConfig(lab, (provider) => {
        provider.options.cache = { ttl }
      })
    updateProviderConfig(lab, (provider, model) => {
      model.variants = { deep: REASONING_OPTIONS.anthropic[0] }
      if (host === "v1") model.options = { cacheControl: { type: "ephemeral", ttl: "1h" } }
      provider.models["claude-opus-4-8"] = model
    })
    if (host === "v2") setLifetime("1h")
    await lab.runTurn("Read.", [createReadReply(lab, 0), { text: "Read." }])
    assert.ok(listPrimaryRequests(lab).at(-1).raw.includes('"ttl":"1h"'), "the lifetime was not sent")
    assert.match((await lab.runContextView("status")).stdout, /cache 5\dm, then ≈\$0\.\d\d/)

    const selectVariant = (model) =>
      host === "v1" ? ["--model", `lab/${model}`, "--variant", "deep"] : ["--model", `lab/${model}#deep`]
    const flags = [...selectVariant("claude-sonnet-4-5"), "--agent", "reviewer"]
    await lab.runTurn("Think.", [{ text: "Done.", ...MISS }], selectVariant("claude-sonnet-4-5"))
    await lab.runTurn("Review.", [{ text: "Done." }], flags)
    await lab.runTurn(
      "Again.",
      [{ text: "Done.", ...MISS }],
      [...selectVariant("claude-opus-4-8"), "--agent", "reviewer"],
    )
    assert.deepEqual(
      (await listBreaks(lab)).map(({ text }) => text.split(": ")[1]),
      [
        "the variant changed from default to deep",
        "the agent changed from build to reviewer",
        "the model changed, and each has its own cache",
      ],
    )
    if (host === "v1") return

    setLifetime("3s")
    lab.startNewSession()
    const delayedReply = createReadReply(lab, 1, { beforeResponse: () => sleep(3100) })
    await lab.runTurn("Read.", [createReadReply(lab, 0), delayedReply, { text: "Read.", ...MISS }])
    assert.deepEqual(
      (await listBreaks(lab)).map(({ cause }) => cause),
      ["expired"],
    )

    setLifetime("1h")
    lab.startNewSession()
    await lab.runTurn("Read.", [createReadReply(lab, 0), createReadReply(lab, 1), { text: "Read.", ...MISS }], flags)
    assert.match((await listBreaks(lab))[0].text, /the tool choice changed from default to none/)
  })
}
