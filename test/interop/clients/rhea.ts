// rhea, which runs in the test's own process, with promises in place of its events.

import { on, once } from "node:events";
import rhea, {
  type AmqpError,
  type Connection,
  type ConnectionOptions,
  type Delivery,
  type EventContext,
  type Message,
  type Receiver,
  type ReceiverOptions,
  type Sender,
  type SenderOptions,
} from "rhea";
import { LOOPBACK } from "../../support/peers/peer.ts";
import type { Client, Login, Node } from "./client.ts";

const TIMEOUT_MS = 60_000;

export function terminus({ kind, address }: Node) {
  return { address, capabilities: [kind] };
}

export interface Arrival {
  message: Message;
  delivery: Delivery;
}

export interface Inbox {
  readonly link: Receiver;
  next(): Promise<Arrival>;
  /** Grants one credit, and gives the message that uses it. */
  fetch(): Promise<Arrival>;
  /** Grants credit with the drain flag, and gives all that came before the broker's answer. */
  drain(credit?: number): Promise<Arrival[]>;
}

export class RheaConnection implements AsyncDisposable {
  readonly connection: Connection;
  readonly #ended = new AbortController();
  readonly #signal = this.#ended.signal;

  constructor({ ports, user, password }: Login, options: Partial<ConnectionOptions> = {}) {
    const where = { host: LOOPBACK, port: ports.amqp, username: user, password, reconnect: false };
    this.connection = rhea.create_container().connect({ ...where, ...options } as ConnectionOptions);
    // Whatever ends the connection also ends every wait on it, with the cause.
    for (const event of ["connection_error", "session_error", "sender_error", "receiver_error", "disconnected"]) {
      this.connection.on(event, ({ error, sender, receiver, session }: EventContext) => {
        const cause = error ?? (sender ?? receiver ?? session)?.error ?? {};
        const { condition, description, message } = cause as AmqpError & Error;
        this.#ended.abort(new Error([event, condition, description ?? message].filter(Boolean).join(": ")));
      });
    }
    for (const event of ["error", "protocol_error"]) this.connection.on(event, (error) => this.#ended.abort(error));
    const timer = setTimeout(() => this.#ended.abort(new Error(`Not done within ${TIMEOUT_MS} ms`)), TIMEOUT_MS);
    this.#signal.addEventListener("abort", () => clearTimeout(timer));
  }

  async event(emitter: NodeJS.EventEmitter, name: string): Promise<EventContext> {
    const [context] = await once(emitter, name, { signal: this.#signal }).catch(throwCause);
    return context;
  }

  async sender(node: Node | null, options: SenderOptions = {}): Promise<Sender> {
    const link = this.connection.open_sender({ target: node ? terminus(node) : {}, ...options } as SenderOptions);
    await this.event(link, "sendable");
    return link;
  }

  /** Gives the delivery once the broker has settled it. A buffer is sent as an encoded message. */
  async send(link: Sender, message: Message | Buffer): Promise<Delivery> {
    const delivery = Buffer.isBuffer(message) ? link.send(message, undefined, 0) : link.send(message);
    while (!delivery.remote_settled) await this.event(link, "settled");
    return delivery;
  }

  /** Sends messages that must all be accepted. */
  async put(node: Node, ...messages: (Message | Buffer)[]): Promise<void> {
    const link = await this.sender(node);
    for (const message of messages) {
      const delivery = await this.send(link, message);
      if (outcomeOf(delivery) !== "accepted") throw new Error(`Not accepted: ${JSON.stringify(delivery.remote_state)}`);
    }
  }

  /** A receiver that grants no credit and settles nothing unless told to. */
  async inbox(node: Node, options: ReceiverOptions = {}): Promise<Inbox> {
    const link = this.connection.open_receiver({
      source: terminus(node),
      credit_window: 0,
      autoaccept: false,
      ...options,
    });
    const arrivals = on(link, "message", { signal: this.#signal });
    let waiting = 0;
    link.on("message", () => waiting++);
    const next = async (): Promise<Arrival> => {
      const { value } = await arrivals.next().catch(throwCause);
      waiting--;
      return value[0];
    };
    await this.event(link, "receiver_open");
    return {
      link,
      next,
      fetch: () => {
        link.add_credit(1);
        return next();
      },
      drain: async (credit = 100) => {
        link.add_credit(credit);
        link.drain_credit();
        await this.event(link, "receiver_drained");
        link.drain = false;
        return Promise.all(Array.from({ length: waiting }, next));
      },
    };
  }

  /** Returns once the broker has read everything sent before, by waiting for it to answer a new session. */
  async roundTrip(): Promise<void> {
    // rhea writes dispositions on the next tick.
    await new Promise(process.nextTick);
    const session = this.connection.create_session();
    session.begin();
    await this.event(session, "session_open");
  }

  async [Symbol.asyncDispose](): Promise<void> {
    try {
      const closing = this.connection.is_open() && !this.#signal.aborted;
      this.connection.close();
      if (closing) await this.event(this.connection, "connection_close");
    } finally {
      this.#ended.abort(new Error("The connection was closed"));
    }
  }
}

function throwCause(error: Error): never {
  throw error.cause ?? error;
}

export function outcomeOf({ remote_state }: Delivery): string | undefined {
  return (remote_state?.constructor as { composite_type?: string } | undefined)?.composite_type;
}

export const rheaClient: Client = {
  name: "rhea",
  async send(login, node, form, messages) {
    await using client = new RheaConnection(login);
    const wrap = (body: Buffer) => ({ durable: true, body: rhea.message.data_section(body) });
    await client.put(node, ...(form === "encoded" ? messages : messages.map(wrap)));
  },
  async receive(login, node, form, count) {
    if (form === "encoded") throw new Error("rhea hands over decoded messages only.");
    const client = new RheaConnection(login);
    const inbox = await client.inbox(node, { autoaccept: true });
    const collect = async () => {
      await using _ = client;
      inbox.link.add_credit(count);
      const arrivals = await Promise.all(Array.from({ length: count }, inbox.next));
      return arrivals.map(({ message }) => message.body.content);
    };
    return { messages: collect() };
  },
};
