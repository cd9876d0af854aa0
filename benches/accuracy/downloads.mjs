// Access to the files that the `run` script downloaded.
import fs from "node:fs"
import { createRequire } from "node:module"
import path from "node:path"

export const resolveDownload = (file) => path.resolve(process.env.ACCURACY, file)
export const readDownload = (file) => fs.readFileSync(resolveDownload(file), "utf8")
export const requireDownload = createRequire(resolveDownload("package.json"))
