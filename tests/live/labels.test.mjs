// Labels made from what the real opencode sends: an instruction URL, attachments and a shell call.
import assert from "node:assert/strict"
import { once } from "node:events"
import http from "node:http"
import { test } from "node:test"
import { startTestLab } from "./lab/lab.mjs"

for (const host of ["v1", "v2"]) {
  test(`${host}: labels name each source, and contain no credential or argument`, async (t) => {
    const server = http.createServer((_, response) => response.end("REMOTERULEMARK Sort the imports.\n"))
    await once(server.listen(0, "127.0.0.1"), "listening")
    t.after(() => server.close())
    const url = `http://127.0.0.1:${server.address().port}/rules.md`
    const lab = await startTestLab(t, { host, config: { mcp: {}, instructions: [`${url}?token=LABELCANARY`] } })
    await lab.installPlugin()
    lab.writeFile("project/notes.txt", "ATTACHEDMARK\n")
    const replies = [
      { toolCall: lab.createShellCall("cd . && KEY=LABELCANARY git status LABELCANARY") },
      { text: "Done." },
    ]
    await lab.runTurn("Go.", replies, ["--file", "notes.txt"])

    const findItem = async (text) => (await lab.queryJson("search", text)).items[0]
    assert.equal((await findItem("REMOTERULEMARK")).source.name, url)
    // On 2.x, `run --file` pastes a text file into the prompt, so there is no attachment and no path.
    assert.equal((await findItem("ATTACHEDMARK")).path, host === "v1" ? `${lab.project}/notes.txt` : null)
    assert.equal((await findItem("KEY=LABELCANARY")).command, "git status")
    for (const args of [["injections"], ["timeline", "--json"], ["diff", "--json"], ["export", "-"]]) {
      const { code, stdout, stderr } = await lab.runContextView(...args)
      assert.ok(code === 0 && stdout, `${args.join(" ")} exited with ${code}: ${stderr}`)
      assert.doesNotMatch(stdout, /LABELCANARY/, args.join(" "))
    }
  })
}
