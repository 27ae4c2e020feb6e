// Messaging over plain HTTP: finds out who is calling, and hands each request to what it asks for.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Identity, Peer } from "../../security/authenticator.ts";
import { type Credentials, isWorthRetrying, loginRefused } from "../../security/gate.ts";
import { Session, type Settlement } from "../../session/session.ts";
import type { ServiceContext } from "../service.ts";
import { ACCEPT, FAIL, RELEASE } from "../settlements.ts";
import { answerError } from "./answers.ts";
import { Caller } from "./caller.ts";
import type { Exchange } from "./exchange.ts";
import { type LeaseOptions, Leases } from "./leases.ts";
import { addressIn, parseTarget, type RequestTarget, readOptions } from "./request-target.ts";
import { Send } from "./send.ts";

type Action = (leases: Leases, exchange: Exchange, target: RequestTarget) => void;

const plain =
  (act: (leases: Leases, exchange: Exchange, subject: string) => void): Action =>
  (leases, exchange, { subject, query }) => {
    readOptions(query, []);
    act(leases, exchange, subject);
  };
const settling = (how: Settlement): Action => plain((leases, exchange, id) => leases.settle(exchange, id, how));

const ACTIONS = new Map<string, Action>(
  Object.entries<Action>({
    send: ({ caller }, exchange, { subject, query }) => new Send(caller, exchange, addressIn(subject), query).start(),
    receive: (leases, exchange, { subject, query }) => leases.receive(exchange, addressIn(subject), query),
    ack: settling(ACCEPT),
    nack: settling(FAIL),
    release: settling(RELEASE),
    reject: (leases, exchange, { subject, query }) =>
      leases.settle(exchange, subject, { kind: "reject", reason: readOptions(query, ["reason"]).reason }),
    renew: (leases, exchange, { subject, query }) => leases.renew(exchange, subject, query),
    headers: plain((leases, exchange, id) => leases.showHeaders(exchange, id)),
    unsubscribe: plain((leases, exchange, name) => leases.unsubscribe(exchange, name)),
  }),
);

/** What is remembered of one connection, so that its next request need not log in again. */
export class HttpConnection {
  readonly peer: Peer;
  authorization: string | undefined;
  leases: Leases | undefined;
  /** The last of the logins that are under way. They take turns, and requests keep their order behind them. */
  login: Promise<void> | undefined;

  constructor(peer: Peer) {
    this.peer = peer;
  }

  leasesFor(authorization: string | undefined): Leases | undefined {
    return authorization === this.authorization && this.leases?.caller.isClosed === false ? this.leases : undefined;
  }
}

export class HttpMessaging {
  readonly #context: ServiceContext & LeaseOptions;
  readonly #byUser = new Map<string, Promise<Leases | WaybillError>>();
  readonly #callers = new Set<Caller>();
  #stopping: WaybillError | undefined;

  constructor(context: ServiceContext & LeaseOptions) {
    this.#context = context;
  }

  handle(connection: HttpConnection, exchange: Exchange): void {
    const authorization = exchange.header("authorization");
    const leases = connection.login === undefined ? connection.leasesFor(authorization) : undefined;
    if (exchange.method !== "POST") {
      const message = `${exchange.method} does nothing here. Use POST, as in /send/queue/NAME or /receive/queue/NAME, or a WebSocket.`;
      answerError(exchange, new WaybillError("NOT_SUPPORTED", message), 405);
    } else if (leases !== undefined) {
      act(leases, exchange);
    } else {
      const login = Promise.resolve(connection.login).then(async () => {
        await this.#logInAndAct(connection, exchange, authorization);
        if (connection.login === login) connection.login = undefined;
      });
      connection.login = login;
    }
  }

  /** Gives back every lease, and refuses all that is not yet being stored. */
  stop(): void {
    this.#stopping = new WaybillError("CLOSED", "The broker is stopping. Try again later.");
    for (const caller of this.#callers) caller.cancel(this.#stopping);
  }

  reopen(): void {
    this.#stopping = undefined;
  }

  async #logInAndAct(connection: HttpConnection, exchange: Exchange, authorization: string | undefined): Promise<void> {
    if (exchange.isOver) return;
    const leases = connection.leasesFor(authorization) ?? (await this.#logIn(connection.peer, authorization));
    if (leases instanceof WaybillError) {
      const fields = { peer: connection.peer.address, reason: leases.message };
      // Many clients send their password only once they have been asked for it.
      this.#context.logger[authorization === undefined ? "debug" : "warn"](
        { event: "client.turned-away", ...fields },
        "A request was turned away.",
      );
      answerError(exchange, leases, isWorthRetrying(leases) ? 503 : undefined);
    } else if (leases.caller.isClosed) {
      await this.#logInAndAct(connection, exchange, authorization);
    } else {
      connection.authorization = authorization;
      connection.leases = leases;
      if (!exchange.isOver) act(leases, exchange);
    }
  }

  async #logIn(peer: Peer, authorization: string | undefined): Promise<Leases | WaybillError> {
    const credentials = this.#stopping ?? (authorization === undefined ? undefined : readBasic(authorization));
    if (credentials instanceof WaybillError) return credentials;
    const user = await this.#context.gate.logIn(peer, credentials);
    if (user instanceof WaybillError || this.#stopping !== undefined) return this.#stopping ?? (user as WaybillError);
    // A session follows its user's groups by itself, but it ends with its proof and never becomes an administrator's.
    const key = JSON.stringify([user.name, user.origin, user.admin, user.proof]);
    if (!this.#byUser.has(key)) this.#byUser.set(key, this.#open(user, key));
    const leases = await this.#byUser.get(key)!;
    if (leases instanceof WaybillError) this.#byUser.delete(key);
    else leases.caller.session.reviewRights();
    return leases;
  }

  #open(user: Identity, key: string): Promise<Leases | WaybillError> {
    const context = this.#context;
    let caller: Caller | undefined;
    const onReplaced = (error: WaybillError) => caller?.cancel(error);
    const request = { user, host: undefined, clientId: context.uniqueName(), rivals: "allow", onReplaced } as const;
    return new Promise((resolve) =>
      Session.open(context, request, (session) => {
        if (session instanceof WaybillError) return resolve(session);
        caller = new Caller(context, session, () => {
          this.#callers.delete(caller!);
          this.#byUser.delete(key);
        });
        this.#callers.add(caller);
        if (this.#stopping !== undefined) caller.cancel(this.#stopping);
        resolve(new Leases(caller, context));
      }),
    );
  }
}

function act(leases: Leases, exchange: Exchange): void {
  leases.caller.wasUsed = true;
  try {
    const target = parseTarget(exchange.target);
    const action = ACTIONS.get(target.verb);
    if (action === undefined) {
      const verbs = [...ACTIONS.keys()].map((verb) => `/${verb}/`).join(", ");
      throw new WaybillError(
        "NOT_FOUND",
        `There is nothing at ${quote(`/${target.verb}`)}. Begin the path with one of ${verbs}.`,
      );
    }
    action(leases, exchange, target);
  } catch (error) {
    if (!(error instanceof WaybillError)) throw error;
    answerError(exchange, error);
  }
}

function readBasic(authorization: string): Credentials | WaybillError {
  const encoded = /^basic +([\w+/=-]+)$/i.exec(authorization)?.[1];
  const [, user, password] = /^([^:]*):(.*)$/s.exec(Buffer.from(encoded ?? "", "base64").toString()) ?? [];
  if (user !== undefined && password !== undefined) return { user, password };
  return loginRefused("The Authorization header holds no Basic login. Send Basic, and user:password in base64.");
}
