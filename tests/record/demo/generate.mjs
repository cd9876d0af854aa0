// The bulk of the demo's project and tool output: routes, an API description, logs and test runs.
import { hashText } from "../normalize.mjs"

/** Each resource of the shop, with its fields. */
const RESOURCES = Object.entries({
  order: "status totalMinor currency addressId note",
  address: "label line1 city postcode country",
  cart: "currency couponCode itemCount totalMinor",
  wishlist: "title visibility itemCount",
  review: "productId rating title body status",
  refund: "orderId amountMinor reason status",
  shipment: "orderId carrier trackingCode status",
  invoice: "orderId number totalMinor currency",
  subscription: "productId intervalDays quantity status",
  voucher: "code balanceMinor currency status",
  payment: "orderId method amountMinor status",
  notification: "channel topic status",
  ticket: "orderId subject body status",
  device: "label platform pushToken",
  consent: "purpose status source",
  referral: "code rewardMinor status",
  booking: "storeId slot topic status",
  preorder: "productId quantity depositMinor status",
  question: "productId body status",
  alert: "productId thresholdMinor channel",
  exchange: "orderId productId reason status",
  quote: "reference totalMinor currency validDays",
  download: "orderId format remainingCount",
  membership: "tier pointCount status",
}).map(([name, fields]) => ({
  name,
  type: name[0].toUpperCase() + name.slice(1),
  plural: name.endsWith("s") ? `${name}es` : `${name}s`,
  fields: fields.split(" "),
}))

/** A number below `limit` that depends only on `seed`. */
const getRandomInteger = (seed, limit) => Number.parseInt(hashText(String(seed), 8), 16) % limit
const pickRandom = (seed, choices) => choices[getRandomInteger(seed, choices.length)]
const createRange = (length) => Array.from({ length }, (_, index) => index)
const isNumericField = (field) => /Minor|Count|Days|rating|quantity/.test(field)
const toSnakeCase = (field) => field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)
const toDisplayName = (field) => toSnakeCase(field).replaceAll("_", " ").replace(" minor", " in minor units")
const formatTimestamp = (seconds) => new Date(Date.UTC(2027, 0, 4, 7, 12) + seconds * 1000).toISOString()
const pickPage = (seed) =>
  pickRandom(seed, [
    "/checkout",
    "/checkout/shipping",
    ...RESOURCES.slice(0, 5).map(({ plural }) => `/account/${plural}`),
  ])

function generateRoute({ name, type, plural, fields }) {
  const getValidator = (field) =>
    isNumericField(field)
      ? "z.coerce.number().int().nonnegative()"
      : field.endsWith("Id")
        ? "z.string().uuid()"
        : "z.string().trim().min(1).max(200)"
  return `import { Router } from "express"
import { z } from "zod"
import { requireUser } from "../auth/require-user"
import { audit } from "../lib/audit"
import { Conflict, NotFound } from "../lib/errors"
import { pageQuery, respond } from "../lib/http"
import { type ${type}, ${plural} } from "../services/${plural}"

const ${name}Input = z.object({
${fields.map((field) => `  ${field}: ${getValidator(field)},`).join("\n")}
})

function present(${name}: ${type}) {
  return {
    id: ${name}.id,
${fields.map((field) => `    ${field}: ${name}.${field},`).join("\n")}
    createdAt: ${name}.createdAt.toISOString(),
    version: ${name}.version,
  }
}

async function owned(id: string, userId: string): Promise<${type}> {
  const ${name} = await ${plural}.find({ id, userId })
  if (!${name}) throw new NotFound("${name}", id)
  return ${name}
}

export const ${name}Routes = Router().use("/account/${plural}", requireUser)

${name}Routes.get("/account/${plural}", async (req, res) => {
  const { cursor, limit } = pageQuery.parse(req.query)
  const { rows, nextCursor } = await ${plural}.list({ userId: res.locals.user.id, cursor, limit })
  respond(req, res, "${plural}/index", { ${plural}: rows.map(present), nextCursor })
})

${name}Routes.get("/account/${plural}/:id", async (req, res) => {
  const ${name} = await owned(req.params.id, res.locals.user.id)
  res.set("ETag", \`"\${${name}.version}"\`)
  respond(req, res, "${plural}/show", { ${name}: present(${name}) })
})

${name}Routes.post("/account/${plural}", async (req, res) => {
  const input = ${name}Input.parse(req.body)
  const ${name} = await ${plural}.create({ ...input, userId: res.locals.user.id }, req.get("Idempotency-Key"))
  await audit(req, "${name}.created", { ${name}Id: ${name}.id })
  if (req.accepts("html")) return res.redirect(303, \`/account/${plural}/\${${name}.id}\`)
  res.status(201).json(present(${name}))
})

${name}Routes.patch("/account/${plural}/:id", async (req, res) => {
  const current = await owned(req.params.id, res.locals.user.id)
  if (req.get("If-Match") !== \`"\${current.version}"\`) throw new Conflict("The ${name} has changed. Reload it.")
  const ${name} = await ${plural}.update(current, ${name}Input.partial().parse(req.body))
  await audit(req, "${name}.updated", { ${name}Id: ${name}.id, fields: Object.keys(req.body) })
  if (req.accepts("html")) return res.redirect(303, \`/account/${plural}/\${${name}.id}\`)
  res.json(present(${name}))
})

${name}Routes.delete("/account/${plural}/:id", async (req, res) => {
  const ${name} = await owned(req.params.id, res.locals.user.id)
  await ${plural}.archive(${name})
  await audit(req, "${name}.archived", { ${name}Id: ${name}.id })
  if (req.accepts("html")) return res.redirect(303, "/account/${plural}")
  res.sendStatus(204)
})
`
}

