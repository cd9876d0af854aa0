// The adapter for opencode 2.x.
//
// Later plugins mutate the `context` hook's event, so it is watched there and read in `model.request`. Replies are
// delivered as events, which can arrive after the next request's hooks.
import { claimEvent } from "../capture/globals.js"
import { LruCache } from "../capture/lru-cache.js"
import { replaceUnsupportedMedia } from "../capture/media.js"
import { extractUsage, toNonNegativeNumber } from "../capture/metadata.js"
import { asString, createPart } from "../capture/part.js"
import { MAX_SESSION_COUNT, Recorder } from "../capture/recorder.js"
import { measureRemovals } from "../capture/removals.js"
import { extractRequestOptions } from "../capture/request-options.js"
import { callWithTimeout } from "../capture/timeout.js"
import { attributeParts } from "../provenance/attribution.js"
import { CommandTracker } from "../provenance/command-tracker.js"
import { EditTracker } from "../provenance/edit-tracker.js"
import { getIndirectCallerFiles } from "../provenance/stack.js"
import { watchProperty } from "../provenance/watch.js"
import { catchErrors } from "../store/health.js"
import { extractSections, flattenMessages, flattenSystem, flattenTools } from "./flatten.js"
import { HostClient } from "./host-client.js"
import { ReplyBuilder } from "./reply-builder.js"

/**
 * @import { Part } from "../capture/part.js"
 * @import { Section } from "../capture/ranges.js"
 * @import { RecorderOptions, RequestHandle } from "../capture/recorder.js"
 * @import { AccessLog, StopWatching } from "../provenance/watch.js"
 * @import { CompactionEvent, ContextEvent, ModelRequest, ModelRequestEvent, PluginContext } from "./api.js"
 * @import { PromptEvent, SessionEvent, ToolResultEvent } from "./api.js"
 *
 * @typedef {object} SessionState
 * @property {{ stopFunctions: StopWatching[], sections: Section[], event: ContextEvent }} [contextWatcher]
 * @property {{ stopWatching: StopWatching, parts: Part[] }} [compactionWatcher]
 * @property {{ request: ModelRequest, resultLog: AccessLog, parts: Part[] }} [pendingCompaction] Not yet recorded.
 * @property {{ messageId: string, handle?: RequestHandle }} [compaction] The latest one that opencode started.
 * @property {ReplyBuilder} [replyBuilder]
 * @property {Promise<unknown>} [commandLookup] Resolves when all prompts are matched against the command files.
 * @property {boolean} [hasMetadata]
 * @property {boolean} [hasOnlyPluginPrompts]
 */

/** opencode ends an agent's last step with this message, and sets a tool choice that no hook exposes. */
const STEP_LIMIT_MARKER = "CRITICAL - MAXIMUM STEPS REACHED"
const EVENT_TYPES = [
  ...["renamed", "deleted", "execution.failed", "execution.interrupted"],
  ...["step.started", "step.ended", "step.failed", "tool.input.started", "tool.called"],
  ...["text.started", "text.ended", "reasoning.started", "reasoning.ended"],
  ...["compaction.started", "compaction.ended", "compaction.failed"],
].map((name) => `session.${name}`)

/**
 * @param {PluginContext} context
 * @param {RecorderOptions} [options]
 * @returns {Promise<(() => Promise<void>) | undefined>} The function that opencode calls to unload the plugin.
 */
export async function startCaptureV2(context, options = {}) {
  // 1.19 also calls `setup`, without the session API.
  if (!context?.session) return undefined
  return catchErrors(() => new CaptureAdapter(context, options).registerHooks())()
}

class CaptureAdapter {
  /** @type {LruCache<SessionState>} */
  #states = new LruCache(MAX_SESSION_COUNT)
  #editTracker = new EditTracker()
  #commandTracker = new CommandTracker()
  #startTime = Date.now()
  #context
  #host
  #recorder

  /**
   * @param {PluginContext} context
   * @param {RecorderOptions} options
   */
  constructor(context, options) {
    this.#context = context
    this.#host = new HostClient(context)
    this.#recorder = new Recorder(context.location.directory, options)
  }

