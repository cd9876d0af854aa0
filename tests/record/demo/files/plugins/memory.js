const NOTES = [
  "Session ids are rotated at sign-in since the security review in November. Do not undo that.",
  "Staging keeps request logs for 7 days. `pnpm logs` reads them; production logs need an incident number.",
  "The user wants a failing test before any fix, and one commit for each cause.",
  "`pnpm test` needs the database container. If it hangs, run `pnpm db:up` first.",
  "Checkout is the page that matters most: a guest who loses their place there usually leaves.",
  "Prices are integers in the currency's minor unit. Formatting happens only in the views.",
  "The mobile app calls the JSON routes and treats any 3xx answer as an error.",
  "Feature flags are read once for each request, in `src/lib/flags.ts`.",
  "The webhook tests are slow on a cold cache but not flaky. Do not add retries to them.",
  "Migrations run before the new code is deployed, so each must work with the previous release.",
  "The user prefers short answers that name the file and the line.",
  "`CHANGELOG.md` is written for the support team: say what a customer will notice.",
  "The CDN strips unknown cookies. A new cookie has to be added to `infra/cdn.tf` as well.",
  "Search moved to its own service in October. `src/routes/search.ts` only forwards to it.",
  "Coupons were migrated to the promotions table. The old column is read for orders before June.",
  "Translations are extracted by `pnpm i18n`. Never edit the generated catalogues.",
]
const list = (notes) => notes.map((note) => `- ${note}`).join("\n")

export default {
  id: "memory",
  server: async () => ({
    "experimental.chat.system.transform": async (_, output) => {
      output.system.push(`<memory>\nNotes from earlier sessions in this project:\n${list(NOTES)}\n</memory>`)
    },
    tool: {
      memory_search: {
        description:
          "Search the notes kept from earlier sessions in this project. Use it before starting on an area of the code, " +
          "to find decisions that were already made, commands that work here and habits to follow. Notes can be " +
          "out of date: check anything important against the code. Returns the best matches, newest first.",
        args: { query: { type: "string", description: "A few words that the note would contain." } },
        execute: async ({ query }) =>
          list(NOTES.filter((note) => new RegExp(query.replaceAll(" ", "|"), "i").test(note))),
      },
    },
  }),
}
