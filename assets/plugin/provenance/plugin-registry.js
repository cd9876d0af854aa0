// Maps a source file to the name of the plugin that contains it.
import fs from "node:fs"
import path from "node:path"
import { fileURLToPath } from "node:url"

/**
 * @typedef {{ name: string, root: string }} LocalPlugin `root` is its directory, or its only file.
 * @typedef {{ name?: string, [field: string]: unknown }} PackageManifest
 */

const OWN_PACKAGE_NAME = "opencode-context-view"
const PACKAGE_ROOT_PATTERN = /^(.*[\\/]node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+)[\\/]/
const PLUGIN_FILE_PATTERN = /[\\/]\.?opencode[\\/]plugins?[\\/][^\\/]+$/

export class PluginRegistry {
  /** @type {string[]} Excludes this plugin. */
  names = []
  /** @type {Set<string>} The plugins that were loaded before this one. */
  precedingNames = new Set()
  /** @type {LocalPlugin[]} */
  #localPlugins = []
  /** @type {Map<string, string | undefined>} */
  #namesByFile = new Map()

  /** @param {string[]} specifiers Paths, file URLs and npm specifiers, in load order. */
  constructor(specifiers) {
    for (const specifier of specifiers) {
      const pluginPath = specifier.startsWith("file:") ? fileURLToPath(specifier) : specifier
      const localPlugin = path.isAbsolute(pluginPath) ? resolveLocalPlugin(pluginPath) : undefined
      const name = localPlugin?.name ?? getRemotePluginName(specifier)
      if (name === OWN_PACKAGE_NAME) this.precedingNames = new Set(this.names)
      else this.names.push(name)
      if (localPlugin && name !== OWN_PACKAGE_NAME) this.#localPlugins.push(localPlugin)
    }
    this.#localPlugins.sort((a, b) => b.root.length - a.root.length)
  }

  /**
   * The outermost plugin on a stack is the one that opencode called; inner ones are its dependencies.
   * @param {string[]} files Innermost first.
   * @returns {string} Empty if no file belongs to a known plugin.
   */
  resolvePluginName = (files) => {
    for (const file of files)
      if (!this.#namesByFile.has(file)) this.#namesByFile.set(file, this.#findOwner(resolveSymlinks(file)))
    return files.map((file) => this.#namesByFile.get(file)).findLast(Boolean) ?? ""
  }

  /** @param {string} file */
  #findOwner(file) {
    const packageRoot = PACKAGE_ROOT_PATTERN.exec(file)?.[1]
    const localPlugin = this.#localPlugins.find(({ root }) => file === root || file.startsWith(root + path.sep))
    if (localPlugin && !(packageRoot && packageRoot.length > localPlugin.root.length)) return localPlugin.name
    if (!packageRoot) return PLUGIN_FILE_PATTERN.test(file) ? path.parse(file).name : undefined
    // An unlisted package can still be a plugin: a file in the plugins directory may re-export it.
    const { name, keywords, dependencies, peerDependencies } = readManifest(packageRoot) ?? {}
    const declaresPlugin = /opencode-plugin|@opencode(-ai)?\/plugin/.test(
      JSON.stringify([keywords, dependencies, peerDependencies]),
    )
    return name && name !== OWN_PACKAGE_NAME && (this.names.includes(name) || declaresPlugin) ? name : undefined
  }
}

/**
 * The name is stored, so it excludes a URL's userinfo, path parameters, query and fragment, which can hold credentials.
 * @param {string} specifier An npm specifier or a URL.
 */
function getRemotePluginName(specifier) {
  const scheme = /^[a-z][a-z0-9+.-]*(?=:\/)/i.exec(specifier)?.[0]
  if (!scheme) return specifier.replace(/(?<=.)[@?#].*/s, "")
  const url = URL.parse(specifier)
  // An unescaped "/" in a password moves the rest of the userinfo into the path.
  const pathname = url?.pathname.split(";")[0]
  return url && !/^[^?#]*:\d*\/[^?#]*@/.test(specifier.slice(scheme.length + 3))
    ? `${scheme}://${url.host}${pathname}`
    : `${scheme}:...`
}

/**
 * A file takes its package's name only if it is the entry point; otherwise the package may be the user's project.
 * @param {string} pluginPath
 * @returns {LocalPlugin}
 */
function resolveLocalPlugin(pluginPath) {
  const root = resolveSymlinks(pluginPath)
  const { name: stem, dir } = path.parse(pluginPath)
  if (fs.statSync(root, { throwIfNoEntry: false })?.isDirectory())
    return { root, name: readManifest(root)?.name ?? path.basename(pluginPath) }
  for (let ancestor = path.dirname(root); ancestor !== path.dirname(ancestor); ancestor = path.dirname(ancestor)) {
    const manifest = readManifest(ancestor)
    if (!manifest) continue
    const relativePath = path.relative(ancestor, root).replaceAll(path.sep, "/")
    const entryPoints = JSON.stringify([manifest.main ?? "index.js", manifest.module, manifest.exports])
    const isEntryPoint = entryPoints.includes(`"${relativePath}"`) || entryPoints.includes(`"./${relativePath}"`)
    if (manifest.name && (isEntryPoint || PACKAGE_ROOT_PATTERN.test(root)))
      return { root: ancestor, name: manifest.name }
    break
  }
  const hasOwnDirectory = stem === "index" && !PLUGIN_FILE_PATTERN.test(pluginPath)
  return hasOwnDirectory ? { root: path.dirname(root), name: path.basename(dir) } : { root, name: stem }
}

/** @param {string} file */
function resolveSymlinks(file) {
  try {
    return fs.realpathSync(file)
  } catch {
    return file
  }
}

/**
 * @param {string} directory
 * @returns {PackageManifest | undefined}
 */
function readManifest(directory) {
  try {
    // `TextDecoder` strips a byte order mark.
    const manifest = JSON.parse(new TextDecoder().decode(fs.readFileSync(path.join(directory, "package.json"))))
    return { ...manifest, name: typeof manifest.name === "string" ? manifest.name : undefined }
  } catch {
    return undefined
  }
}
