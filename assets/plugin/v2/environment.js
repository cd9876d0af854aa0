// 2.x does not expose its config to plugins, and the binary cannot read opencode's environment. So the variables that
// affect the compaction settings are recorded, and the binary reads the config files with them.
import fs from "node:fs"
import os from "node:os"
import path from "node:path"
import { extractCompactionSettings } from "../capture/metadata.js"

/** @import { CompactionConfig } from "../capture/metadata.js" */

const CONFIG_FILE_NAMES = ["opencode.json", "opencode.jsonc"]
const FLAG_NAMES = ["OPENCODE_CONFIG_PROJECT_DISABLE", "OPENCODE_DISABLE_PROJECT_CONFIG"]
/** A reference in a compaction setting. src/opencode/config_document.rs looks up the same ones. */
const COMPACTION_REFERENCE = /"(?:auto|buffer|reserved)"\s*:\s*"?\{env:([^}]+)\}/g
/** No other value is valid in a compaction setting, and any other may be a secret. */
const COMPACTION_VALUE = /^(true|false|"?[\d.]{1,9}%?"?)$/

/** @param {string} directory The directory that opencode runs in. */
export function readEnvironmentConfig(directory) {
  const { env } = process
  const file = env.OPENCODE_CONFIG ? path.resolve(env.OPENCODE_CONFIG) : undefined
  const configDirectory = env.OPENCODE_CONFIG_DIR ? path.resolve(env.OPENCODE_CONFIG_DIR) : undefined
  const addedFiles = [...(configDirectory ? listConfigPaths(configDirectory) : []), ...(file ? [file] : [])]
  const defaultDirectory = path.join(env.XDG_CONFIG_HOME || path.join(os.homedir(), ".config"), "opencode")
  const files = [...listConfigPaths(defaultDirectory), ...addedFiles, ...listProjectFiles(directory)]

  /** @type {Record<string, string>} */
  const variables = configDirectory ? { OPENCODE_CONFIG_DIR: configDirectory } : {}
  for (const name of FLAG_NAMES) if (env[name] !== undefined) variables[name] = env[name]
  for (const [, name] of files.flatMap((file) => [...readText(file).matchAll(COMPACTION_REFERENCE)])) {
    const value = env[name] ?? ""
    variables[name] = COMPACTION_VALUE.test(value) ? value : ""
  }
  return {
    compaction: env.OPENCODE_CONFIG_CONTENT ? extractInlineCompaction(env.OPENCODE_CONFIG_CONTENT) : undefined,
    configFiles: addedFiles.length ? addedFiles : undefined,
    variables: Object.keys(variables).length ? variables : undefined,
  }
}

/** @param {string} directory */
const listConfigPaths = (directory) => CONFIG_FILE_NAMES.map((name) => path.join(directory, name))

/** @type {(directory: string) => string[]} */
function listProjectFiles(directory) {
  const parent = path.dirname(directory)
  const files = [directory, path.join(directory, ".opencode")].flatMap(listConfigPaths)
  return parent === directory ? files : [...files, ...listProjectFiles(parent)]
}

/** @param {string} file */
function readText(file) {
  try {
    return fs.statSync(file, { throwIfNoEntry: false })?.isFile() ? fs.readFileSync(file, "utf8") : ""
  } catch {
    // The binary reports an unreadable config.
    return ""
  }
}

/** @param {string} content */
function extractInlineCompaction(content) {
  /** @param {(value: string) => string} encodeValue */
  const parseWith = (encodeValue) =>
    parseJsonc(content.replace(/\{env:([^}]+)\}/g, (_, name) => encodeValue(process.env[name] ?? "")))
  // As opencode does, try again with the values escaped.
  const config = parseWith(String) ?? parseWith((value) => JSON.stringify(value).slice(1, -1))
  const { buffer, ...settings } = extractCompactionSettings(config?.compaction)
  return { ...settings, buffer: COMPACTION_VALUE.test(String(buffer)) ? buffer : undefined }
}

/**
 * The binary has its own parser for config files. tests/rules/jsonc.json tests both.
 * @param {string} text
 * @returns {{ compaction?: CompactionConfig } | undefined}
 */
export function parseJsonc(text) {
  const withoutComments = text.replace(/("(?:[^"\\]|\\.)*")|\/\/.*|\/\*[\s\S]*?\*\//g, "$1")
  try {
    return JSON.parse(withoutComments.replace(/("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])/g, "$1").trim())
  } catch {
    // opencode also ignores invalid JSONC.
    return undefined
  }
}
