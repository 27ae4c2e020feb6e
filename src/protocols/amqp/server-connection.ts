// One AMQP client, from its first byte to its last: logs it in, gives it a session, and adapts its links.

import { Condition } from "../../amqp/conditions.ts";
import { Connection, type ConnectionHandler } from "../../amqp/connection.ts";
import { CLOSE_EXISTING, SOLE_CONNECTION, SOLE_CONNECTION_POLICY } from "../../amqp/conventions.ts";
import { ADMIN_PORTS, Capability, NODE_TIMEOUT, OBJECTS_PREFIX } from "../../amqp/extensions.ts";
import { FAILOVER_LIST, writeFailoverList } from "../../amqp/failover-list.ts";
import { ServerHandshake } from "../../amqp/handshake.ts";
import type { Ending, Link } from "../../amqp/link.ts";
import type { DeliveryState, Open } from "../../amqp/performatives.ts";
import type { Receiver } from "../../amqp/receiver.ts";
import type { Sender } from "../../amqp/sender.ts";
import { numberOf, scalar, textOf, type Value } from "../../amqp/values.ts";
import type { Task, Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Endpoint, Transport } from "../../base/transport.ts";
import type { Peer } from "../../security/authenticator.ts";
import type { LinkEndings } from "../../session/link-endings.ts";
import { Session, type SessionRequest } from "../../session/session.ts";
import { failureEntry } from "../failure-entry.ts";
import { brokerStopping } from "../refusals.ts";
import type { ObjectRequest, ServiceContext, Visit } from "../service.ts";
import { ConsumerLink } from "./consumer-link.ts";
import { CoordinatorLink } from "./coordinator-link.ts";
import { toAmqpError } from "./errors.ts";
import type { LinkContext } from "./link-context.ts";
import { Login } from "./login.ts";
import { serveObject } from "./object-link.ts";
import { OpenTransactions } from "./open-transactions.ts";
import { ProducerLink } from "./producer-link.ts";
import { lookUpSubscription } from "./subscription-lookup.ts";

/** A JMS client holds back its `open` until the application first uses the connection. */
const TIME_TO_OPEN_MS = 60 * 60 * 1000;
const LOOPBACK_NAME = /^(localhost|127\.[\d.]+|\[::1\])$/;
const STOPPING = { condition: Condition.connectionForced, description: brokerStopping().message };

export interface AmqpServiceOptions extends ServiceContext {
  readonly idleTimeoutMs: number;
}

export class ServerConnection implements ConnectionHandler, LinkContext {
  session!: Session;
  endings: LinkEndings | undefined;
  product: string | undefined;
  readonly transactions = new OpenTransactions();
  stopping = false;
  readonly #options: AmqpServiceOptions;
  readonly #peer: Peer;
  readonly #login: Login;
  readonly #connection: Connection;
  readonly #onEnded: Task;
  readonly #namesOthers: boolean;
  #deadline: Timer;
  #visit: Visit | undefined;
  #hasLinks = false;
  #hasSession = false;
  #closed = false;

