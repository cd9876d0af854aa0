// The adapter for opencode 1.x.
//
// A request passes through `messages.transform`, `system.transform`, `chat.params` and `fetch`. A retry restarts at
// `system.transform`. The title request runs the last three concurrently, with the same session id.
import { claimEvent } from "../capture/globals.js"
import { LruCache } from "../capture/lru-cache.js"
import { replaceUnsupportedMedia } from "../capture/media.js"
import { extractUsage, toNonNegativeNumber } from "../capture/metadata.js"
import { asString, createPart } from "../capture/part.js"
import { MAX_SESSION_COUNT, Recorder } from "../capture/recorder.js"
import { measureRemovals } from "../capture/removals.js"
import { extractRequestOptions, extractWireOptions } from "../capture/request-options.js"
import { attributeParts } from "../provenance/attribution.js"
import { EditTracker } from "../provenance/edit-tracker.js"
import { watchProperty } from "../provenance/watch.js"
import { catchErrors } from "../store/health.js"
import { ClientObserver } from "./client-observer.js"
import { CommandObserver } from "./command-observer.js"
import { ConfigTracker } from "./config-tracker.js"
import { addRequestListener, ToolParser } from "./fetch-interceptor.js"
import { flattenMessages, flattenSystem } from "./flatten.js"
import { HostClient } from "./host-client.js"
import { ToolNameResolver } from "./tool-names.js"

/**
 * @import { Part } from "../capture/part.js"
 * @import { RecorderOptions, RequestHandle } from "../capture/recorder.js"
 * @import { Reply } from "../capture/session-writer.js"
 * @import { AccessLog, StopWatching } from "../provenance/watch.js"
 * @import { ChatParams, Hooks, HostEvent, Message, MessageInfo, MessagePart } from "./api.js"
 * @import { ParamsOutput, PluginInput, PromptOutput, ToolOutput } from "./api.js"
 *
 * @typedef {object} SessionState
 * @property {StopWatching} [stopWatchingMessages]
 * @property {{ stopWatching: StopWatching, isPrimary: boolean }} [systemWatcher]
 * @property {{ time: number, params: ChatParams, output?: ParamsOutput, system: AccessLog,
 *   messages: AccessLog }} [pendingRequest] Recorded once `fetch` provides its tools.
 * @property {Set<string>} [commandNames] The slash commands that the user has run.
 * @property {{ id: string, parts: Map<string, MessagePart> }} [streamingMessage]
 * @property {{ trigger: string, keeps?: string, handle?: RequestHandle, reply?: Reply }} [compaction]
 */

/** The `tool.definition` hook has no session id. */
const NO_SESSION_ID = ""
const SYSTEM_PREFIX_LENGTH = 60

/**
 * @param {PluginInput} input
 * @param {RecorderOptions} [options]
 * @returns {Promise<Hooks>}
 */
export async function startCaptureV1(input, options = {}) {
  const hooks = await catchErrors(() => new CaptureAdapter(input, options).createHooks())()
  return Object.fromEntries(Object.entries(hooks ?? {}).map(([name, hook]) => [name, catchErrors(hook)]))
}

class CaptureAdapter {
  /** @type {LruCache<SessionState>} */
  #states = new LruCache(MAX_SESSION_COUNT)
  #toolParser = new ToolParser()
  #editTracker = new EditTracker()
  #commandObserver = new CommandObserver()
  #toolNames = new ToolNameResolver()
  #configTracker
  #recorder
  #host
  #clientObserver

