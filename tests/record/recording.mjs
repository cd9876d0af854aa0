// A lab whose paths, ids, times and prompt text are normalized, so that its recordings can be committed.
import fs from "node:fs"
import path from "node:path"
import { getTokenCounter, startLab } from "../live/lab/lab.mjs"
import { dumpDatabase } from "./database.mjs"
import { createIdReplacer, SESSION_ID_PATTERN, SESSION_IDS, VirtualClock } from "./normalize.mjs"
import { createScrubber } from "./scrub.mjs"
import { readStore, writeSession } from "./store.mjs"

const HOME = "/home/dev"
const DEFAULT_DELAY_SECONDS = 10
const scrubbers = {}

/**
 * Starts a lab in an emptied /home/dev, with the project in /home/dev/`name`. Tokens are counted on the scrubbed text.
 * A reply's `delaySeconds` is the simulated time that passes before its request.
 */
export async function startRecording(name, { countTokens = getTokenCounter(), overrideUsage, ...options }) {
  if (!process.env.RECORDING) throw new Error("Start this script with tests/record/run, which mounts a private /home.")
  fs.rmSync(HOME, { recursive: true, force: true })
  scrubbers[options.host] ??= createScrubber(options.host)
  const [scrubText, clock] = [scrubbers[options.host], new VirtualClock()]
  const lab = await startLab({
    ...options,
    directory: HOME,
    layout: { home: ".", project: name },
    countTokens: (text) => countTokens(scrubText(text).replace(SESSION_ID_PATTERN, SESSION_IDS[1])),
    overrideUsage(request) {
      if (request.kind !== "title") clock.addCheckpoint(request.reply.delaySeconds ?? DEFAULT_DELAY_SECONDS)
      return overrideUsage?.(request)
    },
  })
  async function runTurn(...args) {
    await lab.runTurn(...args)
    clock.addCheckpoint(DEFAULT_DELAY_SECONDS)
  }
  /** Writes the sessions, oldest first, to `basePaths`. Returns the database as SQL. */
  function saveSessions(basePaths) {
    const sessions = readStore(lab)
    const sql = dumpDatabase(path.join(lab.home, ".local/share/opencode/opencode.db"), scrubText)
    const replaceIds = createIdReplacer(sql + JSON.stringify(sessions), clock)
    const normalizeText = (text) => replaceIds(clock.replaceTimes(text))
    for (const [index, session] of sessions.entries())
      writeSession(session, basePaths[index], { scrubText, normalizeText })
    return replaceIds(clock.replaceTimesInOrder(sql))
  }
  return { ...lab, runTurn, saveSessions }
}
