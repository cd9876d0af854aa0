// Sessions that are deleted while the plugin is not loaded, and sessions of other databases.
import assert from "node:assert/strict"
import fs from "node:fs"
import path from "node:path"
import { test } from "node:test"
import { getLabStoreDirectory, listFilesRecursively, readSessions } from "../plugin/store.mjs"
import { OPENCODE_BINARIES, startTestLab } from "./lab/lab.mjs"
import { waitUntil } from "./lab/wait.mjs"

for (const host of ["v1", "v2"]) {
  test(`${host}: the next start of opencode erases a deleted session, and no session of another database`, async (t) => {
    const lab = await startTestLab(t, { host })
    await lab.installPlugin()
    await lab.runTurn("DELETEDMARK", [{ toolCall: lab.createSubagentCall("DELETEDMARK") }])
    const deletedSessions = readSessions(getLabStoreDirectory(lab))
    const databasePath = fs.realpathSync(path.join(lab.home, ".local/share/opencode/opencode.db"))
    assert.deepEqual(
      deletedSessions.map(({ database }) => database.path),
      [databasePath, databasePath],
    )

    for (const database of ["other.db", ":memory:"]) {
      lab.env.OPENCODE_DB = database
      lab.startNewSession()
      await lab.runTurn("KEPTMARK")
    }
    delete lab.env.OPENCODE_DB
    const keptSessions = readSessions(getLabStoreDirectory(lab)).slice(2)
    assert.deepEqual(
      keptSessions.map(({ database }) => database && path.basename(database.path)),
      ["other.db", undefined],
    )

    const flag = host === "v2" ? "--standalone" : "--pure"
    const { code, stderr } = await lab.runCommand(OPENCODE_BINARIES[host], [
      "session",
      "delete",
      flag,
      deletedSessions[0].id,
    ])
    assert.equal(code, 0, stderr)
    const hasDeletedFiles = () =>
      listFilesRecursively(getLabStoreDirectory(lab)).some((file) =>
        deletedSessions.some(({ id }) => file.includes(id)),
      )
    assert.ok(hasDeletedFiles(), "the plugin was loaded during the deletion")

    lab.startNewSession()
    await lab.runTurn("next")
    await waitUntil(() => !hasDeletedFiles())
    const listing = JSON.stringify(await lab.queryJson("sessions"))
    assert.ok(keptSessions.every(({ id }) => listing.includes(id)))
  })
}
