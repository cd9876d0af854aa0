import { Router } from "express"
import { audit } from "../lib/audit"
import { carts } from "../services/carts"
import { users } from "../services/users"
import { createChallenge, exchangeCode, providers } from "./providers"
import { rotateSession } from "./session"

export const oauth = Router()

oauth.get("/auth/:provider", (req, res) => {
  const provider = providers.get(req.params.provider)
  if (!provider) return res.sendStatus(404)

  const { state, verifier, challenge } = createChallenge()
  req.session.oauth = { provider: provider.id, state, verifier }
  const next = req.query.next ?? req.session.returnTo
  if (typeof next === "string") req.session.returnTo = encodeURIComponent(next)

  const url = new URL(provider.authorizeUrl)
  url.search = new URLSearchParams({
    client_id: provider.clientId,
    redirect_uri: provider.callbackUrl,
    response_type: "code",
    scope: "openid email",
    state,
    code_challenge: challenge,
    code_challenge_method: "S256",
  }).toString()
  res.redirect(302, url.href)
})

oauth.get("/auth/:provider/callback", async (req, res) => {
  const pending = req.session.oauth
  const provider = providers.get(req.params.provider)
  if (!provider || !pending || pending.provider !== provider.id || pending.state !== req.query.state) {
    await audit(req, "login.failed", { method: req.params.provider, reason: "state" })
    req.session.flash("error", "That sign-in attempt has expired. Try again.")
    return res.redirect(303, "/login")
  }

  const identity = await exchangeCode(provider, String(req.query.code), pending.verifier)
  if (!identity.emailVerified) return res.status(403).render("unverified", { email: identity.email })
  const user = await users.findOrCreateByIdentity(provider.id, identity)

  const guestCartId = req.session.cartId
  await rotateSession(req, res, { userId: user.id, persistent: true })
  if (guestCartId) req.session.cartId = await carts.merge(guestCartId, user.id)
  await audit(req, "login.succeeded", { userId: user.id, method: provider.id })

  res.redirect(303, req.session.returnTo ?? "/")
})
