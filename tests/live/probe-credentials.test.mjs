// A probe with placeholder cloud credentials in the home directory, and a loopback mock as every token endpoint.
import assert from "node:assert/strict"
import { once } from "node:events"
import fs from "node:fs"
import http from "node:http"
import path from "node:path"
import { test } from "node:test"
import { startTestLab } from "./lab/lab.mjs"

/** Returns a function that lists the credential files that were read, and the requests that the mock received. */
async function addCredentials(t, lab) {
  const requests = []
  const server = http.createServer((request, response) => {
    requests.push(request.url)
    response.writeHead(400).end("{}")
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  t.after(() => server.close())
  const host = `127.0.0.1:${server.address().port}`
  lab.writeFile("home/subject-token", "PLACEHOLDER")
  const files = {
    ".aws/config": "[default]\nregion = us-east-1\n",
    ".aws/credentials": "[default]\naws_access_key_id = PLACEHOLDER\naws_secret_access_key = PLACEHOLDER\n",
    ".config/gcloud/application_default_credentials.json": JSON.stringify({
      type: "external_account",
      audience: "placeholder",
      subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
      token_url: `http://${host}/token`,
      credential_source: { file: path.join(lab.home, "subject-token") },
    }),
  }
  for (const [file, content] of Object.entries(files)) {
    lab.writeFile(`home/${file}`, content)
    // With `relatime`, a read updates an access time that is older than the modification time.
    fs.utimesSync(path.join(lab.home, file), 0, new Date())
  }
  Object.assign(lab.env, {
    AWS_PROFILE: "default",
    AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://${host}`,
    GCE_METADATA_HOST: host,
    GITLAB_INSTANCE_URL: `http://${host}`,
    GITLAB_TOKEN: "PLACEHOLDER",
    GOOGLE_CLOUD_PROJECT: "placeholder",
  })
  const listReadFiles = () => Object.keys(files).filter((file) => fs.statSync(path.join(lab.home, file)).atimeMs > 0)
  return { listReadFiles, requests }
}

const MODELS = [
  "google-vertex/gemini-3.5-flash",
  "google-vertex-anthropic/claude-sonnet-5@default",
  "amazon-bedrock/us.anthropic.claude-sonnet-4-6",
]

for (const host of ["v1", "v2"]) {
  test(`${host}: a probe reads no cloud credentials and requests no token`, async (t) => {
    const lab = await startTestLab(t, { host, config: { mcp: {} } })
    const { listReadFiles, requests } = await addCredentials(t, lab)
    for (const name of MODELS) {
      const model = host === "v2" ? name.replace("vertex-anthropic", "vertex") : name
      const { code, stderr, stdout } = await lab.runContextView("probe", "--timeout", "100", "--model", model, "--json")
      assert.deepEqual([listReadFiles(), requests], [[], []], model)
      assert.equal(code, 0, `${model}: ${stderr}`)
      assert.ok(
        JSON.parse(stdout).items.some(({ category }) => category === "builtin_tools"),
        model,
      )
    }
    fs.readFileSync(path.join(lab.home, ".aws/config"))
    assert.deepEqual(listReadFiles(), [".aws/config"], "the file system must record access times")
  })

  test(`${host}: an MCP server in a probe has the user's credential variables`, async (t) => {
    const script = 'env >"$HOME/server.env"; echo "ARGUMENT=$2" >>"$HOME/server.env"; exec "$0" "$1"'
    const server = path.join(import.meta.dirname, "lab/mcp.mjs")
    const command = ["sh", "-c", script, process.execPath, server, "{env:AWS_CONFIG_FILE}"]
    const environment = { COPY: "{env:AWS_CONFIG_FILE}", CLOUDSDK_CONFIG: "configured" }
    const lab = await startTestLab(t, { host, config: { mcp: { cloud: { type: "local", command, environment } } } })
    lab.env.AWS_CONFIG_FILE = "original"
    const cacheDirectory = path.join(lab.directory, "cache")
    const { code, stderr, stdout } = await lab.runContextView(
      "probe",
      "--timeout",
      "100",
      "--cache-dir",
      cacheDirectory,
    )
    assert.equal(code, 0, stderr)
    assert.match(stdout, /cloud/)
    const variables = fs.readFileSync(path.join(lab.home, "server.env"), "utf8").split("\n")
    assert.deepEqual(
      variables.filter((line) => /^(AWS|AZURE|GITLAB|GOOGLE|CLOUDSDK|COPY|ARGUMENT)/.test(line)).sort(),
      ["ARGUMENT=original", "AWS_CONFIG_FILE=original", "CLOUDSDK_CONFIG=configured", "COPY=original"],
    )
  })
}
