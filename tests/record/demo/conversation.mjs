// The demo's prompts and replies. `delaySeconds` is the simulated time that passes before a request.
import { generateRequestLog, generateTestOutput } from "./generate.mjs"
import { installMockPnpm } from "./project.mjs"
import { SESSIONS_QUERY } from "./servers.mjs"

export const TITLE = "Fix login redirect"

export const SUMMARY = `## Objective
- After signing in, customers must return to the page that they asked for, not to \`/\` (STOREFRONT-4F2).

## Important Details
- Cause: since 4.17.0, \`rotateSession\` in \`src/auth/session.ts\` builds a new session with only \`locale\` and \`currency\`, so the \`returnTo\` that \`requireUser\` stored is gone when \`login.ts\` reads it.
- Staging agrees: every sign-in in the logs redirects to \`/\`, and none of 200 signed-in sessions has \`returnTo\`.
- Rotation must stay. Only named fields may cross to the new session (\`src/auth/AGENTS.md\`).
- The user wants a failing test before each fix.

## Work State
- Branch \`fix/login-redirect\`, nothing committed.
- Done: \`rotateSession\` carries \`returnTo\`; the test "returns to the page that asked for a sign-in" passes with the whole suite.
- \`openapi.yaml\` already promises the return. The account routes that were read leave sign-in to \`requireUser\`.
- Not examined: \`src/auth/oauth.ts\`, and STOREFRONT-51C (a 404 after the callback).

## Next Move
- Finish checking the remaining routes, then answer whether anything depends on landing on \`/\`.

## Relevant Files
- \`src/auth/session.ts\`, \`src/auth/login.ts\`, \`src/auth/require-user.ts\`, \`src/auth/login.spec.ts\``

const RETURN_TO_SOURCE = `import type { Session } from "./session"

const ORIGIN = "https://storefront.invalid"

/** The stored destination if it is on this site, and otherwise the home page. It can be used once. */
export function takeReturnTo(session: Session): string {
  const url = URL.parse(session.returnTo ?? "/", ORIGIN)
  session.returnTo = undefined
  // A path that starts with two slashes would name another host in a Location header.
  return url?.origin === ORIGIN && !url.pathname.startsWith("//") ? url.pathname + url.search : "/"
}
`

/** Returns a log of sign-ins that end on `landingPath`, by default on the page where they began. */
const generateSignInLog = (count, landingPath) =>
  generateRequestLog(count, (page) => [
    ["GET", page, 302, "/login"],
    ["GET", "/login", 200],
    ["POST", "/login", 303, landingPath ?? page],
    ["GET", landingPath ?? page, 200],
  ])

