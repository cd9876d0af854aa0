// Retains the attribution of a session's stored messages after its capture expires. opencode keeps a plugin's edit
// to a prompt, so a resumed session would otherwise attribute that text to the user. The files hold no content.
import fs from "node:fs"
import path from "node:path"
import { getStoreDirectory, withOpenFile } from "./files.js"

/**
 * @import { PartRecord } from "./schema.js"
 * @typedef {Pick<PartRecord, "by" | "edits" | "regions">} Attribution
 */

const HEADER = "context-view authors 1\n"
const FILE_NAME_PATTERN = /^ses_[\w-]+$/
const RETENTION_MS = 365 * 24 * 60 * 60 * 1000
const { O_APPEND, O_RDONLY, O_RDWR } = fs.constants

const getAuthorsDirectory = () => path.join(getStoreDirectory(), "authors")

export class AuthorsFile {
  #file
  /** @type {Map<string, Attribution>} */
  #attributions = new Map()

  /** @param {string} sessionId */
  constructor(sessionId) {
    this.#file = FILE_NAME_PATTERN.test(sessionId) ? path.join(getAuthorsDirectory(), sessionId) : undefined
    if (!this.#file || !hasHeader(this.#file)) return
    const text = withOpenFile(this.#file, O_RDONLY, (descriptor) => fs.readFileSync(descriptor, "utf8"))
    for (const line of text.split("\n").slice(1)) {
      try {
        const { key, by, edits, regions } = JSON.parse(line)
        this.#attributions.set(key, { by, edits, regions })
      } catch {
        // The line is empty, or a write was interrupted.
      }
    }
  }

  /** @param {string} key */
  findAttribution(key) {
    return this.#attributions.get(key)
  }

  /**
   * @param {string} key
   * @param {Attribution} attribution
   */
  addAttribution(key, attribution) {
    if (!this.#file || this.#attributions.has(key)) return
    this.#attributions.set(key, attribution)
    if (isSymlink(getAuthorsDirectory())) return
    const isOwned = hasHeader(this.#file)
    withOpenFile(this.#file, O_RDWR | O_APPEND, (descriptor) => {
      if (isOwned || fs.fstatSync(descriptor).size === 0)
        fs.writeSync(descriptor, `${isOwned ? "" : HEADER}\n${JSON.stringify({ key, ...attribution })}`)
    })
  }
}

/** @param {string} file */
const isSymlink = (file) => fs.lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink()

/** @param {string} file */
function hasHeader(file) {
  try {
    const prefix = Buffer.alloc(HEADER.length)
    withOpenFile(file, O_RDONLY, (descriptor) => fs.readSync(descriptor, prefix))
    return prefix.toString() === HEADER
  } catch {
    return false
  }
}

/** @param {(sessionId: string, modifiedTime: number) => boolean} shouldRemove */
async function removeFiles(shouldRemove) {
  const directory = getAuthorsDirectory()
  if (!(await fs.promises.lstat(directory).catch(() => undefined))?.isDirectory()) return
  for (const name of await fs.promises.readdir(directory).catch(() => [])) {
    const file = path.join(directory, name)
    const stats = FILE_NAME_PATTERN.test(name) ? await fs.promises.lstat(file).catch(() => undefined) : undefined
    if (stats && shouldRemove(name, stats.mtimeMs) && hasHeader(file)) await fs.promises.rm(file, { force: true })
  }
  await fs.promises.rmdir(directory).catch(() => undefined)
}

/** @param {string} sessionId */
export const removeAuthorsFile = (sessionId) => removeFiles((name) => name === sessionId)

export const pruneAuthorsFiles = () => removeFiles((_, modifiedTime) => modifiedTime < Date.now() - RETENTION_MS)
