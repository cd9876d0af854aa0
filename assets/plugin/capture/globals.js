// State shared by all instances of this plugin in one process.

/**
 * @template T
 * @param {string} name
 * @param {() => T} createValue
 */
export function getOrCreateGlobal(name, createValue) {
  const globals = /** @type {Record<symbol, T | undefined>} */ (/** @type {unknown} */ (globalThis))
  const key = Symbol.for(`context-view.${name}`)
  globals[key] ??= createValue()
  return globals[key]
}

/**
 * Returns true only on the first call for `event`, so that two instances record a request once.
 * @param {object} event
 */
export function claimEvent(event) {
  const claimedEvents = getOrCreateGlobal("claimed", () => new WeakSet())
  return !claimedEvents.has(event) && Boolean(claimedEvents.add(event))
}
