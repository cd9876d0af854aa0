// Extracts source file paths from the current stack trace.
import path from "node:path"
import { fileURLToPath } from "node:url"

const OWN_DIRECTORY = path.dirname(path.dirname(fileURLToPath(import.meta.url))) + path.sep
const FRAME_PATTERN = /^\s*at (?:async )?(?:.*? \()?((?:file:\/\/|\/|[A-Za-z]:[\\/]).*?)(?:\?.*?)?(?::\d+){1,2}\)?$/
const DIRECT_CALLER_FRAME_LIMIT = 30
/** Covers opencode's frames between an API call and the hook that the call triggers. */
const INDIRECT_CALLER_FRAME_LIMIT = 200

/**
 * opencode's own modules are embedded in its executable.
 * @param {string} file
 */
export const isHostFile = (file) => /^\/\$bunfs\/|[\\/]~BUN[\\/]/.test(file)

/** @param {string} file */
export const isOwnFile = (file) => (file + path.sep).startsWith(OWN_DIRECTORY)

/**
 * The files on the stack, innermost first, up to opencode's first frame.
 * @returns {string[] | undefined} Undefined if the caller is opencode. Empty if the caller has no stack frame.
 */
export const getCallerFiles = () => parseCallerFiles(captureStack(DIRECT_CALLER_FRAME_LIMIT))

/** The third-party files on the whole stack: those whose API call triggered the current hook. */
export const getIndirectCallerFiles = () =>
  parseFrameFiles(captureStack(INDIRECT_CALLER_FRAME_LIMIT))
    .filter((file) => file && !isHostFile(file) && !isOwnFile(file))
    .toArray()

/** @param {number} frameLimit */
function captureStack(frameLimit) {
  const originalLimit = Error.stackTraceLimit
  Error.stackTraceLimit = frameLimit
  const { stack } = new Error()
  Error.stackTraceLimit = originalLimit
  return String(stack)
}

/**
 * Yields each frame's file, or an empty string for native code.
 * @param {string} stack
 */
function* parseFrameFiles(stack) {
  for (const line of stack.split("\n").slice(1)) {
    const location = FRAME_PATTERN.exec(line)?.[1] ?? ""
    yield location.startsWith("file:") ? fileURLToPath(location) : location
  }
}

/** @param {string} stack */
export function parseCallerFiles(stack) {
  /** @type {Set<string>} */
  const files = new Set()
  // JavaScriptCore eliminates tail calls, so `(e) => Object.assign(e, ...)` leaves only a native frame.
  let hasNativeFrame = false
  for (const file of parseFrameFiles(stack)) {
    if (!file) hasNativeFrame = true
    else if (isHostFile(file)) return files.size || hasNativeFrame ? [...files] : undefined
    else if (!isOwnFile(file)) files.add(file)
  }
  return [...files]
}
