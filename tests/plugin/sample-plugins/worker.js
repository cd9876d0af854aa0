// A 2.x plugin that creates and prompts a background session during the first user request.
export default {
  id: "worker",
  async setup(ctx) {
    let hasStarted = false
    await ctx.session.hook("context", async () => {
      if (hasStarted) return
      hasStarted = true
      const { id } = await ctx.session.create({ title: "Job" })
      await ctx.session.prompt({ sessionID: id, text: "JOBMARK" })
    })
  },
}
