// `context-view install` regenerates this file from config.toml. The npm package uses these defaults.
export const retentionDays = 7
/** @type {"right" | "left" | "below" | "above"} */
export const pane = "right"
export const binary = "context-view"