  /**
   * @param {PluginInput} input
   * @param {RecorderOptions} options
   */
  constructor({ client, directory }, options) {
    this.#recorder = new Recorder(directory, options)
    this.#host = new HostClient(client)
    this.#configTracker = new ConfigTracker(directory)
    this.#clientObserver = new ClientObserver(client?.session, (sessionId) =>
      this.#recorder.updateMetadata(sessionId, { background: true }),
    )
    this.#recorder.recordStartup(this.#host.version)
  }

  /** @returns {Hooks} */
  createHooks() {
    const removeListener = addRequestListener((sessionId, body) => this.#handleFetch(sessionId, body))
    return {
      config: (config) => {
        this.#host.config = config
        this.#configTracker.watchConfig(config)
      },
      "chat.message": ({ sessionID }, output) => this.#watchPrompt(sessionID, output),
      "command.execute.before": (input, output) => {
        const { sessionID, command } = input
        this.#commandObserver.watchCommand(input, output)
        const state = this.#getState(sessionID)
        if (asString(command)) state.commandNames = new Set(state.commandNames).add(command)
      },
      "tool.execute.after": ({ sessionID, callID }, output) => this.#watchToolResult(sessionID, callID, output),
      "tool.definition": ({ toolID }, output) => this.#watchToolDefinition(toolID, output),
      "experimental.chat.messages.transform": (_, output) => this.#watchMessages(output),
      "experimental.chat.system.transform": ({ sessionID }, output) => this.#watchSystem(sessionID, output),
      "chat.params": (params, output) => this.#handleParams(params, output),
      event: ({ event }) => this.#handleEvent(event),
      dispose: async () => {
        removeListener()
        await this.#recorder.close()
      },
    }
  }

  /**
   * @param {string} sessionId
   * @param {PromptOutput} output
   */
  #watchPrompt(sessionId, output) {
    if (!claimEvent(output)) return
    const { message: info, parts } = output
    const senderFiles = this.#clientObserver.takeSenderFiles(sessionId, parts)
    if (!senderFiles) this.#recorder.updateMetadata(sessionId, { prompted: Date.now(), background: false })
    const stopWatchingParts = watchProperty(output, "parts", () => flattenMessages([{ info, parts }]))
    const stopWatchingSystem = watchProperty(output, "message", () => flattenSystem([info.system ?? ""]))
    this.#editTracker.addWatcher(
      sessionId,
      this.#commandObserver.linkMessage(sessionId, info.id, stopWatchingParts),
      senderFiles,
    )
    this.#editTracker.addWatcher(sessionId, stopWatchingSystem)
  }

  /**
   * @param {string} sessionId
   * @param {string} callId
   * @param {ToolOutput | undefined} output
   */
  #watchToolResult(sessionId, callId, output) {
    if (!output || !claimEvent(output)) return
    /** @param {unknown} text */
    const convertToParts = (text) => (text ? [createPart("result", text, { call: callId })] : [])
    // In this hook, an MCP tool's result is still a content array.
    const stopWatching = Array.isArray(output.content)
      ? watchProperty(output, "content", (content = []) => content.flatMap((item) => convertToParts(item?.text)))
      : watchProperty(output, "output", convertToParts)
    this.#editTracker.addWatcher(sessionId, stopWatching)
  }

  /**
   * @param {string} name
   * @param {{ description: string }} output
   */
  #watchToolDefinition(name, output) {
    if (this.#host.plugins.names.length === 0 || !claimEvent(output)) return
    this.#toolNames.addDefinition(name, output.description)
    const stopWatching = watchProperty(output, "description", (text) => [createPart("tool", text, { name })])
    this.#editTracker.addWatcher(NO_SESSION_ID, stopWatching)
  }

  /** @param {{ messages: Message[] }} output */
  #watchMessages(output) {
    // opencode sends this array even if a plugin reassigns the property.
    const { messages } = output
    const userInfo = messages.findLast((message) => message.info?.role === "user")?.info
    const sessionId = userInfo?.sessionID ?? messages[0]?.info?.sessionID
    if (!sessionId || !claimEvent(output)) return
    const model = userInfo?.model && `${userInfo.model.providerID}/${userInfo.model.modelID}`
    const state = this.#getState(sessionId)
    state.stopWatchingMessages = watchProperty(output, "messages", () => flattenMessages(messages, model))
  }

  /**
   * @param {string} sessionId
   * @param {{ system: string[] }} output
   */
  #watchSystem(sessionId, output) {
    const state = this.#states.peek(sessionId)
    if (!state?.stopWatchingMessages) return
    const { system } = output
    const isPrimary = system.some((text) => asString(text)?.includes("<env>"))
    if (state.systemWatcher?.isPrimary && !isPrimary) return
    // opencode provides one string. Any others were added by plugins that ran before this one.
    const pluginTexts = new Set(system.slice(1))
    const convertToParts = () =>
      flattenSystem(system).map((part) => (pluginTexts.has(part.text) ? { ...part, by: "" } : part))
    state.systemWatcher = { stopWatching: watchProperty(output, "system", convertToParts), isPrimary }
  }

  /**
   * @param {ChatParams} params
   * @param {ParamsOutput} [output] Later plugins mutate it, so it is read when the request is sent.
   */
  #handleParams(params, output) {
    const { sessionID: sessionId, agent } = params
    if (agent === "title") return
    const state = this.#states.peek(sessionId)
    const time = Date.now()
    if (agent === "compaction") {
      const previous = this.#recorder.findRequest(sessionId, "compaction", time)
      if (!claimEvent(params.message) || (previous && !previous.hasReply)) return
      this.#recorder.recordRequest(sessionId, "compaction", time, async () => {
        const finalParts = flattenMessages(await this.#host.fetchMessagesBefore(sessionId, params.message.id))
        return this.#buildContent(params, [{ accesses: [], finalParts }])
      })
    } else if (state?.stopWatchingMessages && state.systemWatcher) {
      const system = state.systemWatcher.stopWatching()
      state.pendingRequest = { time, params, output, system, messages: state.stopWatchingMessages() }
      state.systemWatcher = undefined
    }
  }

  /**
   * @param {string} sessionId
   * @param {string} body
   */
  #handleFetch(sessionId, body) {
    const systemText = this.#states.peek(sessionId)?.pendingRequest?.system.finalParts[0]?.text
    if (systemText === undefined) return undefined
    // The title request has no tools and a different system prompt.
    const escapedPrefix = JSON.stringify(systemText.slice(0, SYSTEM_PREFIX_LENGTH)).slice(1, -1)
    if (body.lastIndexOf('"tools":[') < 0 && !body.includes(escapedPrefix)) return undefined
    this.#recordPendingRequest(sessionId, body)
    return this.#recorder.isProbe ? this.#recorder.flush() : undefined
  }

  /**
   * @param {string} sessionId
   * @param {string} [body] Undefined if the provider does not use `fetch`.
   */
  #recordPendingRequest(sessionId, body) {
    const state = this.#states.peek(sessionId)
    if (!state?.pendingRequest) return
    const { time, params, output, system, messages } = state.pendingRequest
    state.pendingRequest = undefined
    this.#recorder.recordRequest(sessionId, "primary", time, async () => {
      const tools = body ? this.#toolParser.parseTools(body) : []
      const { setup, parts } = await this.#buildContent(params, [system, messages], tools)
      const variant = params.message?.model?.variant ?? params.message?.variant
      const { options, ...fields } = extractRequestOptions([output?.options], variant, extractWireOptions(body ?? ""))
      const removals = measureRemovals([system, messages], this.#host.plugins.resolvePluginName)
      // Without a body, the tools and the tool choice are unknown.
      return { setup: { ...setup, ...fields, options: body ? options : undefined, removals }, parts }
    })
  }

  /**
   * @param {ChatParams} params
   * @param {AccessLog[]} accessLogs
   * @param {Part[]} [sentTools]
   */
  async #buildContent(params, accessLogs, sentTools = []) {
    const definitions = this.#configTracker.collectDefinitions(this.#host.plugins)
    const tools = this.#toolNames.restoreNames(sentTools, Object.keys(this.#host.config.mcp ?? {}))
    const { setup, inputModalities } = await this.#host.fetchRequestSettings(params, tools)
    const { resolvePluginName } = this.#host.plugins
    const applyEarlierEdits = this.#editTracker.collectEdits(params.sessionID, resolvePluginName)
    const parts = accessLogs
      .flatMap((accessLog) => attributeParts(accessLog, resolvePluginName, applyEarlierEdits))
      .map(this.#commandObserver.tracker.markPart)
      .map((part) => replaceUnsupportedMedia(part, inputModalities))
    const toolParts = tools.map(this.#editTracker.collectEdits(NO_SESSION_ID, resolvePluginName))
    const commandNames = this.#states.peek(params.sessionID)?.commandNames
    return {
      setup: { ...setup, definitions, commands: commandNames && [...commandNames] },
      parts: [...toolParts, ...parts],
    }
  }

  /** @param {HostEvent} event */
  #handleEvent({ type, properties }) {
    if (type === "session.created" || type === "session.updated") {
      const { id, directory, title, parentID: parent, time } = properties.info
      this.#recorder.updateMetadata(id, { directory, title, parent, created: time?.created })
    } else if (type === "session.deleted") {
      this.#states.delete(properties.info.id)
      this.#recorder.removeSession(properties.info.id)
    } else if (type === "session.idle") {
      const state = this.#states.peek(properties.sessionID)
      if (state && !state.streamingMessage) state.stopWatchingMessages = undefined
    } else if (type === "message.part.updated") this.#handlePartUpdate(properties.part)
    else if (type === "message.updated" && properties.info.role === "assistant")
      this.#handleAssistantUpdate(properties.info)
  }

  /** @param {MessagePart} part */
  #handlePartUpdate(part) {
    if (part.type === "compaction") {
      const state = this.#getState(part.sessionID)
      const { handle, reply } = (part.tail_start_id && state.compaction) || {}
      const trigger = part.overflow ? "overflow" : part.auto ? "auto" : "manual"
      state.compaction = { trigger, keeps: part.tail_start_id }
      // opencode sets `tail_start_id` after the summary completes, so the reply is rewritten.
      if (handle && reply) this.#recorder.recordReply(handle, { ...reply, keeps: part.tail_start_id })
    }
    const message = this.#states.peek(part.sessionID)?.streamingMessage
    if (!message || message.id !== part.messageID) return
    this.#recordPendingRequest(part.sessionID)
    message.parts.set(part.id, part)
  }

  /** @param {MessageInfo} info */
  #handleAssistantUpdate(info) {
    const sessionId = info.sessionID
    const { created, completed } = info.time
    if (!completed) {
      const state = this.#getState(sessionId)
      if (state.streamingMessage?.id !== info.id) state.streamingMessage = { id: info.id, parts: new Map() }
      return
    }
    const state = this.#states.peek(sessionId)
    if (!state?.streamingMessage || state.streamingMessage.id !== info.id) return
    if (state.pendingRequest && state.pendingRequest.time <= completed) this.#recordPendingRequest(sessionId)
    const parts = flattenMessages([{ info, parts: [...state.streamingMessage.parts.values()] }])
    state.streamingMessage = undefined
    const handle = this.#recorder.findRequest(sessionId, info.summary === true ? "compaction" : "primary", completed)
    // Shell commands and subtasks create assistant messages without a request.
    if (!handle || handle.time < created) return
    /** @type {Reply} */
    const reply = {
      time: completed,
      message: info.id,
      parts: parts.filter(({ kind }) => kind !== "result" && kind !== "media"),
      usage: extractUsage(info.tokens),
      cost: toNonNegativeNumber(info.cost),
      failed: Boolean(info.error) || !info.finish,
    }
    if (handle.kind === "compaction" && state.compaction) {
      Object.assign(reply, { trigger: state.compaction.trigger, keeps: state.compaction.keeps })
      Object.assign(state.compaction, { handle, reply })
    }
    this.#recorder.recordReply(handle, reply)
  }

  /** @param {string} sessionId */
  #getState(sessionId) {
    return this.#states.getOrCreate(sessionId, () => ({}))
  }
}
