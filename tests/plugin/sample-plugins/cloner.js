// A plugin for 1.x and 2.x that replaces each hook property with a deep copy.
async function cloneProperties(target, ...keys) {
  const copies = structuredClone(keys.map((key) => target[key]))
  for (const [index, key] of keys.entries()) target[key] = copies[index]
}

export default {
  id: "cloner",
  async setup(ctx) {
    await ctx.session?.hook("context", async (event) => {
      await cloneProperties(event.tools, "read")
      await cloneProperties(event, "system", "messages", "tools")
    })
  },
  server: async () => ({
    "tool.definition": (_, output) => cloneProperties(output, "description"),
    "experimental.chat.system.transform": (_, output) => cloneProperties(output, "system"),
    "experimental.chat.messages.transform": (_, output) => cloneProperties(output, "messages"),
  }),
}
