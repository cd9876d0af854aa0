// The JSON payloads of the store. docs/store.md defines each field.

export type RequestKind = "primary" | "compaction"

export type PartKind =
  | "tool"
  | "system"
  | "user"
  | "synthetic"
  | "notice"
  | "agent"
  | "thinking"
  | "call"
  | "result"
  | "media"
  | "summary"
  | "unknown"

export type Edit = { start: number; end: number; by: string }
export type Region = { start: number; end: number; section?: string; file?: string }
export type Splice = [index: number, deleteCount: number, insertedIds: string[]]
export type Usage = { input: number; output: number; reasoning: number; cacheRead: number; cacheWrite: number }

export interface PartRecord {
  kind: PartKind
  /** The id of a `text` record. */
  text?: string
  message?: string
  call?: string
  name?: string
  by?: string
  edits?: Edit[]
  regions?: Region[]
  media?: { mime: string; bytes: number; width?: number; height?: number; pages?: number }
  pruned?: boolean
}

export interface RequestRecord {
  kind: RequestKind
  time: number
  setup: string
  parent?: string
  splices?: Splice[]
  incoming?: string[]
}

export interface ReplyRecord {
  time: number
  message?: string
  parts?: string[]
  usage?: Usage
  cost?: number
  failed?: boolean
  trigger?: string
  keeps?: string
}

/** The fields of a snapshot that describe the session, not its requests. */
export interface SessionMetadata {
  directory?: string
  title?: string
  parent?: string
  background?: boolean
  created?: number
  prompted?: number
}
