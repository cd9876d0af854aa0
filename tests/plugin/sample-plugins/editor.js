// A plugin for 1.x and 2.x that makes every kind of edit except appending a system prompt part.
const INSERTED_TEXT = "INSERTMARK Größe: 😀\n"
const insertText = (text) => text.replace("# Widget service\n", `$&${INSERTED_TEXT}`)

export default {
  id: "editor",
  async setup(ctx) {
    if (!ctx.session) return
    await ctx.session.hook("prompt", (event) => {
      event.prompt.text += " STOREDMARK"
    })
    await ctx.tool.hook("execute.after", (event) => {
      const content = [...event.result.content, { type: "text", text: "RESULTMARK Checked." }]
      event.result = { ...event.result, content }
    })
    await ctx.session.hook("context", (event) => {
      for (const part of event.system) part.text = insertText(part.text)
      event.tools.read.description += " DEFINITIONMARK"
      event.messages[0].content.push({ type: "text", text: "MESSAGEMARK Mind the time." })
    })
  },
  server: async () => ({
    async "chat.message"(_, { parts }) {
      parts[0].text += " STOREDMARK"
    },
    async "tool.execute.after"(_, output) {
      output.output += "\nRESULTMARK Checked."
    },
    async "tool.definition"({ toolID }, output) {
      if (toolID === "read") output.description += " DEFINITIONMARK"
    },
    async "experimental.chat.system.transform"(_, output) {
      output.system[0] = insertText(output.system[0])
    },
    async "experimental.chat.messages.transform"(_, { messages }) {
      messages[0].parts.push({ type: "text", text: "MESSAGEMARK Mind the time." })
    },
  }),
}
