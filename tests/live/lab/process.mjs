// Process state, read from /proc.
import fs from "node:fs"

/** A zombie counts as terminated, because a container's init process may never reap it. */
export function isProcessRunning(pid) {
  try {
    return !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"))
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return false
    throw error
  }
}
