// The rules that exist in the plugin and in Rust. src/opencode/database/tests.rs runs the same cases.
import assert from "node:assert/strict"
import { test } from "node:test"
import { describeMedia } from "../../assets/plugin/capture/media.js"
import { flattenMessages } from "../../assets/plugin/v1/flatten.js"
import pdfCases from "../rules/pdf-pages.json" with { type: "json" }
import messageCases from "../rules/v1-messages.json" with { type: "json" }

for (const { name, base64, pages } of pdfCases)
  test(`PDF page count: ${name}`, () => {
    assert.equal(describeMedia({ mime: "application/pdf", data: base64 }).pages, pages ?? undefined)
  })

for (const { name, message, expected } of messageCases)
  test(`1.x message conversion: ${name}`, () => {
    const actual = flattenMessages([message], "lab/a").map(({ kind, text }) => [kind, text])
    assert.deepEqual(actual, expected)
  })
