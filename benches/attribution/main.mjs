// Plays one turn on opencode 1.x without and with each plugin, and compares the last requests.
import fs from "node:fs"
import path from "node:path"
import { getPackageDirectory, startLab } from "../../tests/live/lab/lab.mjs"
import { listPrimaryRequests } from "../../tests/live/lab/requests.mjs"
import { PLUGINS } from "./plugins.mjs"

const MIN_ATTRIBUTED_SHARE = 0.9
const PROMPT_MARKER = "USERMARK"

const sumTokens = (items) => items.reduce((sum, { tokens }) => sum + tokens, 0)
const formatPercent = (share) => `${(share * 100).toFixed(1)}%`

/** Returns the billed input of the last request, with its injections and usage. `plugin` is an npm package's name. */
async function measureTurn(plugin) {
  const lab = await startLab({ host: "v1", config: { mcp: {}, plugin: plugin ? [plugin] : [] } })
  try {
    if (plugin) {
      const cacheDirectory = path.join(lab.home, `.cache/opencode/packages/${plugin}@latest`)
      fs.mkdirSync(cacheDirectory, { recursive: true })
      const modulesDirectory = getPackageDirectory(plugin).slice(0, -plugin.length)
      fs.symlinkSync(modulesDirectory, path.join(cacheDirectory, "node_modules"))
      PLUGINS[plugin](lab)
    }
    await lab.installPlugin()
    lab.writeFile("project/notes.txt", "The widget service listens on port 8080.\n")
    const calls = [lab.createReadCall("notes.txt"), lab.createShellCall("echo done")]
    await lab.runTurn(
      PROMPT_MARKER,
      calls.map((toolCall) => ({ toolCall })),
    )
    // A plugin can send requests of its own, without the tool calls.
    const request = listPrimaryRequests(lab).findLast(({ raw }) => raw.includes('"tool_result"'))
    const { items } = await lab.queryJson("injections")
    return { inputTokens: request.usage.input, items, usage: await lab.queryJson("usage") }
  } finally {
    lab.close()
  }
}

/** The tokens by which the categories and injections that are not attributed to `plugin` exceed those of `baseline`. */
function listMisattributions({ items, usage }, baseline, isAttributed) {
  const listSizes = (items, { categories }) => {
    const injectionCategories = new Set(items.map(({ category }) => category))
    const groups = Map.groupBy(items, ({ category, name }) => `${category} ${path.basename(name)}`)
    return { groups, categories: categories.filter(({ id }) => !injectionCategories.has(id)) }
  }
  const [actual, expected] = [listSizes(items, usage), listSizes(baseline.items, baseline.usage)]
  return [
    ...[...actual.groups].map(([key, group]) => [
      key,
      sumTokens(group.filter((item) => !isAttributed(item))) - sumTokens(expected.groups.get(key) ?? []),
    ]),
    ...actual.categories.map(({ id, tokens }) => [
      id,
      tokens - (baseline.usage.categories.find((it) => it.id === id)?.tokens ?? 0),
    ]),
  ].filter(([, tokens]) => tokens > 0)
}

const baseline = await measureTurn()
const rows = {}
for (const plugin of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PLUGINS)) {
  const result = await measureTurn(plugin)
  const isAttributed = ({ source }) => source.via === plugin || (source.kind === "plugin" && source.name === plugin)
  const addedTokens = result.inputTokens - baseline.inputTokens
  const attributedTokens = sumTokens(result.items.filter(isAttributed))
  const misattributions = listMisattributions(result, baseline, isAttributed)
  const misattributedTokens = misattributions.reduce((sum, [, tokens]) => sum + tokens, 0)
  rows[plugin] = {
    added: addedTokens,
    attributed: attributedTokens,
    share: formatPercent(attributedTokens / addedTokens),
    misattributed: misattributedTokens,
  }
  const share = Math.min(attributedTokens, addedTokens - misattributedTokens) / addedTokens
  if (addedTokens > 0 && share >= MIN_ATTRIBUTED_SHARE) continue
  console.error(`${plugin} is below ${formatPercent(MIN_ATTRIBUTED_SHARE)}. Growth of other sources:`, misattributions)
  process.exitCode = 1
}
console.table(rows)
