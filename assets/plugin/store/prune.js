// Removes the store's own files, and nothing else. Symbolic links inside the store are never followed.
import { spawn } from "node:child_process"
import fs from "node:fs/promises"
import path from "node:path"
import { binary } from "../settings.js"
import { pruneAuthorsFiles, removeAuthorsFile } from "./authors.js"
import { getStoreDirectory, LATEST_FILE_NAME } from "./files.js"
import { hasStoreContent } from "./ownership.js"

const DAY_MS = 24 * 60 * 60 * 1000
/** Idle sessions are pruned after this long even if the binary has not indexed them. */
const BINARY_TIMEOUT_MS = 60_000
const DIRECTORY_NAME_PATTERN = /^[0-9a-f]{16}$/
/** A session's files, and the temporary files of a process that was killed. */
const FILE_NAME_PATTERN = /^(ses_[\w-]+|probe|latest(?=\.json\.))\.(?:json(?:\.\d+\.tmp)?|log|counts)$/

/** Another process may remove the same files at the same time. */
const ignoreError = () => undefined

/** @param {string} directory */
const listEntries = async (directory) => (await fs.readdir(directory, { withFileTypes: true }).catch(ignoreError)) ?? []

/**
 * @param {(session: string, files: string[]) => boolean | Promise<boolean>} shouldRemove
 * @returns {Promise<number>} The number of sessions that remain.
 */
async function removeSessions(shouldRemove) {
  const root = getStoreDirectory()
  let totalCount = 0
  for (const entry of await listEntries(root)) {
    if (!entry.isDirectory() || !DIRECTORY_NAME_PATTERN.test(entry.name)) continue
    const directory = path.join(root, entry.name)
    /** @type {Map<string, string[]>} */
    const sessions = new Map()
    for (const file of await listEntries(directory)) {
      const session = file.isFile() && FILE_NAME_PATTERN.exec(file.name)?.[1]
      if (session) sessions.set(session, [...(sessions.get(session) ?? []), path.join(directory, file.name)])
    }
    let remainingCount = sessions.size
    for (const [session, files] of sessions) {
      if (!(await shouldRemove(session, files))) continue
      const ownedFiles = await selectOwnedFiles(files)
      if (ownedFiles.length === 0) continue
      // The snapshot is removed first, so that no reader lists a session without a log.
      ownedFiles.sort((a, b) => Number(b.endsWith(".json")) - Number(a.endsWith(".json")))
      for (const file of ownedFiles) await fs.unlink(file).catch(ignoreError)
      if (--remainingCount > 0) continue
      const latestFile = path.join(directory, LATEST_FILE_NAME)
      if (await hasStoreContent(latestFile)) await fs.unlink(latestFile).catch(ignoreError)
      await fs.rmdir(directory).catch(ignoreError)
    }
    totalCount += remainingCount
  }
  return totalCount
}

/**
 * A valid snapshot or log identifies the whole session, so that a damaged file is removed with it.
 * @param {string[]} files One session's.
 * @returns {Promise<string[]>}
 */
async function selectOwnedFiles(files) {
  const ownedFiles = []
  for (const file of files) {
    if (!(await hasStoreContent(file))) continue
    if (/\.(json|log)$/.test(file) && (await fs.lstat(file).catch(ignoreError))?.size) return files
    ownedFiles.push(file)
  }
  return ownedFiles
}

/**
 * Searches every directory, because a session can move between projects.
 * @param {string} id
 */
export async function removeSession(id) {
  await removeAuthorsFile(id)
  await removeSessions((session) => session === id)
}

/**
 * @param {number} retentionDays
 * @returns {Promise<number>} The number of sessions that remain.
 */
export async function pruneIdleSessions(retentionDays) {
  await pruneAuthorsFiles()
  const cutoff = Date.now() - retentionDays * DAY_MS
  return removeSessions(async (_, files) => {
    // Nothing reads the per-session `.counts` files of release 0.1.0, so they do not keep a session active.
    for (const file of files.filter((name) => !name.endsWith(".counts")))
      if (((await fs.lstat(file).catch(ignoreError))?.mtimeMs ?? 0) > cutoff) return false
    return true
  })
}

/**
 * Runs the binary, which indexes the cost of the captures and removes the sessions that were deleted while no plugin was
 * loaded. It reads opencode's database.
 */
export async function runBinaryPrune() {
  if ((await removeSessions(() => false)) === 0) return
  await new Promise((resolve) => {
    // The npm package can be installed before the binary is.
    spawn(binary, ["prune"], { stdio: "ignore" }).on("error", resolve).on("exit", resolve).unref()
    setTimeout(resolve, BINARY_TIMEOUT_MS).unref()
  })
}
