// The demo's project, and the user's instruction files, skills and plugins.
import fs from "node:fs"
import { createPng } from "../../live/lab/scenarios.mjs"
import { generateOpenApi, generateReference, ROUTE_FILES } from "./generate.mjs"

const readTemplate = (name) => fs.readFileSync(new URL(`files/${name}`, import.meta.url), "utf8")

/** Name, description and body. */
const SKILLS = [
  [
    "testing",
    "Write and run tests in the storefront. Use when adding a test, reproducing a bug or reading a failed run.",
    `1. Reproduce the bug as a customer would meet it, through \`browser()\`. Do not call the handler directly.
2. Run the test and read the failure. It must fail on the assertion, not in the set-up.
3. Fix the cause, then run the whole suite with \`pnpm test --reporter=verbose\`.
4. Keep the test's name a sentence about behaviour.

\`browser()\` keeps cookies, fills in the CSRF token and does not follow redirects, so assert on \`headers.location\`.
\`createUser()\` makes a verified customer whose password is \`PASSWORD\`. Each test runs in its own transaction.`,
  ],
  [
    "security-review",
    "Review a change to sign-in, sessions, redirects, uploads or payments before it is merged. Gives a checklist for each.",
    `Follow each value that a visitor controls from where it enters to where it is used.

## Redirects
- Accept only a path on this site. Resolve the value against our origin and compare origins; do not match on prefixes.
- Test \`//host\`, \`/\\host\`, a full address and a \`javascript:\` address.
- Use a stored destination once, then clear it.

## Sessions
- The id changes at sign-in, at sign-out and when the password changes.
- Copy named fields to the new session. Never copy all of them.
- A pending sign-in is bound to its session by \`state\`, and is cleared when it ends.

## Reporting
Say what an attacker needs, what they gain and the smallest fix. Add a test for each finding.`,
  ],
  [
    "release",
    "Cut a release: update the changelog, tag it, watch the staging deploy and ask for the production approval.",
  ],
  [
    "migration",
    "Write a database migration that is safe to run while the previous release still serves traffic, with its rollback.",
  ],
  [
    "incident",
    "Work through a production incident: collect the timeline, find the first bad release and draft the status update.",
  ],
  [
    "accessibility",
    "Check a page for keyboard use, focus order, labels and contrast. Use when changing a form, a dialog or a menu.",
  ],
  [
    "translations",
    "Add or change text that customers see, extract the catalogues and check plurals and right-to-left layouts.",
  ],
  ["query-tuning", "Find out why a query is slow from its plan, and choose between an index, a rewrite and a cache."],
]

export async function createProject(lab) {
  const files = {
    "home/.config/opencode/AGENTS.md": readTemplate("rules/global.md"),
    "home/.config/opencode/plugins/memory.js": readTemplate("plugins/memory.js"),
    "home/.config/opencode/plugins/git-context.js": readTemplate("plugins/git-context.js"),
    "home/.gitconfig": "[user]\nname = dev\nemail = dev@example.com\n",
    "home/Pictures/not-found.png": createPng(700, 448),
    "project/AGENTS.md": readTemplate("rules/project.md") + generateReference(),
    "project/CHANGELOG.md": "# Changelog\n\n## Unreleased\n\n## 4.18.0\n\n- Vouchers can be used on subscriptions.\n",
    "project/openapi.yaml": generateOpenApi(),
    "project/src/auth/AGENTS.md": readTemplate("rules/auth.md"),
  }
  for (const name of fs.readdirSync(new URL("files/auth", import.meta.url)))
    files[`project/src/auth/${name}`] = readTemplate(`auth/${name}`)
  for (const [name, content] of Object.entries(ROUTE_FILES)) files[`project/${name}`] = content
  for (const [name, description, body = description] of SKILLS)
    files[`project/.opencode/skills/${name}/SKILL.md`] =
      `---\nname: ${name}\ndescription: ${JSON.stringify(description)}\n---\n${body}\n`
  for (const [name, content] of Object.entries(files)) lab.writeFile(name, content)

  lab.env.GIT_AUTHOR_DATE = lab.env.GIT_COMMITTER_DATE = "2027-01-04T09:55:00Z"
  await lab.runCommand("sh", ["-c", "git checkout -b main && git add -A && git commit -m 'Release 4.18.0'"])
}

/** Installs a mock `pnpm`. Returns a function that queues `output` for it and creates the shell call. */
export function installMockPnpm(lab) {
  lab.writeFile("home/bin/pnpm", '#!/bin/sh\nnext=$(ls ~/outputs/* | head -1)\ncat "$next" && rm "$next"\n')
  fs.chmodSync(`${lab.home}/bin/pnpm`, 0o755)
  lab.env.PATH = `${lab.home}/bin:${lab.env.PATH}`
  let outputNumber = 100
  return (args, output) => {
    lab.writeFile(`home/outputs/${outputNumber++}`, output)
    return lab.createShellCall(`pnpm ${args}`)
  }
}
