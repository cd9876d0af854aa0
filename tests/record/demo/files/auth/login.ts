import { Router } from "express"
import { z } from "zod"
import { audit } from "../lib/audit"
import { rateLimit } from "../lib/rate-limit"
import { carts } from "../services/carts"
import { users } from "../services/users"
import { verifyPassword } from "./password"
import { endSession, rotateSession } from "./session"

const credentials = z.object({
  email: z.string().trim().toLowerCase().email(),
  password: z.string().min(1).max(256),
  remember: z.coerce.boolean().default(false),
})

export const login = Router()

login.get("/login", (req, res) => {
  if (req.session.userId) return res.redirect(303, "/account")
  res.render("login", { csrfToken: req.session.csrfToken, error: req.session.takeFlash("error") })
})

login.post("/login", rateLimit({ key: "login", limit: 10, windowSeconds: 300 }), async (req, res) => {
  const form = credentials.safeParse(req.body)
  if (!form.success) {
    req.session.flash("error", "Enter your email address and password.")
    return res.redirect(303, "/login")
  }

  const user = await users.findByEmail(form.data.email)
  // Verify even when there is no such user, so that timing does not reveal which addresses exist.
  const valid = await verifyPassword(form.data.password, user?.passwordHash)
  if (!user || !valid) {
    await audit(req, "login.failed", { email: form.data.email })
    req.session.flash("error", "That email address and password do not match.")
    return res.redirect(303, "/login")
  }
  if (user.lockedUntil && user.lockedUntil > new Date()) {
    await audit(req, "login.locked", { userId: user.id })
    return res.status(423).render("locked", { until: user.lockedUntil })
  }

  const guestCartId = req.session.cartId
  await rotateSession(req, res, { userId: user.id, persistent: form.data.remember })
  if (guestCartId) req.session.cartId = await carts.merge(guestCartId, user.id)
  await audit(req, "login.succeeded", { userId: user.id, method: "password" })

  res.redirect(303, req.session.returnTo ?? "/")
})

login.post("/logout", async (req, res) => {
  await audit(req, "logout", { userId: req.session.userId })
  await endSession(req, res)
  res.redirect(303, "/")
})
