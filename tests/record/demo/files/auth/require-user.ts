import type { NextFunction, Request, Response } from "express"
import { users } from "../services/users"

/** Sends a guest to the sign-in page, and remembers where they were going. */
export async function requireUser(req: Request, res: Response, next: NextFunction) {
  const user = req.session.userId && (await users.findById(req.session.userId))
  if (user) {
    res.locals.user = user
    return next()
  }
  if (!req.accepts("html")) return res.status(401).json({ error: "unauthenticated" })
  if (req.method === "GET") req.session.returnTo = req.originalUrl
  res.redirect(302, "/login")
}
