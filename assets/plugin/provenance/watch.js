// Records which plugin reads or assigns a property of a hook's argument.
//
// The accessors return the original value. A Proxy would also trap nested accesses, but `structuredClone` throws on one.
import { reportError } from "../store/health.js"
import { getCallerFiles } from "./stack.js"

/**
 * @import { Part } from "../capture/part.js"
 * @typedef {{ callerFiles: string[] | undefined, partsBefore: Part[] }} Access The first of a caller's consecutive accesses.
 * @typedef {{ accesses: Access[], finalParts: Part[] }} AccessLog
 * @typedef {() => AccessLog} StopWatching Restores the data property.
 */

/**
 * @template {object} T
 * @template {keyof T} K
 * @param {T} target
 * @param {K} key
 * @param {(value: T[K]) => Part[]} convertToParts
 * @returns {StopWatching}
 */
export function watchProperty(target, key, convertToParts) {
  let value = target[key]
  /** @type {Access[]} */
  const accesses = []
  function recordAccess() {
    try {
      const callerFiles = getCallerFiles()
      if (callerFiles?.join() === accesses.at(-1)?.callerFiles?.join()) return
      accesses.push({ callerFiles, partsBefore: convertToParts(value) })
    } catch (error) {
      reportError(error)
    }
  }
  const get = () => {
    recordAccess()
    return value
  }
  /** @param {T[K]} newValue */
  const set = (newValue) => {
    recordAccess()
    value = newValue
  }
  const descriptor = { enumerable: Object.hasOwn(target, key), configurable: true }
  Reflect.defineProperty(target, key, { ...descriptor, get, set })
  return () => {
    if (Object.getOwnPropertyDescriptor(target, key)?.get !== get) value = target[key]
    else Reflect.defineProperty(target, key, { ...descriptor, value, writable: true })
    return { accesses, finalParts: convertToParts(value) }
  }
}
