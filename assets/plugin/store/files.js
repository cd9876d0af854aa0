// The store's paths, and file I/O with private permissions.
import { randomInt } from "node:crypto"
import fs from "node:fs"
import os from "node:os"
import path from "node:path"
import { hashContent, toJson } from "./record.js"

/** A directory's latest probe is stored as a session with this id. */
export const PROBE_SESSION_ID = "probe"
/** Identifies the most recently prompted session of a directory. */
export const LATEST_FILE_NAME = "latest.json"

const { O_NOFOLLOW = 0, O_NONBLOCK = 0, O_RDONLY, O_CREAT } = fs.constants
/** A symlink or a FIFO at a store path must not redirect a write or block opencode. */
const SAFE_OPEN_FLAGS = O_NOFOLLOW | O_NONBLOCK
const MKDIR_OPTIONS = { recursive: true, mode: 0o700 }
const FILE_MODE = 0o600

export const getStoreDirectory = () =>
  path.join(process.env.XDG_CACHE_HOME || path.join(os.homedir(), ".cache"), "opencode", "context-view")

/**
 * The path of a session's files, without an extension.
 * @param {string} projectDirectory
 * @param {string} sessionId
 */
export function getSessionBasePath(projectDirectory, sessionId) {
  if (!/^[\w-]+$/.test(sessionId)) throw new Error("the session id is not a safe file name")
  return path.join(getStoreDirectory(), hashContent(projectDirectory), sessionId)
}

/**
 * Unless `flags` is `O_RDONLY`, creates `file` and its parent directories if they are missing.
 * @template T
 * @param {string} file
 * @param {number} flags
 * @param {(descriptor: number) => T} callback
 */
export function withOpenFile(file, flags, callback) {
  if (flags !== O_RDONLY) fs.mkdirSync(path.dirname(file), MKDIR_OPTIONS)
  const descriptor = fs.openSync(file, flags | SAFE_OPEN_FLAGS | (flags === O_RDONLY ? 0 : O_CREAT), FILE_MODE)
  try {
    return callback(descriptor)
  } finally {
    fs.closeSync(descriptor)
  }
}

/**
 * Atomic. It is asynchronous because ext4 flushes data before a rename replaces a file, which takes milliseconds.
 * @param {string} file
 * @param {unknown} value
 */
export async function writeJson(file, value) {
  const temporaryFile = `${file}.${randomInt(2 ** 47)}.tmp`
  await fs.promises.mkdir(path.dirname(file), MKDIR_OPTIONS)
  try {
    await fs.promises.writeFile(temporaryFile, toJson(value), { flag: "wx", mode: FILE_MODE })
    await fs.promises.rename(temporaryFile, file)
  } catch (error) {
    await fs.promises.rm(temporaryFile, { force: true })
    throw error
  }
}

/**
 * @param {string} file
 * @returns {Record<string, unknown> | undefined} Undefined if `file` is missing or is not valid JSON.
 */
export function readJson(file) {
  try {
    return JSON.parse(withOpenFile(file, O_RDONLY, (descriptor) => fs.readFileSync(descriptor, "utf8")))
  } catch {
    return undefined
  }
}
