import { createHmac, randomBytes, timingSafeEqual } from "node:crypto"
import { eq, lt } from "drizzle-orm"
import type { NextFunction, Request, Response } from "express"
import { config } from "../config"
import { db } from "../db/client"
import { sessions } from "../db/schema"
import { logger } from "../lib/logger"

const COOKIE = "__Host-sid"
const MINUTE = 60_000
const IDLE_LIFETIME = 120 * MINUTE
const PERSISTENT_LIFETIME = 30 * 24 * 60 * MINUTE
/** Writing on every request would double the load on the primary. */
const TOUCH_INTERVAL = 5 * MINUTE

export interface SessionData {
  userId?: string
  cartId?: string
  /** Where to go after signing in. Set by requireUser. */
  returnTo?: string
  locale?: string
  currency?: string
  csrfToken: string
  oauth?: { provider: string; state: string; verifier: string }
  flashes: Record<string, string>
}

export interface Session extends SessionData {}

export class Session {
  #saved: string

  constructor(
    readonly id: string,
    data: SessionData,
    readonly persistent: boolean,
    readonly touchedAt: Date,
  ) {
    Object.assign(this, data)
    this.#saved = JSON.stringify(this.data)
  }

  static create(data: Partial<SessionData> = {}, persistent = false): Session {
    return new Session(token(32), { csrfToken: token(16), flashes: {}, ...data }, persistent, new Date(0))
  }

  get data(): SessionData {
    const { userId, cartId, returnTo, locale, currency, csrfToken, oauth, flashes } = this
    return { userId, cartId, returnTo, locale, currency, csrfToken, oauth, flashes }
  }

  get lifetime(): number {
    return this.persistent ? PERSISTENT_LIFETIME : IDLE_LIFETIME
  }

  flash(key: string, message: string): void {
    this.flashes[key] = message
  }

  takeFlash(key: string): string | undefined {
    const message = this.flashes[key]
    delete this.flashes[key]
    return message
  }

  async save(now = new Date()): Promise<void> {
    const serialized = JSON.stringify(this.data)
    if (serialized === this.#saved && now.getTime() - this.touchedAt.getTime() < TOUCH_INTERVAL) return
    const row = {
      data: this.data,
      userId: this.userId ?? null,
      persistent: this.persistent,
      touchedAt: now,
      expiresAt: new Date(now.getTime() + this.lifetime),
    }
    await db
      .insert(sessions)
      .values({ id: this.id, ...row })
      .onConflictDoUpdate({ target: sessions.id, set: row })
    this.#saved = serialized
  }
}

function token(bytes: number): string {
  return randomBytes(bytes).toString("base64url")
}

function sign(id: string, secret: string): string {
  return createHmac("sha256", secret).update(id).digest("base64url")
}

/** The id in a cookie, if any of the current secrets signed it. */
function verify(cookie: string | undefined): string | undefined {
  const [id, signature] = cookie?.split(".") ?? []
  if (!id || !signature) return undefined
  const given = Buffer.from(signature)
  const matches = config.sessionSecrets.some((secret) => {
    const expected = Buffer.from(sign(id, secret))
    return expected.length === given.length && timingSafeEqual(expected, given)
  })
  return matches ? id : undefined
}

function setCookie(res: Response, session: Session): void {
  res.cookie(COOKIE, `${session.id}.${sign(session.id, config.sessionSecrets[0])}`, {
    httpOnly: true,
    secure: true,
    sameSite: "lax",
    path: "/",
    maxAge: session.persistent ? session.lifetime : undefined,
  })
}

async function load(id: string | undefined): Promise<Session | undefined> {
  if (!id) return undefined
  const [row] = await db.select().from(sessions).where(eq(sessions.id, id)).limit(1)
  if (!row || row.expiresAt < new Date()) return undefined
  return new Session(row.id, row.data, row.persistent, row.touchedAt)
}

export async function sessionMiddleware(req: Request, res: Response, next: NextFunction): Promise<void> {
  const existing = await load(verify(req.cookies[COOKIE]))
  req.session = existing ?? Session.create({ locale: req.acceptsLanguages(config.locales) || config.locales[0] })
  if (!existing) setCookie(res, req.session)
  res.on("finish", () => {
    req.session.save().catch((error) => logger.error({ error, path: req.path }, "session not saved"))
  })
  next()
}

/** Replaces the session when its privileges change, so that an id known beforehand is worthless. */
export async function rotateSession(
  req: Request,
  res: Response,
  { userId, persistent }: { userId: string; persistent: boolean },
): Promise<void> {
  const previous = req.session
  const { locale, currency } = previous
  req.session = Session.create({ userId, locale, currency }, persistent)
  await req.session.save()
  await db.delete(sessions).where(eq(sessions.id, previous.id))
  setCookie(res, req.session)
}

export async function endSession(req: Request, res: Response): Promise<void> {
  await db.delete(sessions).where(eq(sessions.id, req.session.id))
  req.session = Session.create({ locale: req.session.locale })
  setCookie(res, req.session)
}

export async function sweepExpired(now = new Date()): Promise<number> {
  const removed = await db.delete(sessions).where(lt(sessions.expiresAt, now)).returning({ id: sessions.id })
  logger.info({ count: removed.length }, "expired sessions removed")
  return removed.length
}
