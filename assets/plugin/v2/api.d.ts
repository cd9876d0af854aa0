// The subset of opencode 2.x's plugin API that this plugin uses. Other plugins can mutate these objects, so values
// that are stored are validated at run time.
import type { HostModel, HostPrice, HostTokenCounts } from "../capture/metadata.js"
import type { Toast } from "../command/open.js"

export type ModelReference = { providerID: string; id: string; variant?: string }
export type Model = HostModel & {
  cost?: (HostPrice & { tier?: unknown })[]
  capabilities?: { input?: string[] }
  settings?: unknown
  variants?: { id: string; settings?: unknown }[]
}
export type Skill = { name: string; description?: string; path?: string }
export type Agent = { id: string; system?: string; description?: string; mode?: string; hidden?: boolean; model?: ModelReference }
export type McpServer = { name: string; status: { status: string } }

export interface ToolInfo {
  id: string
  name: string
  description?: string
  options?: { codemode?: boolean; namespace?: string }
}

export interface SystemPart {
  text?: unknown
  metadata?: { experimental?: { instructions?: { key: unknown; text?: unknown }[] } }
}

/** Which fields are present depends on `type`. */
export interface ContentPart {
  type: string
  text?: unknown
  id?: string
  name?: string
  input?: unknown
  result?: { type?: string; value?: unknown }
  filename?: string
  mediaType?: string
  data?: unknown
  media?: { mediaType?: string; source?: { mediaType?: string; data?: unknown } }
}

export type ToolResultItem = { type?: string; text?: unknown; mime?: string; uri?: string; name?: string }
export type Message = { role: string; id?: string; content: string | ContentPart[]; metadata?: object }
export type ToolDefinitions = Record<string, { description?: unknown; input?: unknown } | undefined>

export type PromptEvent = { sessionID: string; messageID: string; prompt?: { text?: unknown } }
export type ContextEvent = { sessionID: string; tools?: ToolDefinitions; system?: SystemPart[]; messages: Message[]; options?: unknown }
export type CompactionEvent = { sessionID: string; messages: Message[]; result?: { summary?: string } }
export type ModelRequest = { agent?: string; model: ModelReference }
export type ModelRequestEvent = ModelRequest & { sessionID: string; kind: string }
export type ToolResultEvent = { sessionID: string; id: string; status: string; result?: { content?: ToolResultItem[] } }

interface SessionHookEvents {
  prompt: PromptEvent
  context: ContextEvent
  compaction: CompactionEvent
  "model.request": ModelRequestEvent
}

/** Which fields of `data` are present depends on `type`. */
export interface SessionEvent {
  id: string
  type: string
  created: number
  metadata?: { recent?: string }
  data: {
    sessionID: string
    assistantMessageID: string
    inputID?: string
    title?: string
    text?: string
    ordinal?: number
    native?: unknown
    id?: string
    name?: string
    input?: unknown
    tokens?: HostTokenCounts
    cost?: number
    reason?: string
    recent?: string
  }
}

export interface SessionInfo {
  title?: string
  parentID?: string
  time?: { created?: unknown }
  model?: ModelReference
}

interface ModelEditor {
  default: { get(): { providerID: string; modelID: string } | undefined }
  get(providerId: string, id: string): Model | undefined
  update(providerId: string, id: string, mutate: (model: { enabled: boolean }) => void): void
}

interface ProviderEditor {
  get(id: string): object | undefined
  update(id: string, mutate: (provider: { package?: string; settings?: { apiKey?: string } }) => void): void
}

type ApiResponse<T> = Promise<{ data: T }>
type Transform<Editor> = (callback: (editor: Editor) => unknown) => Promise<unknown>

export interface PluginContext {
  app?: { version?: string }
  location: { directory: string }
  session: {
    hook<N extends keyof SessionHookEvents>(name: N, hook: (event: SessionHookEvents[N]) => unknown): Promise<unknown>
    get(options: { sessionID: string }): Promise<SessionInfo>
    switchAgent(options: { sessionID: string; agent: string }): Promise<unknown>
    switchModel(options: { sessionID: string; model: ModelReference }): Promise<unknown>
  }
  tool: {
    hook(name: "execute.after", hook: (event: ToolResultEvent) => unknown): Promise<unknown>
    list(): Promise<ToolInfo[]>
    transform: Transform<{ list(): ToolInfo[] }>
  }
  model: { list(): ApiResponse<Model[]>; default(): ApiResponse<Model | undefined>; transform: Transform<ModelEditor> }
  provider: { transform: Transform<ProviderEditor> }
  agent: { list(): ApiResponse<Agent[]>; transform: Transform<{ list(): Agent[] }> }
  skill: { list(): ApiResponse<Skill[]> }
  command: { list(): ApiResponse<{ name: string }[]> }
  mcp: { list(): ApiResponse<McpServer[]>; transform: Transform<{ list(): [string, unknown][] }> }
  plugin: { list(): ApiResponse<{ source?: { path?: string; target?: string } }[]> }
  event: { subscribe(options: { types: string[]; signal: AbortSignal }): AsyncIterable<SessionEvent> }
}

export interface TuiContext {
  location?: { directory: string }
  data: { session: { get(id: string): { location?: { directory: string } } | undefined } }
  ui: { router: { current(): { sessionID?: string } }; toast: { show(toast: Toast): void } }
  keymap: { layer(createLayer: () => { mode: string; commands: object[] }): void }
}
