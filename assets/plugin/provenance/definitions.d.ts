/** Plugin names by key. An empty name stands for the user's own configuration or an unidentified plugin. */
export type Authors = Record<string, string>

/** The `definitions` field of a `setup` record. docs/store.md defines each field. */
export interface Definitions {
  prompts?: Authors
  subagents?: Authors
  commands?: Authors
  servers?: Authors
  skills?: Authors
  paths?: Authors
  entries?: Authors
  builtInSkills?: string[]
}
