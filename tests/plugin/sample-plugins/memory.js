// A 2.x memory plugin: it injects notes, adds tools to recall them, and writes its own compaction summaries.
const defineTool = (name, description, options) => ({
  name,
  description,
  options,
  input: { type: "object", properties: {} },
  execute: async () => ({ content: "The user likes tabs." }),
})

export default {
  id: "memory",
  async setup(ctx) {
    await ctx.tool.transform((tools) => {
      tools.add(defineTool("recall", "RECALLMARK Recall a note from an earlier session.", { codemode: false }))
      tools.add(defineTool("forget", "FORGETMARK Forget a note for good.", { namespace: "notes" }))
    })
    await ctx.session.hook("context", (event) => {
      event.system.push({ type: "text", text: "MEMORYMARK Notes from earlier sessions." })
    })
    await ctx.session.hook("compaction", (event) => {
      event.result = { summary: "KEPTMARK The user said hello." }
    })
  },
}
