// Who is calling the admin service: by Basic login, client certificate or a browser's token.

import type { MiddlewareHandler } from "hono";
import { auth } from "hono/utils/basic-auth";
import { z } from "zod";
import { WaybillError } from "../../base/errors.ts";
import type { ServiceContext } from "../../protocols/service.ts";
import type { Identity } from "../../security/authenticator.ts";
import { type Admission, loginRefused } from "../../security/gate.ts";
import { type AdminApp, type AdminContext, type AdminEnvironment, jsonOf } from "./exchange.ts";
import { Passes } from "./passes.ts";

const SESSION_MS = 12 * 3_600_000;
const TICKET_MS = 60_000;

const credentials = z.union([
  z.strictObject({ user: z.string(), password: z.string() }),
  z.strictObject({ ticket: z.string() }),
  z.strictObject({}),
]);

export class Login {
  readonly #service: ServiceContext;
  readonly #sessions: Passes;
  readonly #tickets: Passes;

  constructor(service: ServiceContext) {
    this.#service = service;
    this.#sessions = new Passes(service.clock, SESSION_MS, service.uniqueName);
    this.#tickets = new Passes(service.clock, TICKET_MS, service.uniqueName);
  }

  /** Lets only administrators through. */
  readonly required: MiddlewareHandler<AdminEnvironment> = async (context, next) => {
    const token = tokenOf(context);
    const basic = auth(context.req.raw);
    const given = basic && { user: basic.username, password: basic.password };
    const { peer } = context.env;
    this.#admit(
      context,
      token ? this.#redeem(context, this.#sessions, token) : await this.#service.gate.logIn(peer, given),
    );
    await next();
  };

  mountOn(app: AdminApp): void {
    app.post("/api/session", async (context) => {
      const given = credentials.safeParse(await jsonOf(context)).data;
      if (given === undefined)
        throw new WaybillError("USAGE", "That is no login. Give a user and password, or a ticket.");
      const user = this.#admit(context, await this.#check(context, given));
      return context.json({ token: this.#sessions.issue(user), user: user.name });
    });
    app.get("/api/session", this.required, (context) => context.json({ user: context.var.user.name }));
    app.delete("/api/session", (context) => {
      this.#sessions.revoke(tokenOf(context) ?? "");
      return context.json({});
    });
    app.post("/api/session/ticket", this.required, (context) => {
      // Or a session could renew itself for ever.
      if (tokenOf(context))
        throw new WaybillError("NOT_ALLOWED", "A session cannot make a ticket. Log in with a password.");
      return context.json({ ticket: this.#tickets.issue(context.var.user) });
    });
  }

  async #check(
    context: AdminContext,
    given: { user?: string; password?: string; ticket?: string },
  ): Promise<Admission> {
    const { user, password = "", ticket } = given;
    if (ticket === undefined)
      return this.#service.gate.logIn(context.env.peer, user === undefined ? undefined : { user, password });
    const admission = this.#redeem(context, this.#tickets, ticket);
    this.#tickets.revoke(ticket);
    return admission;
  }

  /** The user's rights are looked at anew each time. */
  #redeem({ env: { peer } }: AdminContext, passes: Passes, secret: string): Admission {
    const user = passes.holderOf(secret, peer);
    const rights = user && this.#service.gate.rightsOf(user);
    if (rights === undefined) return loginRefused("The session has ended. Log in again.");
    if (rights instanceof WaybillError) return loginRefused(rights.message);
    peer.onLoggedIn();
    return rights.user;
  }

  #admit(context: AdminContext, admission: Admission): Identity {
    if (!(admission instanceof WaybillError)) {
      context.set("user", admission);
      return admission;
    }
    // Many clients ask once with no login, to learn that one is needed.
    if (context.req.method === "POST" || auth(context.req.raw)) {
      this.#service.logger.warn(
        { event: "operator.login-refused", peer: context.env.peer.address, reason: admission.message },
        "An operator was turned away.",
      );
    }
    throw admission;
  }
}

export function tokenOf({ req }: AdminContext): string | undefined {
  return /^Bearer +(\S+)$/i.exec(req.header("authorization") ?? "")?.[1];
}
