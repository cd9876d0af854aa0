// 2.x passes only the expanded text of a slash command to plugins, so a prompt is matched against the command files.
import fs from "node:fs/promises"
import os from "node:os"
import path from "node:path"

/** @import { CommandCall } from "../capture/part.js" */

const FRONTMATTER_PATTERN = /^---\r?\n(?:[\s\S]*?\r?\n)?---(?:\r?\n|$)/
/** Arguments, and shell commands whose output replaces them. */
const PLACEHOLDER_PATTERN = /(\$ARGUMENTS|\$\d+|!`[^`]+`)/
/** The user may type a shorter text without running the command. */
const MIN_LITERAL_LENGTH = 40
const MAX_FILE_BYTES = 1024 * 1024

/**
 * @param {string} prompt
 * @param {string[]} names The commands that opencode has loaded.
 * @param {string} directory The session's directory.
 * @returns {Promise<CommandCall | undefined>} Undefined unless exactly one command matches.
 */
export async function findCommandCall(prompt, names, directory) {
  if (prompt.length < MIN_LITERAL_LENGTH) return undefined
  /** @type {Map<string, CommandCall>} */
  const calls = new Map()
  for (const commandDirectory of listCommandDirectories(directory)) {
    if (!(await fs.stat(commandDirectory).catch(() => undefined))) continue
    for (const name of names) {
      const typedArguments = matchTemplate(await readTemplate(path.join(commandDirectory, `${name}.md`)), prompt)
      if (typedArguments) calls.set(name, { name, arguments: typedArguments })
    }
  }
  return calls.size === 1 ? [...calls.values()][0] : undefined
}

/** @param {string} directory */
function listCommandDirectories(directory) {
  const { OPENCODE_CONFIG_DIR, XDG_CONFIG_HOME } = process.env
  const roots = [OPENCODE_CONFIG_DIR || path.join(XDG_CONFIG_HOME || path.join(os.homedir(), ".config"), "opencode")]
  for (let ancestor = directory; ancestor !== path.dirname(ancestor); ancestor = path.dirname(ancestor))
    roots.push(path.join(ancestor, ".opencode"))
  return roots.flatMap((root) => [path.join(root, "command"), path.join(root, "commands")])
}

/**
 * @param {string} file
 * @returns {Promise<string>} Empty unless `file` is a readable regular file.
 */
async function readTemplate(file) {
  const stats = await fs.stat(file).catch(() => undefined)
  const bytes = stats?.isFile() && stats.size <= MAX_FILE_BYTES && (await fs.readFile(file).catch(() => undefined))
  // `TextDecoder` strips a byte order mark.
  return bytes ? new TextDecoder().decode(bytes).replace(FRONTMATTER_PATTERN, "") : ""
}

/**
 * @param {string} template
 * @param {string} prompt
 * @returns {string[] | undefined} The substrings of `prompt` that the user typed. Undefined if it does not match.
 */
export function matchTemplate(template, prompt) {
  const tokens = template.split(PLACEHOLDER_PATTERN).map((token) => token.trim())
  const literals = tokens.filter((_, index) => index % 2 === 0)
  if (literals.join("").length < MIN_LITERAL_LENGTH || !prompt.startsWith(literals[0])) return undefined
  const typedArguments = []
  let offset = literals[0].length
  for (let index = 2; index < tokens.length; index += 2) {
    const isLast = index === tokens.length - 1
    const start = isLast && !tokens[index] ? prompt.length : prompt.indexOf(tokens[index], offset)
    if (start < 0) return undefined
    if (tokens[index - 1].startsWith("$")) typedArguments.push(prompt.slice(offset, start))
    offset = start + tokens[index].length
  }
  // opencode appends the arguments to a template that has no placeholder for them.
  return [...typedArguments, prompt.slice(offset)].map((text) => text.trim()).filter(Boolean)
}
