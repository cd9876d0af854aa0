import assert from "node:assert/strict"
import test from "node:test"
import { PluginRegistry } from "../../assets/plugin/provenance/plugin-registry.js"

test("a plugin's name excludes the credentials in its specifier", () => {
  for (const [specifier, expected] of [
    ["@scope/memo@1.2.3", "@scope/memo"],
    ["memo@git+https://SECRET@git.test/memo.git", "memo"],
    ["git+https://user:SECRET@git.test:8080/memo.git#SECRET", "git+https://git.test:8080/memo.git"],
    ["https://SECRET@git.test/@scope/memo.tgz;id=SECRET?token=SECRET", "https://git.test/@scope/memo.tgz"],
    ["https://user:SECRET/SECRET@git.test/memo.tgz", "https:..."],
    ["https://user:12/SECRET@git.test/memo.tgz", "https:..."],
    ["github:user/memo#SECRET", "github:user/memo"],
  ])
    assert.deepEqual(new PluginRegistry([specifier]).names, [expected])
})
