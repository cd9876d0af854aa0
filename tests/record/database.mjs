// Dumps opencode's database as SQL: the whole schema, and the rows that describe conversations.
import { execFileSync } from "node:child_process"

const TABLES_WITH_ROWS = /^(migration|project|session|message|part|session_(v2|message|part)|blob.*|instruction_.*)$/

/** Applies `scrubText` to `text`, or to each string in it if it is JSON. */
function scrubCell(text, scrubText) {
  if (!/^[[{"]/.test(text)) return scrubText(text)
  return JSON.stringify(JSON.parse(text), (_, value) => (typeof value === "string" ? scrubText(value) : value))
}

export function dumpDatabase(file, scrubText) {
  const runQuery = (sql) =>
    JSON.parse(String(execFileSync("sqlite3", ["-json", file, sql], { maxBuffer: 1 << 28 })) || "[]")
  const toSqlLiteral = (value) =>
    typeof value === "string" ? `'${scrubCell(value, scrubText).replaceAll("'", "''")}'` : String(value)
  const schema = runQuery("SELECT type, name, sql FROM sqlite_schema WHERE sql NOT NULL AND name NOT LIKE 'sqlite_%'")
  const rows = schema
    .filter(({ type, name }) => type === "table" && TABLES_WITH_ROWS.test(name))
    .flatMap(({ name }) =>
      runQuery(`SELECT * FROM "${name}"`).map(
        (row) => `INSERT INTO "${name}" VALUES(${Object.values(row).map(toSqlLiteral)})`,
      ),
    )
  const definitions = schema.map(({ sql }) => sql.replace(/\s+/g, " "))
  return ["PRAGMA foreign_keys=OFF", "BEGIN", ...definitions, ...rows, "COMMIT", ""].join(";\n")
}
