// Measures attachments. Their bytes are never stored.
import { createPart } from "./part.js"
import { countPdfPages } from "./pdf.js"

/** @import { Media, Part } from "./part.js" */

/** @param {Media} media */
export function describeMedia({ mime, data }) {
  const bytes = decodeMediaData(data)
  try {
    return { mime, bytes: bytes.length, ...readDimensions(bytes) }
  } catch {
    // The header is truncated or corrupt.
    return { mime, bytes: bytes.length }
  }
}

/**
 * opencode replaces media that the model does not support with an error message.
 * @param {Part} part
 * @param {string[] | undefined} inputModalities
 */
export function replaceUnsupportedMedia(part, inputModalities) {
  const modality = /^(image|audio|video)\/|^application\/(pdf)$/.exec(part.media?.mime ?? "")?.findLast(Boolean)
  if (!modality || !inputModalities || inputModalities.some((input) => input.startsWith(modality))) return part
  const label = part.name ? `"${part.name}"` : modality
  const text = `ERROR: Cannot read ${label} (this model does not support ${modality} input). Inform the user.`
  return createPart("synthetic", text, { message: part.message })
}

/** @param {Media["data"]} data */
function decodeMediaData(data = "") {
  if (typeof data !== "string") return Buffer.from(data.buffer, data.byteOffset, data.length)
  if (data.startsWith("data:")) return Buffer.from(data.slice(data.indexOf(",") + 1), "base64")
  const isUrl = /^[a-z][a-z0-9+.-]{0,30}:/i.test(data)
  return Buffer.from(isUrl ? "" : data, "base64")
}

/** @param {Buffer} bytes */
function readDimensions(bytes) {
  const magic = bytes.toString("latin1", 0, 16)
  if (magic.startsWith("\x89PNG")) return { width: bytes.readUInt32BE(16), height: bytes.readUInt32BE(20) }
  if (magic.startsWith("GIF8")) return { width: bytes.readUInt16LE(6), height: bytes.readUInt16LE(8) }
  if (magic.startsWith("\xff\xd8")) return readJpegDimensions(bytes)
  if (magic.startsWith("%PDF")) return { pages: countPdfPages(bytes) }
  if (magic.endsWith("WEBPVP8X")) return { width: bytes.readUIntLE(24, 3) + 1, height: bytes.readUIntLE(27, 3) + 1 }
  if (magic.endsWith("WEBPVP8 "))
    return { width: bytes.readUInt16LE(26) & 0x3fff, height: bytes.readUInt16LE(28) & 0x3fff }
  if (magic.endsWith("WEBPVP8L")) {
    const bits = bytes.readUInt32LE(21)
    return { width: (bits & 0x3fff) + 1, height: ((bits >> 14) & 0x3fff) + 1 }
  }
  return undefined
}

/** @param {Buffer} bytes */
function readJpegDimensions(bytes) {
  for (let offset = 2; bytes[offset] === 0xff; ) {
    const marker = bytes[offset + 1]
    const isStartOfFrame = marker >= 0xc0 && marker <= 0xcf && ![0xc4, 0xc8, 0xcc].includes(marker)
    if (isStartOfFrame) return { width: bytes.readUInt16BE(offset + 7), height: bytes.readUInt16BE(offset + 5) }
    offset += marker === 0xff ? 1 : 2 + bytes.readUInt16BE(offset + 2)
  }
  return undefined
}