  constructor(options: AmqpServiceOptions, transport: Transport, peer: Peer, onEnded: Task) {
    const { clock, containerId, version, idleTimeoutMs, handshakeTimeoutMs } = options;
    this.#options = options;
    this.#peer = peer;
    this.#onEnded = onEnded;
    this.#login = new Login(options.gate, peer);
    const open = {
      containerId,
      offeredCapabilities: [
        "ANONYMOUS-RELAY",
        "DELAYED_DELIVERY",
        "SHARED-SUBS",
        SOLE_CONNECTION,
        ...Object.values(Capability),
      ],
      properties: new Map<string, Value>([
        ...Object.entries({ product: "Waybill", version }),
        ...Array.from(options.adminPorts, ([scheme, port]) => [ADMIN_PORTS[scheme], scalar("int", port)] as const),
      ]),
    };
    const others = options.otherUrls().map((url) => new URL(url));
    // To a client on another machine, a loopback address would be its own.
    this.#namesOthers =
      others.length > 0 && (peer.loopback || !others.some(({ hostname }) => LOOPBACK_NAME.test(hostname)));
    if (this.#namesOthers) open.properties.set(FAILOVER_LIST, writeFailoverList(others)).set(NODE_TIMEOUT, true);
    const handshake = new ServerHandshake(this.#login);
    this.#connection = new Connection(transport, clock, { handshake, open, idleTimeoutMs }, this);
    this.#connection.output.counts = options.wire;
    this.#deadline = this.#allow(handshakeTimeoutMs, "log in");
  }

  get returnId(): string | undefined {
    return this.#visit?.id;
  }

  get endpoint(): Endpoint {
    return this.#connection;
  }

  /** Answers what the client has sent, and then sends it away. */
  shutDown(): void {
    this.stopping = true;
    this.#connection.shutDown(STOPPING, { orderly: true, closed: false });
  }

  /** Sends the client away at once, for when the store cannot answer. */
  cutOff(): void {
    this.stopping = true;
    this.#connection.abort(STOPPING);
    this.endings?.finishNow();
  }

  onHandshakeDone(): void {
    this.#deadline.cancel();
    this.#deadline = this.#allow(TIME_TO_OPEN_MS, "open the connection");
  }

  onOpen(remote: Open): void {
    const { containerId, hostname, desiredCapabilities, properties } = remote;
    const connection = this.#connection;
    const nodeTimeoutMs = this.#namesOthers ? numberOf(properties?.get(NODE_TIMEOUT)) : undefined;
    if (nodeTimeoutMs !== undefined && nodeTimeoutMs > 0) {
      connection.beatFor(Math.min(nodeTimeoutMs, remote.idleTimeoutMs || nodeTimeoutMs));
    }
    this.product = textOf(properties?.get("product"));
    const replaces = numberOf(properties?.get(SOLE_CONNECTION_POLICY)) === CLOSE_EXISTING;
    const request: SessionRequest = {
      user: this.#login.identity!,
      host: hostname,
      peer: this.#peer.address,
      clientId: containerId,
      rivals: desiredCapabilities?.includes(SOLE_CONNECTION) ? (replaces ? "replace-them" : "refuse-this") : "allow",
      onReplaced: (error) => connection.abort(toAmqpError(error)),
    };
    this.#deadline.cancel();
    const release = connection.hold();
    Session.open(this.#options, request, (session) => {
      release();
      if (session instanceof WaybillError) return connection.abort(toAmqpError(session));
      if (this.#closed) return session.close();
      this.session = session;
      this.endings = session.endings;
      this.#hasSession = true;
      connection.open();
      this.#visit = this.#options.visits?.receive(session.user.name, this.#peer.address, remote, connection);
      this.#options.logger.debug(this.#who, "A client connected.");
    });
  }

  onLink(link: Sender | Receiver): void {
    const { source, target } = link.remote!;
    this.#hasLinks = true;
    if (this.#visit?.onLink(link)) return;
    if (!link.isReceiver) {
      if (source === undefined) lookUpSubscription(this, link);
      else if (source.address?.startsWith(OBJECTS_PREFIX))
        serveObject(this, link, source, (asked) => this.#lookUp(asked));
      else new ConsumerLink(this, link).open(source);
    } else if (target === undefined) {
      this.refuse(
        link,
        new WaybillError("ADDRESS_INVALID", "The link has no target. Give it one, with or without an address."),
      );
    } else if (target.kind === "coordinator") new CoordinatorLink(this, link).open();
    else new ProducerLink(this, link).open(target);
  }

  onDropped(state: DeliveryState | undefined): void {
    const transaction = state?.kind === "transactional-state" ? this.transactions.find(state.transactionId) : undefined;
    if (transaction === undefined || transaction instanceof WaybillError) return;
    transaction.work.fail(
      new WaybillError("REFUSED", "One of its messages was sent on a link that had ended. Do its work again."),
    );
  }

  flush(done: Task): void {
    if (this.#hasLinks) this.session.flush(done);
    else done();
  }

  onClosed({ error }: Ending): void {
    this.#deadline.cancel();
    this.#closed = true;
    this.#visit?.close();
    if (this.#hasSession) this.session.close();
    const { logger } = this.#options;
    if (error === undefined || this.stopping) logger.debug(this.#who, "A client disconnected.");
    else logger.warn(failureEntry(this.#who, error.description ?? error.condition), this.#farewell);
    this.#onEnded();
  }

  hold(): Task {
    return this.#connection.hold();
  }

  refuse(link: Link, error: WaybillError): void {
    // Links to a temporary destination end with it all the time.
    const level = error.code === "DELETED" ? "debug" : "warn";
    this.#options.logger[level](
      { event: "client.refused", ...this.#who, reason: error.message },
      "A link was refused or closed.",
    );
    link.close(toAmqpError(error));
  }

  async #lookUp(asked: Pick<ObjectRequest, "name" | "hops">): Promise<string> {
    const { gate, lookUpObject } = this.#options;
    // The user's groups may have changed since it logged in.
    const rights = gate.rightsOf(this.session.user);
    if (rights instanceof WaybillError) throw rights;
    return lookUpObject({ ...asked, user: rights.user, isPrivate: this.#peer.loopback || this.#peer.tls });
  }

  get #who(): Record<string, unknown> {
    return { peer: this.#peer.address, user: this.#login.identity?.name };
  }

  get #farewell(): string {
    if (this.#login.identity !== undefined) return "A connection ended with an error.";
    const { gate } = this.#options;
    if (gate.offers(this.#peer).password) return "A client was turned away.";
    return `A client was turned away. ${gate.clearTextRefusal().message}`;
  }

  #allow(timeMs: number, step: string): Timer {
    const description = `The client did not ${step} within ${timeMs} ms.`;
    return this.#options.clock.after(timeMs, () =>
      this.#connection.abort({ condition: Condition.resourceLimitExceeded, description }),
    );
  }
}
