// The common representation of request content. Text is copied as strings, so later mutations do not affect a part.

/**
 * @import { Edit, PartKind } from "../store/schema.js"
 * @typedef {{ mime: string, data?: string | Uint8Array }} Media `data` is base64, a URL or bytes.
 * @typedef {{ name: string, arguments: string[] }} CommandCall `arguments` are the substrings that the user typed.
 *
 * @typedef {object} Part A `part` record of docs/store.md, before its text is hashed.
 * @property {PartKind} kind
 * @property {string} text
 * @property {string} [message] The message id.
 * @property {string} [call] The tool call id.
 * @property {string} [name]
 * @property {Media} [media]
 * @property {boolean} [pruned]
 * @property {boolean} [loadsInstructions] True for a tool result that ends with instruction files.
 * @property {CommandCall} [command] For the expansion of a slash command.
 * @property {string} [by] The plugin that wrote the whole part.
 * @property {Edit[]} [edits] Offsets are in UTF-16 code units.
 */

/** @param {unknown} value */
export const asString = (value) => (typeof value === "string" ? value : undefined)

/**
 * A `text` that is not a string yields an unknown part, because an arbitrary object could contain a signature.
 * @param {PartKind} kind
 * @param {unknown} text
 * @param {Partial<Part>} [fields]
 * @returns {Part}
 */
export const createPart = (kind, text, fields) =>
  typeof text === "string" ? { kind, text, ...fields } : createUnknownPart(kind, fields?.message)

/** @type {(type: unknown, messageId?: string) => Part} */
export const createUnknownPart = (type, message) => ({ kind: "unknown", text: "", message, name: asString(type) })

/** @type {(mime: unknown, data: unknown, fields: Partial<Part>) => Part} */
export const createMediaPart = (mime, data, fields) =>
  createPart("media", "", {
    ...fields,
    media: { mime: asString(mime) ?? "", data: data instanceof Uint8Array ? data : asString(data) },
  })

/** @type {(name: string, description: unknown, schema: unknown) => Part} */
export const createToolPart = (name, description, schema) =>
  createPart("tool", `${asString(description) ?? ""}\n${JSON.stringify(schema ?? {})}`, { name })

/** @type {(input: unknown, fields: Partial<Part>) => Part} */
export const createCallPart = (input, fields) => createPart("call", JSON.stringify(input ?? {}), fields)

/**
 * A key that is stable across edits to the part's text.
 * @param {Part} part
 */
export const getIdentityKey = ({ kind, message = "", call = "", name = "" }) => `${kind} ${message} ${call} ${name}`

/** @type {(a: Part, b: Part) => boolean} */
export const hasSameContent = (a, b) => a.text === b.text && a.media?.data === b.media?.data
