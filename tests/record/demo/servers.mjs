// The demo's MCP servers, in the form that the lab's mcp.mjs serves.
import { generateEvents, generateSessionRows } from "./generate.mjs"

const createStringSchema = (description) => ({ type: "string", description })
const createTool = (name, description, required, optional = {}) => ({
  name,
  description,
  inputSchema: { type: "object", required: Object.keys(required), properties: { ...required, ...optional } },
})
const PAGING = {
  page: { type: "integer", minimum: 1, description: "The page of results to return, counted from 1." },
  per_page: {
    type: "integer",
    minimum: 1,
    maximum: 200,
    description: "How many results a page holds. The default is 30.",
  },
}

function createGithubTools(resource) {
  const [displayName, repository] = [
    resource.replaceAll("_", " "),
    {
      owner: createStringSchema("The user or organisation that owns the repository."),
      repo: createStringSchema("The repository's name, without its owner."),
    },
  ]
  const identifier = {
    ...repository,
    id: createStringSchema(`The ${displayName}'s number or id, as it appears in its address.`),
  }
  const content = {
    title: createStringSchema(`A one-line title for the ${displayName}.`),
    body: createStringSchema("The description, in Markdown. Mentions and references to other items become links."),
    labels: {
      type: "array",
      items: { type: "string" },
      description: "The names of labels. They replace any that are set.",
    },
    assignees: {
      type: "array",
      items: { type: "string" },
      description: "The logins of those who should look after it.",
    },
  }
  const state = { type: "string", enum: ["open", "closed", "all"], description: `The state of the ${displayName}.` }
  const order = {
    type: "string",
    enum: ["created", "updated", "comments"],
    description: "What to sort the results by.",
  }
  return [
    createTool(
      `list_${resource}s`,
      `List a repository's ${displayName}s, newest first. Results are paged and hold summaries only: fetch one by its id for the full text and history.`,
      repository,
      { state, order, since: createStringSchema("Only those changed after this time, in ISO 8601."), ...PAGING },
    ),
    createTool(
      `get_${resource}`,
      `Fetch one ${displayName} with its author, state, labels, linked items and the times when it was created and last changed.`,
      identifier,
      PAGING,
    ),
    createTool(
      `create_${resource}`,
      `Create a new ${displayName}. Search for an existing one first, and confirm the wording with the user, because watchers of the repository are notified.`,
      repository,
      content,
    ),
    createTool(
      `update_${resource}`,
      `Change an existing ${displayName}. Fields that are left out keep their values. This needs write access to the repository.`,
      identifier,
      { ...content, state },
    ),
  ]
}

export const SESSIONS_QUERY =
  "select id, user_id, touched_at, data->>'locale' as locale, data->>'returnTo' as return_to from sessions where user_id is not null order by touched_at desc limit 200"
const issue = { issue: createStringSchema("The issue's short id, such as STOREFRONT-1A2.") }

export const mcpServers = {
  github: {
    instructions:
      "Prefer the list tools for browsing and the get tools for detail. Ask before anything that notifies people.",
    tools:
      "issue pull_request review_comment discussion release milestone project_card check_run deployment advisory_draft wiki_page"
        .split(" ")
        .flatMap(createGithubTools),
  },
  sentry: {
    instructions: "Start from an issue, then list its events. Events hold no personal data.",
    tools: [
      createTool(
        "search_issues",
        "Find issues by words in their title, by release or by tag. Returns the most frequent first.",
        { query: createStringSchema("The words or tags to look for.") },
        PAGING,
      ),
      createTool(
        "get_issue",
        "Fetch an issue's title, status, first and last release, and how often it occurs.",
        issue,
      ),
      createTool("list_events", "List an issue's recent events, with their tags and breadcrumbs.", issue, PAGING),
      createTool("get_trace", "Fetch the spans of one request's trace, with their durations.", {
        trace: createStringSchema("The trace's id."),
      }),
      createTool("list_releases", "List recent releases with the number of new issues in each.", {}, PAGING),
      createTool(
        "resolve_issue",
        "Mark an issue as resolved in a release. It opens again if it occurs in a later one.",
        {
          ...issue,
          release: createStringSchema("The release that has the fix."),
        },
      ),
    ],
    toolResults: {
      "login redirect":
        "STOREFRONT-4F2  Landed on / after sign-in  unresolved  3,912 events  first seen in 4.17.0\nSTOREFRONT-51C  404 after sign-in callback  unresolved  40 events  first seen in 4.16.2",
      "STOREFRONT-4F2": generateEvents(140, "Landed on / after sign-in", () => "/"),
      "STOREFRONT-51C": generateEvents(
        40,
        "404 after sign-in callback",
        (page) => `/auth/google/${encodeURIComponent(page)}`,
      ),
    },
  },
  postgres: {
    tools: [
      createTool("query", "Run one read-only SQL statement on the staging database. At most 200 rows are returned.", {
        sql: createStringSchema("The statement."),
      }),
      createTool("describe_table", "Show a table's columns, indexes and foreign keys.", {
        table: createStringSchema("The table's name."),
      }),
      createTool("explain", "Show the plan of a statement without running it.", {
        sql: createStringSchema("The statement."),
      }),
    ],
    toolResults: { [SESSIONS_QUERY]: generateSessionRows(200) },
  },
}
