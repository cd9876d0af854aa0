/**
 * Bounds per-session state, because opencode's service can run for weeks.
 * @template V
 */
export class LruCache {
  /** @type {Map<string, V>} Least recently used first. */
  #entries = new Map()
  #capacity

  /** @param {number} capacity */
  constructor(capacity) {
    this.#capacity = capacity
  }

  /** Does not update the eviction order. @param {string} key */
  peek(key) {
    return this.#entries.get(key)
  }

  /**
   * @param {string} key
   * @param {() => V} createValue
   */
  getOrCreate(key, createValue) {
    const value = this.#entries.get(key) ?? createValue()
    this.#entries.delete(key)
    this.#entries.set(key, value)
    if (this.#entries.size > this.#capacity) this.#entries.delete(this.#entries.keys().next().value ?? "")
    return value
  }

  /** @param {string} key */
  delete(key) {
    this.#entries.delete(key)
  }

  values() {
    return this.#entries.values()
  }

  clear() {
    this.#entries.clear()
  }
}