  async registerHooks() {
    const context = this.#context
    await context.session.hook("prompt", catchErrors(this.#watchPrompt.bind(this)))
    await context.session.hook("context", catchErrors(this.#watchContext.bind(this)))
    await context.session.hook("compaction", catchErrors(this.#watchCompaction.bind(this)))
    await context.session.hook("model.request", catchErrors(this.#handleRequest.bind(this)))
    await context.tool.hook("execute.after", catchErrors(this.#watchToolResult.bind(this)))
    await this.#host.trackPrecedingTools()
    await catchErrors(() => this.#host.trackBuiltInDefinitions())()
    const subscription = new AbortController()
    const handleEvent = catchErrors(this.#handleEvent.bind(this))
    catchErrors(async () => {
      for await (const event of context.event.subscribe({ types: EVENT_TYPES, signal: subscription.signal }))
        if (EVENT_TYPES.includes(event.type)) handleEvent(event)
    })()
    this.#recorder.recordStartup(context.app?.version)
    return async () => {
      await this.#recorder.close()
      subscription.abort()
    }
  }

  /** @param {PromptEvent} event */
  #watchPrompt(event) {
    this.#host.invalidateCache()
    if (!claimEvent(event)) return
    const { sessionID: sessionId, messageID: message } = event
    const [state, text] = [this.#getState(sessionId), asString(event.prompt?.text) ?? ""]
    state.commandLookup = Promise.resolve(state.commandLookup).then(
      catchErrors(async () => {
        const command = await this.#host.findCommandCall(text)
        if (command) this.#commandTracker.addCall(message, text, command)
      }),
    )
    const stopWatching = watchProperty(event, "prompt", (prompt) => [createPart("user", prompt?.text, { message })])
    catchErrors(() => this.#attributePrompt(sessionId, stopWatching, getIndirectCallerFiles()))()
  }

  /**
   * A prompt is attributed to the user unless `callerFiles` resolve to a plugin.
   * @param {string} sessionId
   * @param {StopWatching} stopWatching
   * @param {string[]} callerFiles
   */
  async #attributePrompt(sessionId, stopWatching, callerFiles) {
    const isFromPlugin = callerFiles.length > 0 && (await this.#host.getPlugins()).resolvePluginName(callerFiles) !== ""
    const state = this.#getState(sessionId)
    state.hasOnlyPluginPrompts = isFromPlugin && state.hasOnlyPluginPrompts !== false
    if (!isFromPlugin) this.#recorder.updateMetadata(sessionId, { prompted: Date.now(), background: false })
    this.#editTracker.addWatcher(sessionId, stopWatching, isFromPlugin ? callerFiles : undefined)
  }

  /** @param {ToolResultEvent} event */
  #watchToolResult(event) {
    if (event.status !== "completed" || !claimEvent(event)) return
    const stopWatching = watchProperty(event, "result", (result) =>
      [result?.content ?? []].flat().map((item) => createPart("result", item?.text ?? item, { call: event.id })),
    )
    this.#editTracker.addWatcher(event.sessionID, stopWatching)
  }

  /** @param {ContextEvent} event */
  #watchContext(event) {
    if (!claimEvent(event)) return
    const sections = extractSections(event.system)
    const stopFunctions = [
      watchProperty(event, "tools", flattenTools),
      watchProperty(event, "system", flattenSystem),
      watchProperty(event, "messages", flattenMessages),
    ]
    this.#getState(event.sessionID).contextWatcher = { stopFunctions, sections, event }
  }

  /** @param {CompactionEvent} event */
  #watchCompaction(event) {
    if (!claimEvent(event)) return
    const parts = flattenMessages(event.messages)
    const stopWatching = watchProperty(event, "result", (result) =>
      result ? [createPart("summary", result.summary ?? "")] : [],
    )
    this.#getState(event.sessionID).compactionWatcher = { stopWatching, parts }
  }

  /** @param {ModelRequestEvent} event */
  #handleRequest({ sessionID: sessionId, kind, agent, model }) {
    const state = this.#states.peek(sessionId)
    const request = { agent, model }
    if (kind === "compaction" && state?.compactionWatcher) {
      const { stopWatching, parts } = state.compactionWatcher
      state.compactionWatcher = undefined
      state.pendingCompaction = { request, resultLog: stopWatching(), parts }
      if (state.compaction && !state.compaction.handle) this.#recordCompaction(sessionId, state.compaction.messageId)
    }
    if (kind !== "primary" || !state?.contextWatcher) return undefined
    const { stopFunctions, sections, event: contextEvent } = state.contextWatcher
    state.contextWatcher = undefined
    const [tools, system, messages] = stopFunctions.map((stopWatching) => stopWatching())
    const summaryId = state.pendingCompaction && findSummaryMessageId(messages.finalParts)
    if (summaryId && summaryId !== findSummaryMessageId(state.pendingCompaction?.parts ?? []))
      this.#recordCompaction(sessionId, summaryId)
    this.#recorder.recordRequest(sessionId, "primary", Date.now(), async () => ({
      ...(await this.#buildContent(sessionId, request, [tools, system, messages], contextEvent.options)),
      sections,
    }))
    return this.#recorder.isProbe ? this.#recorder.flush() : undefined
  }

  /**
   * opencode can generate a summary speculatively and discard it, so the request is recorded when a compaction starts.
   * @param {string} sessionId
   * @param {string} messageId
   */
  #recordCompaction(sessionId, messageId) {
    const state = this.#getState(sessionId)
    if (state.compaction?.messageId !== messageId) state.compaction = { messageId }
    const { compaction, pendingCompaction } = state
    if (compaction.handle || !pendingCompaction) return
    state.pendingCompaction = undefined
    compaction.handle = this.#recorder.recordRequest(sessionId, "compaction", Date.now(), async () => {
      const { request, resultLog, parts } = pendingCompaction
      const content = await this.#buildContent(sessionId, request, [{ accesses: [], finalParts: parts }])
      const summaryParts = attributeParts(resultLog, (await this.#host.getPlugins()).resolvePluginName)
      return { ...content, pluginSummary: summaryParts.map((part) => ({ ...part, message: messageId })) }
    })
  }

  /**
   * @param {string} sessionId
   * @param {ModelRequest} request
   * @param {AccessLog[]} accessLogs The last one is that of the messages.
   * @param {unknown} [hookOptions] The `options` of the `context` hook.
   */
  async #buildContent(sessionId, request, accessLogs, hookOptions) {
    const { resolvePluginName } = await this.#host.getPlugins()
    const state = this.#getState(sessionId)
    const info =
      !state.hasMetadata && (await callWithTimeout(() => this.#context.session.get({ sessionID: sessionId })))
    if (info) {
      state.hasMetadata = true
      const created = Number(info.time?.created) || undefined
      const [title, parent] = [asString(info.title), asString(info.parentID)]
      // The user may have prompted a session that was created before this plugin started.
      const background = (state.hasOnlyPluginPrompts && !parent && Number(created) >= this.#startTime) || undefined
      this.#recorder.updateMetadata(sessionId, { title, parent, created, background })
    }
    const { setup, inputModalities, optionLayers } = await this.#host.fetchRequestSettings(request)
    await callWithTimeout(async () => state.commandLookup)
    const applyEarlierEdits = this.#editTracker.collectEdits(sessionId, resolvePluginName)
    const parts = accessLogs
      .flatMap((accessLog) => attributeParts(accessLog, resolvePluginName, applyEarlierEdits))
      .map(this.#commandTracker.markPart)
      .map((part) => replaceUnsupportedMedia(part, inputModalities))
    const toolChoice = accessLogs.at(-1)?.finalParts.at(-1)?.text.startsWith(STEP_LIMIT_MARKER) ? "none" : undefined
    const options = extractRequestOptions([...optionLayers, hookOptions], request.model.variant, { toolChoice })
    const definitions = await this.#host.fetchDefinitions(setup.servers, parts)
    return {
      setup: { ...setup, definitions, ...options, removals: measureRemovals(accessLogs, resolvePluginName) },
      parts,
    }
  }

  /** @param {SessionEvent} event */
  #handleEvent(event) {
    const { type, created, data } = event
    const sessionId = data.sessionID
    if (type === "session.renamed") return this.#recorder.updateMetadata(sessionId, { title: asString(data.title) })
    if (type === "session.deleted") {
      this.#states.delete(sessionId)
      return this.#recorder.removeSession(sessionId)
    }
    if (type === "session.compaction.started")
      return this.#recordCompaction(sessionId, data.inputID ?? event.id.replace(/^evt_/, "msg_"))
    const state = this.#states.peek(sessionId)
    if (!state) return
    if (type.startsWith("session.compaction.")) return this.#handleCompactionEnd(state, event)
    const handle = this.#recorder.findRequest(sessionId, "primary", created)
    if (type.startsWith("session.execution.")) {
      if (handle && !handle.hasReply) this.#recorder.recordReply(handle, { time: created, failed: true })
      return
    }
    if (type === "session.step.started")
      state.replyBuilder = handle && new ReplyBuilder(data.assistantMessageID, handle)
    const { replyBuilder } = state
    const reply = replyBuilder?.messageId === data.assistantMessageID && replyBuilder?.applyEvent(event)
    if (!replyBuilder || !reply) return
    state.replyBuilder = undefined
    this.#recorder.recordReply(replyBuilder.requestHandle, reply)
  }

  /**
   * @param {SessionState} state
   * @param {SessionEvent} event
   */
  #handleCompactionEnd(state, { type, created, data, metadata }) {
    const { messageId: message, handle } = state.compaction ?? {}
    if (!handle) state.compaction = undefined
    if (!handle || handle.hasReply) return
    const failed = type.endsWith("failed")
    const text = [data.text, metadata?.recent ?? data.recent].filter(asString).join("\n\n")
    this.#recorder.recordReply(handle, {
      time: created,
      message,
      parts: failed ? [] : [createPart("summary", text, { message })],
      usage: extractUsage(data.tokens),
      cost: toNonNegativeNumber(data.cost),
      failed,
      trigger: asString(data.reason),
    })
  }

  /** @param {string} sessionId */
  #getState(sessionId) {
    return this.#states.getOrCreate(sessionId, () => ({}))
  }
}

/** @param {Part[]} parts */
const findSummaryMessageId = (parts) => parts.find(({ kind }) => kind === "summary")?.message