export const ROUTE_FILES = Object.fromEntries(
  RESOURCES.map((resource) => [`src/routes/${resource.plural}.ts`, generateRoute(resource)]),
)

export function generateOpenApi() {
  const formatOperation = (method, id, summary, status, schema) => `    ${method}:
      operationId: ${id}
      summary: ${summary}
      security: [{ session: [] }]
      responses:
        "${status}":
          content:
            application/json:
              schema: { $ref: "#/components/schemas/${schema}" }
        "302": { $ref: "#/components/responses/SignInRedirect" }
        "401": { $ref: "#/components/responses/Unauthenticated" }`
  const paths = RESOURCES.flatMap(({ name, type, plural }) => [
    `  /account/${plural}:`,
    formatOperation("get", `list${type}`, `List the customer's ${plural}, newest first`, 200, `${type}Page`),
    formatOperation("post", `create${type}`, `Create one ${name}; safe to repeat with an Idempotency-Key`, 201, type),
    `  /account/${plural}/{id}:`,
    formatOperation("get", `get${type}`, `Fetch one ${name} with its version as the ETag`, 200, type),
    formatOperation("patch", `update${type}`, `Change the ${name} if If-Match has its current version`, 200, type),
  ])
  const schemas = RESOURCES.flatMap(({ name, type, fields }) => [
    `    ${type}:\n      type: object\n      required: [id, ${fields.join(", ")}]\n      properties:`,
    ...fields.map(
      (field) =>
        `        ${field}:\n          type: ${isNumericField(field) ? "integer" : "string"}\n          description: The ${name}'s ${toDisplayName(field)}.`,
    ),
  ])
  return `openapi: 3.1.0
info: { title: Storefront, version: 4.18.0 }
paths:
${paths.join("\n")}
components:
  responses:
    SignInRedirect:
      description: A browser with no session is sent to /login, and returns here after signing in.
    Unauthenticated:
      description: A JSON client with no session.
  schemas:
${schemas.join("\n")}
`
}

/** The reference sections that make the project's AGENTS.md too long. */
export function generateReference() {
  const endpoints = RESOURCES.flatMap(({ name, plural, fields }) => [
    `| GET | \`/account/${plural}\` | Lists the customer's ${plural}, paged by cursor. |`,
    `| POST | \`/account/${plural}\` | Creates one from ${fields.map((field) => `\`${field}\``).join(", ")}. |`,
    `| GET | \`/account/${plural}/:id\` | Shows one ${name}. Another customer's gives 404. |`,
    `| PATCH | \`/account/${plural}/:id\` | Changes the ${name}. Needs \`If-Match\`. |`,
    `| DELETE | \`/account/${plural}/:id\` | Archives the ${name}. The row stays. |`,
  ])
  const tables = RESOURCES.map(({ plural, fields }) => {
    const getColumnType = (field) =>
      isNumericField(field) ? "integer" : field.endsWith("Id") ? "uuid, indexed" : "text"
    const columns = fields.map((field) => `- \`${toSnakeCase(field)}\`: ${getColumnType(field)}, not null`)
    return [`Table \`${plural}\`, keyed by \`id\` and owned through \`user_id\`:`, ...columns].join("\n")
  })
  return `\n## Route reference\n\n| method | path | does |\n|---|---|---|\n${endpoints.join("\n")}\n\n## Database schema\n\n${tables.join("\n\n")}\n`
}

