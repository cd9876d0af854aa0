// Makes the ids and timestamps of a recording deterministic.
import { createHash } from "node:crypto"

/** The first session's id and its subagent's. */
export const SESSION_IDS = ["ses_d1cfc8761ffeZMW6vHaLUQWS6I", "ses_d1cfc69a3ffeLknQzzJskvCdZY"]
export const SESSION_ID_PATTERN = /ses_[0-9a-f]{12}\w{14}/g
/** Twelve hex digits of time, which determine the sort order, then a random suffix. */
const ORDERED_ID_PATTERN = /\b(msg|prt)_([0-9a-f]{12})\w{14}/g
const TIMESTAMP_PATTERN = /\b\d{13}\b/g
/** An id holds its time in 36 bits, and a counter in the 12 below them. */
const [ID_TIME_MODULUS, ID_COUNTER_MODULUS] = [2 ** 36, 2 ** 12]
const VIRTUAL_START_TIME = Date.UTC(2027, 0, 4, 9, 0, 0, 900)

export const hashText = (text, length) => createHash("sha256").update(text).digest("hex").slice(0, length)
const listUniqueMatches = (text, pattern) => [...new Set(text.match(pattern))].sort()

/** Maps each real time to the virtual time of the next checkpoint. */
export class VirtualClock {
  #startTime = Date.now()
  #checkpoints = []

  /** Maps the current time to `seconds` after the previous checkpoint. */
  addCheckpoint(seconds) {
    this.#checkpoints.push({
      realTime: Date.now(),
      virtualTime: (this.#checkpoints.at(-1)?.virtualTime ?? VIRTUAL_START_TIME) + seconds * 1000,
    })
  }

  toVirtualTime(time) {
    if (time < this.#startTime || time > Date.now()) return time
    return (this.#checkpoints.find(({ realTime }) => realTime >= time) ?? this.#checkpoints.at(-1)).virtualTime
  }

  /** Replaces the timestamps and today's date in `text`. */
  replaceTimes(text) {
    return text
      .replace(TIMESTAMP_PATTERN, (time) => this.toVirtualTime(Number(time)))
      .replaceAll(new Date().toDateString(), new Date(VIRTUAL_START_TIME).toDateString())
  }

  /** Like `replaceTimes`, but timestamps that share a checkpoint keep their order, 1 ms apart. */
  replaceTimesInOrder(text) {
    const times = listUniqueMatches(text, TIMESTAMP_PATTERN).map(Number)
    const countLaterTimes = (time) =>
      times.filter((otherTime) => otherTime > time && this.toVirtualTime(otherTime) === this.toVirtualTime(time)).length
    return this.replaceTimes(
      text.replace(TIMESTAMP_PATTERN, (time) => this.toVirtualTime(Number(time)) - countLaterTimes(Number(time))),
    )
  }
}

/** Returns a function that replaces the ids that occur in `recordingText`, preserving their sort order. */
export function createIdReplacer(recordingText, clock) {
  const getCreationTime = (hex) =>
    Date.now() - (Date.now() % ID_TIME_MODULUS) + Math.floor(Number.parseInt(hex, 16) / ID_COUNTER_MODULUS)
  const replacements = new Map()
  // Session ids count down.
  for (const [index, id] of listUniqueMatches(recordingText, SESSION_ID_PATTERN).reverse().entries())
    replacements.set(id, SESSION_IDS[index])
  for (const [index, id] of listUniqueMatches(recordingText, ORDERED_ID_PATTERN).entries()) {
    const [[, prefix, hex]] = id.matchAll(ORDERED_ID_PATTERN)
    const second = Math.floor(clock.toVirtualTime(getCreationTime(hex)) / 1000) * 1000
    const order = ((second % ID_TIME_MODULUS) * ID_COUNTER_MODULUS + index + 1).toString(16).padStart(12, "0")
    replacements.set(id, `${prefix}_${order}${hashText(order, 14)}`)
  }
  return (text) =>
    text
      .replace(SESSION_ID_PATTERN, (id) => replacements.get(id))
      .replace(ORDERED_ID_PATTERN, (id) => replacements.get(id))
}