export async function runConversation(lab) {
  const { createReadCall, createShellCall, createSkillCall } = lab
  const createPnpmCall = installMockPnpm(lab)
  const sendPrompt = (prompt, replies, flags) => lab.runTurn(prompt.split(" "), replies, flags)
  const resolvePath = (file) => `${lab.project}/${file}`
  const createGrepCall = (pattern, directory) => ["grep", { pattern, path: resolvePath(directory) }]
  const createEditCall = (file, oldString, newString) => ["edit", { filePath: resolvePath(file), oldString, newString }]
  const createRouteReadCalls = (names) => names.split(" ").map((name) => createReadCall(`src/routes/${name}.ts`))
  const tests = [
    "signs in with the right password",
    "gives the same answer for a wrong password and an unknown address",
    "changes the session id",
    "keeps the guest's cart",
  ]
  const createAddTestCall = (name, ...lines) => {
    tests.push(name)
    const nextTest = '  it("changes the session id"'
    return createEditCall(
      "src/auth/login.spec.ts",
      nextTest,
      `  it("${name}", async () => {\n    ${lines.join("\n    ")}\n  })\n\n${nextTest}`,
    )
  }
  const createTestRunCall = (failure) =>
    createPnpmCall("test --reporter=verbose", generateTestOutput(`${tests.length}${failure}`, tests, failure))
  const formatAssertionError = (actual, expected) =>
    `AssertionError: expected '${actual}' to be '${expected}'\n\nExpected: "${expected}"\nReceived: "${actual}"`

  await sendPrompt(
    "After signing in, customers land on the home page instead of the page they were going to. Support says it began in November and it is worst at checkout. Find out why, but don't change anything yet.",
    [
      {
        reasoning:
          "A start date suggests a regression. The notes mention a security review in November that touched sessions, which is suspicious. I'll see what was recorded about it, and whether error tracking can name the first bad release.",
        text: "I'll start with what is already known about it.",
        toolCalls: [
          ["memory_search", { query: "session sign-in checkout" }],
          ["sentry_search_issues", { query: "login redirect" }],
        ],
      },
      {
        delaySeconds: 9,
        text: "STOREFRONT-4F2 matches, and first appears in 4.17.0. I'll check whether it is limited to some pages or browsers.",
        toolCalls: [
          ["sentry_list_events", { issue: "STOREFRONT-4F2", per_page: 140 }],
          createGrepCall("returnTo|redirect\\(", "src"),
        ],
      },
      {
        delaySeconds: 21,
        reasoning:
          "Every browser, every protected page, and always exactly `/`. That is the fallback value, not a cookie policy problem, which would favour Safari. So returnTo is undefined when the handler reads it. Either it is never stored or something clears it.",
        toolCalls: ["login.ts", "session.ts", "require-user.ts"].map((name) => createReadCall(`src/auth/${name}`)),
      },
      {
        delaySeconds: 26,
        reasoning:
          "requireUser stores returnTo on the guest's session. login.ts calls rotateSession, which replaces req.session with a new one holding only userId, locale and currency, and reads returnTo after that. The cart id survives only because the handler saves it beforehand. Before I say so, I should know whether any route sets its own destination.",
        text: "I have a likely cause. A subagent can check whether any route handles this differently.",
        toolCall: [
          "task",
          {
            subagent_type: "explore",
            description: "Trace sign-in redirects",
            prompt:
              "In src/, find every place that writes or reads session.returnTo, calls rotateSession, or sends a guest to /login without requireUser. Report each with its file. Do not suggest fixes.",
          },
        ],
      },
      {
        delaySeconds: 7,
        toolCalls: [
          createGrepCall("returnTo|rotateSession", "src"),
          createGrepCall("requireUser|/login", "src/routes"),
        ],
      },
      {
        delaySeconds: 11,
        toolCalls: [createReadCall("src/auth/oauth.ts"), ...createRouteReadCalls("orders carts payments")],
      },
      {
        delaySeconds: 15,
        text: "- `src/auth/require-user.ts` writes `returnTo` for a guest's GET.\n- `src/auth/oauth.ts` writes it too, from `?next=`.\n- `src/auth/login.ts` and `src/auth/oauth.ts` each call `rotateSession` and read `returnTo` afterwards.\n- All 24 routers in `src/routes` use `requireUser`. None redirects to `/login` by itself.",
      },
      {
        delaySeconds: 18,
        text: "The destination is thrown away when the session is rotated.\n\n1. `requireUser` saves the page in `session.returnTo` and sends the guest to `/login`.\n2. The sign-in handler calls `rotateSession`, which starts a new session and copies only `locale` and `currency` (`src/auth/session.ts:139`).\n3. The handler then reads `returnTo` from the new session, finds nothing and falls back to `/` (`src/auth/login.ts:48`).\n\nRotation arrived in 4.17.0 with the November security review, which is when STOREFRONT-4F2 starts. Rotation itself is right and should stay.",
      },
    ],
  )

  await sendPrompt("Sounds right. Confirm it against staging before we touch auth.", [
    {
      delaySeconds: 230,
      reasoning:
        "If this is the cause, two things must hold: every successful sign-in redirects to `/` with a new session id, and no signed-in session has returnTo.",
      toolCall: createPnpmCall("logs staging --since 2h", generateSignInLog(138, "/")),
    },
    {
      delaySeconds: 48,
      text: "All 138 sign-ins go to `/`, each under a new session id. The rollback slot still runs 4.16.2, so I can compare.",
      toolCall: createPnpmCall("logs rollback --since 2h", generateSignInLog(128)),
    },
    {
      delaySeconds: 39,
      text: "On 4.16.2 every sign-in returns to its page. Now the stored sessions.",
      toolCall: ["postgres_query", { sql: SESSIONS_QUERY }],
    },
    {
      delaySeconds: 24,
      text: "Confirmed. In the last two hours, 138 of 138 sign-ins on staging started from a protected page and ended on `/`, while all 128 on 4.16.2 went back to their page. Of the 200 newest signed-in sessions, all kept their `locale` and none has `returnTo`, which is exactly what `rotateSession` copies and drops.",
    },
  ])

  await sendPrompt("Good. Make a branch and fix it, test first.", [
    {
      delaySeconds: 200,
      toolCalls: [
        createSkillCall("testing"),
        createShellCall("git checkout -b fix/login-redirect"),
        createReadCall("src/auth/login.spec.ts"),
      ],
    },
    {
      delaySeconds: 14,
      reasoning:
        "The existing tests post to /login directly and never visit a protected page first, which is why they missed this. The new one should include a query string, since checkout uses one.",
      text: "No test visits a protected page before signing in. I'll add one.",
      toolCalls: [
        createAddTestCall(
          "returns to the page that asked for a sign-in",
          'await guest.get("/checkout/shipping?step=2")',
          'const response = await guest.submit("/login", { email, password: PASSWORD })',
          'expect(response.headers.location).toBe("/checkout/shipping?step=2")',
        ),
      ],
    },
    { delaySeconds: 19, toolCall: createTestRunCall(formatAssertionError("/", "/checkout/shipping?step=2")) },
    {
      delaySeconds: 66,
      reasoning:
        "It fails on the assertion, as it should. I could read returnTo in the handler before rotating, as it does for the cart, but there are two handlers, and the rule for this folder is that what crosses over is named in rotateSession.",
      text: "It fails for the right reason. The fix belongs in `rotateSession`, so that both ways of signing in get it.",
      toolCall: createEditCall(
        "src/auth/session.ts",
        "  const { locale, currency } = previous\n  req.session = Session.create({ userId, locale, currency }, persistent)",
        "  const { locale, currency, returnTo } = previous\n  req.session = Session.create({ userId, locale, currency, returnTo }, persistent)",
      ),
    },
    { delaySeconds: 17, toolCall: createTestRunCall() },
    {
      delaySeconds: 61,
      text: "Fixed on `fix/login-redirect`. `rotateSession` now carries `returnTo` to the new session, and the id still changes. The new test failed before the change, and the whole suite passes after it.",
    },
  ])

  await sendPrompt(
    "It has been like this for two months. Does the API spec or any route rely on landing on the home page?",
    [
      {
        delaySeconds: 700,
        text: "I'll check the spec first, since the mobile app is built from it.",
        toolCall: createReadCall("openapi.yaml"),
      },
      {
        delaySeconds: 31,
        reasoning:
          "The spec says that a browser returns to the page after signing in, so the fix restores what is documented. JSON clients get 401 and never see the redirect. A route could still assume that the home page ran first, so I should read them.",
        toolCalls: createRouteReadCalls("orders carts payments addresses subscriptions refunds vouchers"),
      },
      { delaySeconds: 28, toolCalls: createRouteReadCalls("invoices shipments reviews wishlists tickets") },
      {
        delaySeconds: 25,
        toolCalls: createRouteReadCalls("notifications devices consents referrals bookings preorders"),
      },
      { delaySeconds: 30, toolCalls: createRouteReadCalls("questions alerts exchanges quotes downloads memberships") },
      {
        delaySeconds: 40,
        text: "Nothing relies on it.\n\n- `openapi.yaml` says that a browser returns to the page it asked for, so the fix restores the documented behaviour.\n- The mobile app gets 401 and never sees a redirect.\n- All 24 account routers load what they need themselves, and `requireUser` stores only GET addresses, so no form is replayed.",
      },
    ],
  )

  await sendPrompt(
    "Password sign-in works on the preview now, but with Google I get this.",
    [
      {
        delaySeconds: 270,
        reasoning:
          "The address bar shows /auth/google/%2Fcheckout. That is an encoded path, resolved relative to the callback. It sounds like STOREFRONT-51C, which was hidden while returnTo was being dropped. The summary says that I have not examined oauth.ts.",
        text: "The destination arrives percent-encoded, so the browser treats it as a relative path. I'll look at the OAuth route.",
        toolCalls: [
          createReadCall("src/auth/oauth.ts"),
          createReadCall("src/auth/session.ts"),
          ["sentry_list_events", { issue: "STOREFRONT-51C" }],
        ],
      },
      {
        delaySeconds: 22,
        toolCall: createPnpmCall(
          "logs preview --path /auth",
          generateRequestLog(150, (page) => [
            ["GET", "/auth/google", 302],
            ["GET", "/auth/google/callback", 303, encodeURIComponent(page)],
            ["GET", `/auth/google/${encodeURIComponent(page)}`, 404],
          ]),
        ),
      },
      {
        delaySeconds: 44,
        reasoning:
          "oauth.ts encodes the value when it stores it, and nothing decodes it. It never goes into a URL parameter, so the encoding has no purpose. Removing it fixes the 404, but then ?next= reaches a Location header as it is. The encoding was blocking an open redirect by accident, so I must raise that.",
        text: "`oauth.ts` encodes `returnTo` and nothing decodes it. The value stays in the session, so it needs no encoding.",
        toolCalls: [
          createAddTestCall(
            "returns there after a Google sign-in too",
            'await guest.get("/checkout")',
            'expect((await guest.signInWith("google")).headers.location).toBe("/checkout")',
          ),
          createEditCall("src/auth/oauth.ts", "encodeURIComponent(next)", "next"),
        ],
      },
      { delaySeconds: 20, toolCall: createTestRunCall() },
      {
        delaySeconds: 63,
        text: "Google sign-in now returns to the right page. This was an older bug (STOREFRONT-51C), which the first one had been hiding.\n\nDon't merge yet: `/auth/google?next=` takes any address, and the encoding was all that stopped it from redirecting to another site.",
      },
    ],
    ["-f", `${lab.home}/Pictures/not-found.png`],
  )

  await sendPrompt("Yes, close that hole. Do a proper security pass on the redirect.", [
    {
      delaySeconds: 150,
      toolCalls: [
        createSkillCall("security-review"),
        createReadCall("src/auth/session.ts"),
        createReadCall("src/auth/login.ts"),
      ],
    },
    {
      delaySeconds: 24,
      reasoning:
        "returnTo has two writers and two readers, so the check goes where it is read, in one function. Comparing origins after parsing handles //host and /\\host. A path such as /.//host normalises to //host, so that needs its own check. The value also stays in the session after use, and should be cleared.",
      text: "There are two findings: the destination can be another site, and it is never cleared. One function can deal with both.",
      toolCalls: [
        ["write", { filePath: resolvePath("src/auth/return-to.ts"), content: RETURN_TO_SOURCE }],
        createAddTestCall(
          "never redirects to another site",
          'for (const next of ["https://example.org", "//example.org", "/\\\\example.org", "/.//example.org"]) {',
          '  expect((await guest.signInWith("google", { next })).headers.location).toBe("/")',
          "}",
        ),
      ],
    },
    {
      delaySeconds: 37,
      toolCalls: ["login", "oauth"].map((name) =>
        createEditCall(`src/auth/${name}.ts`, 'req.session.returnTo ?? "/"', "takeReturnTo(req.session)"),
      ),
    },
    {
      delaySeconds: 12,
      toolCalls: ["login", "oauth"].map((name) => {
        const lastImport = name === "login" ? "import { endSession" : "import { rotateSession"
        return createEditCall(
          `src/auth/${name}.ts`,
          lastImport,
          `import { takeReturnTo } from "./return-to"\n${lastImport}`,
        )
      }),
    },
    { delaySeconds: 14, toolCall: createTestRunCall() },
    {
      delaySeconds: 64,
      text: "Closed. Both handlers now call `takeReturnTo` (`src/auth/return-to.ts`), which accepts only a path on this site and clears it after use. The new test covers a full address, `//host`, `/\\host` and `/.//host`, and the suite passes.",
    },
  ])

  await sendPrompt("Add a changelog entry and commit. Don't push.", [
    {
      delaySeconds: 190,
      toolCalls: [
        createReadCall("CHANGELOG.md"),
        createReadCall("src/auth/session.ts"),
        createShellCall("git --no-pager diff"),
      ],
    },
    {
      delaySeconds: 16,
      reasoning:
        "The changelog is for the support team, so it should say what a customer will notice and leave out the mechanism.",
      toolCall: createEditCall(
        "CHANGELOG.md",
        "## Unreleased\n",
        "## Unreleased\n\n- After signing in, customers return to the page that they were on, including checkout.\n- Signing in with Google no longer ends on a page that does not exist.\n",
      ),
    },
    {
      delaySeconds: 11,
      toolCall: createShellCall(
        'git add -A && git commit -m "Return to the requested page after sign-in" -m "Rotating the session dropped returnTo, and the OAuth route stored it encoded. Only paths on this site are accepted."',
      ),
    },
    {
      delaySeconds: 9,
      text: "Committed on `fix/login-redirect`, and not pushed.\n\n- `rotateSession` keeps `returnTo`, so customers go back to where they were.\n- The OAuth route no longer encodes it, which ends the 404.\n- `takeReturnTo` refuses other sites and clears the value.\n\nThree tests cover these. Changes in `src/auth` need a second reviewer, and STOREFRONT-4F2 and STOREFRONT-51C can be resolved once this is released.",
    },
  ])
}
