// The subset of opencode 1.x's plugin API that this plugin uses. Other plugins can mutate these objects, so values
// that are stored are validated at run time.
import type { CompactionConfig, HostModel, HostPrice, HostTokenCounts } from "../capture/metadata.js"
import type { Toast } from "../command/open.js"

export interface MessageInfo {
  id: string
  sessionID: string
  role: string
  time: { created: number; completed?: number }
  // User messages.
  system?: string
  model?: { providerID: string; modelID: string; variant?: string }
  /** Older releases. */
  variant?: string
  // Assistant messages.
  providerID?: string
  modelID?: string
  summary?: unknown
  finish?: string
  error?: { name?: string }
  tokens?: HostTokenCounts
  cost?: number
}

export interface Attachment {
  mime: string
  url?: string
  filename?: string
}

export interface ToolState {
  status?: string
  input?: unknown
  output?: unknown
  error?: unknown
  time?: { compacted?: number }
  metadata?: { interrupted?: boolean; output?: unknown; loaded?: string[] }
  attachments?: Attachment[]
}

export type MessagePart = { id: string; sessionID: string; messageID: string } & (
  | { type: "text" | "reasoning"; text: string; ignored?: boolean; synthetic?: boolean }
  | ({ type: "file" } & Attachment)
  | { type: "tool"; callID: string; tool: string; state?: ToolState }
  | { type: "compaction"; auto?: boolean; overflow?: boolean; tail_start_id?: string }
  | { type: "subtask" | "step-start" | "step-finish" | "snapshot" | "patch" | "agent" | "retry" }
)

export interface Message {
  info: MessageInfo
  parts: MessagePart[]
}

export interface SessionInfo {
  id: string
  directory?: string
  title?: string
  parentID?: string
  time?: { created?: number }
}

export type HostEvent =
  | { type: "session.created" | "session.updated" | "session.deleted"; properties: { info: SessionInfo } }
  | { type: "session.idle"; properties: { sessionID: string } }
  | { type: "session.error"; properties: { error?: { data?: { message?: string } } } }
  | { type: "message.updated"; properties: { info: MessageInfo } }
  | { type: "message.part.updated"; properties: { part: MessagePart } }

export interface Config {
  plugin?: (string | [specifier: string, options: unknown])[]
  compaction?: CompactionConfig
  mcp?: Record<string, { enabled?: boolean }>
  command?: Record<string, object>
  provider?: Record<string, { npm?: string; options?: object }>
  agent?: Record<string, { model?: string; prompt?: string }>
  default_agent?: string
  disabled_providers?: string[]
  model?: string
}

export type ParamsOutput = { options?: unknown }

export interface ChatParams {
  sessionID: string
  agent: string
  message: MessageInfo
  model: HostModel & { cost?: HostPrice; capabilities?: { input?: Record<string, boolean> } }
}

type ApiResponse<T> = Promise<{ data?: T }>
export type PromptOptions = { path?: { id?: string }; body?: { parts?: MessagePart[] } }

export interface SessionClient {
  create(options: unknown): ApiResponse<SessionInfo>
  fork(options: unknown): ApiResponse<SessionInfo>
  prompt(options: PromptOptions): unknown
  promptAsync(options: PromptOptions): unknown
  messages(options: { path: { id: string }; query: { limit: number } }): ApiResponse<Message[]>
}

export interface Client {
  _client: { get(options: { url: "/global/health" }): ApiResponse<{ version?: string }> }
  session: SessionClient
  mcp: { status(): ApiResponse<Record<string, { status: string }>> }
  tool: { ids(): ApiResponse<string[]> }
  tui: { showToast(options: { body: Toast }): Promise<unknown> }
}

export interface PluginInput {
  client: Client
  directory: string
}

export type PromptOutput = { message: MessageInfo; parts: MessagePart[] }
export type ToolOutput = { output?: string; content?: { text?: string }[] }

export interface Hooks {
  config?(config: Config): unknown
  event?(input: { event: HostEvent }): unknown
  dispose?(): unknown
  "chat.message"?(input: { sessionID: string }, output: PromptOutput): unknown
  "chat.params"?(input: ChatParams, output?: ParamsOutput): unknown
  "chat.headers"?(input: unknown, output: { headers: Record<string, string | undefined> }): unknown
  "command.execute.before"?(
    input: { command: string; sessionID: string; arguments: string },
    output?: { parts?: MessagePart[] },
  ): unknown
  "tool.definition"?(input: { toolID: string }, output: { description: string }): unknown
  "tool.execute.after"?(input: { sessionID: string; callID: string }, output: ToolOutput | undefined): unknown
  "experimental.chat.messages.transform"?(input: unknown, output: { messages: Message[] }): unknown
  "experimental.chat.system.transform"?(input: { sessionID: string }, output: { system: string[] }): unknown
}
