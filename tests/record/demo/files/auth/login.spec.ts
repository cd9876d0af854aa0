import { beforeEach, describe, expect, it } from "vitest"
import { type Browser, browser, createUser, PASSWORD } from "../../test/support"

describe("POST /login", () => {
  let guest: Browser
  let email: string

  beforeEach(async () => {
    guest = await browser()
    email = (await createUser()).email
  })

  it("signs in with the right password", async () => {
    const response = await guest.submit("/login", { email, password: PASSWORD })
    expect(response.status).toBe(303)
    expect((await guest.get("/account")).status).toBe(200)
  })

  it("gives the same answer for a wrong password and an unknown address", async () => {
    const wrong = await guest.submit("/login", { email, password: "nope" })
    const unknown = await guest.submit("/login", { email: "nobody@example.com", password: PASSWORD })
    expect(wrong.headers.location).toBe(unknown.headers.location)
  })

  it("changes the session id", async () => {
    await guest.get("/")
    const before = guest.sessionId
    await guest.submit("/login", { email, password: PASSWORD })
    expect(guest.sessionId).not.toBe(before)
  })

  it("keeps the guest's cart", async () => {
    await guest.submit("/cart/items", { sku: "MUG-01", quantity: 2 })
    await guest.submit("/login", { email, password: PASSWORD })
    expect((await guest.json("/cart")).items).toHaveLength(1)
  })
})
