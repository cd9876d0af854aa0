// The plugin as an npm package, packed here and served by a registry on loopback.
import assert from "node:assert/strict"
import { once } from "node:events"
import fs from "node:fs"
import http from "node:http"
import path from "node:path"
import { test } from "node:test"
import { OPENCODE_BINARIES, startTestLab } from "./lab/lab.mjs"

const PLUGIN_DIRECTORY = path.join(import.meta.dirname, "../../assets/plugin")
const manifest = JSON.parse(fs.readFileSync(path.join(PLUGIN_DIRECTORY, "package.json"), "utf8"))

async function startRegistry(t, lab) {
  const packResult = await lab.runCommand("npm", [
    "pack",
    "--json",
    "--pack-destination",
    lab.directory,
    PLUGIN_DIRECTORY,
  ])
  const [{ filename, integrity }] = JSON.parse(packResult.stdout)
  const server = http.createServer(({ url }, response) => {
    if (url === `/${filename}`) return response.end(fs.readFileSync(path.join(lab.directory, filename)))
    if (url !== `/${manifest.name}`) return response.writeHead(404).end("{}")
    const release = { ...manifest, dist: { tarball: `${registryUrl}/${filename}`, integrity } }
    const { name, version } = manifest
    response.setHeader("content-type", "application/json")
    response.end(JSON.stringify({ name, "dist-tags": { latest: version }, versions: { [version]: release } }))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  const registryUrl = `http://127.0.0.1:${server.address().port}`
  t.after(() => server.close().closeAllConnections())
  return registryUrl
}

for (const [host, installArguments] of [
  ["v1", ["plugin", "--global"]],
  ["v2", ["plugin", "add"]],
]) {
  test(`${host}: \`opencode ${installArguments.join(" ")}\` installs the package, and the plugin records`, async (t) => {
    const lab = await startTestLab(t, { host })
    Object.assign(lab.env, { npm_config_registry: await startRegistry(t, lab), npm_config_offline: "false" })
    const installResult = await lab.runCommand(OPENCODE_BINARIES[host], [...installArguments, manifest.name])
    assert.equal(installResult.code, 0, installResult.stdout + installResult.stderr)
    await lab.runTurn("hello")
    assert.equal((await lab.queryJson("usage")).source, "capture")
    assert.equal((await lab.queryJson("doctor")).ok, true)

    assert.match((await lab.installPlugin()).stderr, /also lists opencode-context-view/)
    await lab.runTurn("again")
    assert.equal((await lab.queryJson("timeline")).requests.length, 2)
  })
}
