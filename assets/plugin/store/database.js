// Identifies the database that holds this process's sessions, so that the binary can tell when one was deleted.
import fs from "node:fs"
import os from "node:os"
import path from "node:path"

/** @typedef {{ path: string, inode: string, time: number }} DatabaseIdentity */

const DATABASE_NAME = /^opencode(-.+)?\.db$/

/**
 * Uses metadata only: closing a descriptor of the database would release opencode's POSIX locks on it.
 * @returns {DatabaseIdentity | undefined} Undefined unless this process has exactly one candidate file open.
 */
export function identifyDatabase() {
  try {
    const openFileIds = new Set(fs.readdirSync("/dev/fd").map((descriptor) => getFileId(Number(descriptor))))
    const openFiles = listCandidates().flatMap((candidate) => {
      const stats = fs.statSync(candidate, { bigint: true, throwIfNoEntry: false })
      return stats && openFileIds.has(`${stats.dev}:${stats.ino}`) ? [{ file: fs.realpathSync(candidate), stats }] : []
    })
    if (openFiles.length !== 1) return undefined
    const [{ file, stats }] = openFiles
    // When a container mounts the database file alone, a reader outside does not see the rows in its WAL.
    if (fs.statSync(`${file}-wal`, { bigint: true }).dev !== stats.dev) return undefined
    return { path: file, inode: String(stats.ino), time: Date.now() }
  } catch {
    return undefined
  }
}

/** @returns {string[]} 1.x does not tell plugins its release channel, so every channel's database is a candidate. */
function listCandidates() {
  const { XDG_DATA_HOME, OPENCODE_DB } = process.env
  const dataDirectory = path.join(XDG_DATA_HOME || path.join(os.homedir(), ".local/share"), "opencode")
  const names = OPENCODE_DB ? [OPENCODE_DB] : fs.readdirSync(dataDirectory).filter((name) => DATABASE_NAME.test(name))
  return names.map((name) => path.resolve(dataDirectory, name))
}

/**
 * @param {number} descriptor
 * @returns {string | undefined} Undefined if `descriptor` has been closed.
 */
function getFileId(descriptor) {
  try {
    const { dev, ino } = fs.fstatSync(descriptor, { bigint: true })
    return `${dev}:${ino}`
  } catch {
    return undefined
  }
}
