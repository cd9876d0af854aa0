// Writes the status files that `context-view doctor` reads, and keeps the plugin's errors from reaching opencode.
import fs from "node:fs"
import path from "node:path"
import { fileURLToPath } from "node:url"
import { getStoreDirectory, readJson, writeJson } from "./files.js"
import { hasStoreContent } from "./ownership.js"

/**
 * The store can be a symbolic link to a directory in which another program has a file called `name`.
 * @param {string} name
 * @param {object} value
 */
async function writeStatusFile(name, value) {
  const file = path.join(getStoreDirectory(), name)
  if (!fs.existsSync(file) || (await hasStoreContent(file))) await writeJson(file, value)
}

/** @param {string | undefined} hostVersion */
export function reportLoaded(hostVersion) {
  const pluginVersion = readJson(fileURLToPath(new URL("../package.json", import.meta.url)))?.version
  return writeStatusFile("loaded.json", { time: Date.now(), plugin: pluginVersion, host: hostVersion })
}

/** @param {unknown} error */
export async function reportError(error) {
  try {
    // A parser's message quotes its input, which may be the conversation.
    const message = error instanceof SyntaxError || !(error instanceof Error) ? "unreadable data" : error.message
    await writeStatusFile("error.json", { time: Date.now(), message: message.slice(0, 500) })
  } catch {
    // The store is not writable. `doctor` checks that separately.
  }
}

/**
 * Wraps `callback` so that an error goes to error.json and the result is undefined.
 * @template {unknown[]} A
 * @template R
 * @param {(...args: A) => R | Promise<R>} callback
 * @returns {(...args: A) => Promise<R | undefined>}
 */
export const catchErrors =
  (callback) =>
  async (...args) => {
    try {
      return await callback(...args)
    } catch (error) {
      await reportError(error)
      return undefined
    }
  }