/** Returns verbose test output. `failure`, if set, is the error of the last test in `authTestNames`. */
export function generateTestOutput(seed, authTestNames, failure) {
  const listBehaviours = ({ name, plural, fields }) => [
    `lists the customer's ${plural}, newest first`,
    `pages through ${plural} without repeating one`,
    `does not show another customer's ${name}`,
    "sends a guest to the sign-in page",
    "answers 401 to a JSON client with no session",
    `creates the ${name} once for a repeated Idempotency-Key`,
    ...fields.flatMap((field) => [`rejects a missing ${field}`, `updates ${field} and bumps the version`]),
    "refuses a stale If-Match",
    `archives the ${name} and writes an audit event`,
  ]
  const names = [
    ...RESOURCES.flatMap((resource) =>
      listBehaviours(resource).map(
        (behaviour) => `src/routes/${resource.plural}.spec.ts > /account/${resource.plural} > ${behaviour}`,
      ),
    ),
    ...authTestNames.map((behaviour) => `src/auth/login.spec.ts > POST /login > ${behaviour}`),
  ]
  const lines = names.map(
    (name, index) =>
      ` ${failure && index === names.length - 1 ? "×" : "✓"} ${name} ${4 + getRandomInteger(`${seed}${index}`, 90)}ms`,
  )
  const formatTotals = (total) => (failure ? `1 failed | ${total - 1} passed (${total})` : `${total} passed (${total})`)
  return `
 RUN  /home/dev/storefront

${lines.join("\n")}
${failure ? `\n FAIL  ${names.at(-1)}\n${failure}\n` : ""}
 Test Files  ${formatTotals(RESOURCES.length + 1)}
      Tests  ${formatTotals(names.length)}
   Duration  ${(14 + getRandomInteger(seed, 400) / 100).toFixed(2)}s
`
}

/** Returns the log of `visitCount` sign-ins. `listSteps(page)` returns `[method, path, status, location]` tuples. */
export function generateRequestLog(visitCount, listSteps) {
  const lines = createRange(visitCount).flatMap((visit) =>
    listSteps(pickPage(visit)).map(([method, path, status, location], step, { length }) => {
      const [seed, isRotated] = [`${visit} ${path} ${step}`, step === length - 1]
      const fields = `req=${hashText(seed, 10)} sid=${hashText(`${visit}${isRotated}`, 8)} ms=${6 + getRandomInteger(seed, 180)}`
      return `${formatTimestamp(visit * 41 + step * 6 + getRandomInteger(seed, 4000) / 1000)} INFO ${method} ${path} ${status} ${fields}${location ? ` location=${location}` : ""}`
    }),
  )
  return `${lines.join("\n")}\n`
}

export function generateEvents(count, message, getLandingPath) {
  const createEvent = (index) => ({
    id: hashText(`${message}${index}`, 16),
    time: formatTimestamp(-index * 611),
    message,
    release: pickRandom(`release${index}`, ["4.17.0", "4.17.1", "4.18.0"]),
    browser: pickRandom(`browser${index}`, ["Chrome", "Safari", "Mobile Safari", "Firefox"]),
    expected: pickPage(index),
    landed: getLandingPath(pickPage(index)),
    breadcrumbs: [`GET ${pickPage(index)} 302`, "GET /login 200", "sign-in 303"],
  })
  return JSON.stringify(createRange(count).map(createEvent), null, 2)
}

export function generateSessionRows(count) {
  const formatRow = (index) =>
    `${hashText(`${index}true`, 8)} | ${hashText(`user${index}`, 12)} | ${formatTimestamp(6200 - index * 41)} | ${pickRandom(index, ["en-GB", "en-US", "de-DE", "fr-FR"])}  | null`
  return [
    "id       | user_id      | touched_at               | locale | return_to",
    ...createRange(count).map(formatRow),
    `(${count} rows)`,
  ].join("\n")
}
