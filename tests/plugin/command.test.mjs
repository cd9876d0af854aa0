// The arguments that `/context` passes to the binary.
import assert from "node:assert/strict"
import fs from "node:fs"
import os from "node:os"
import path from "node:path"
import { test } from "node:test"
import { openView } from "../../assets/plugin/command/open.js"

test("cost covers the project, and the other views the current session", async () => {
  using directory = fs.mkdtempDisposableSync(path.join(os.tmpdir(), "context-view-"))
  fs.writeFileSync(path.join(directory.path, "context-view"), "")
  // Outside tmux, the toast holds the command line.
  Object.assign(process.env, { PATH: directory.path, TMUX: "" })
  assert.match((await openView("cost", "ses_1", "/widget")).message, /context-view cost --dir \/widget$/)
  assert.match((await openView("", "ses_1", "/widget")).message, /context-view usage --session ses_1 --dir \/widget$/)
})
