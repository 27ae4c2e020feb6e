// A producer and a consumer on rhea, which tell the audit all that they send, get and are told.

import { once } from "node:events";
import rhea, { type Connection, type Delivery, type Message, type Receiver, type Sender } from "rhea";
import { until } from "../../../support/until.ts";
import { type Audit, bodyOf } from "./audit.ts";

export const DMQ = "mq.sys.dmq";

export interface SendOptions extends Partial<Message> {
  size?: number;
  /** By default the address. */
  stream?: string;
  /** Those that a publication must reach. */
  subscriptions?: string[];
  /** Of an earlier message, to send that again. */
  id?: string;
}

export interface Outcome {
  readonly id: string;
  /** "accepted", "unanswered", or the broker's words. */
  readonly verdict: string;
}

export class Producer {
  readonly connection: Connection;
  readonly link: Sender;
  accepted = 0;
  readonly #audit: Audit;
  readonly #address: string;
  readonly #unsent: (() => void)[] = [];
  readonly #waiting = new Set<(verdict: string) => void>();
  readonly #answers = new WeakMap<Delivery, (verdict: string) => void>();
  #sent = 0;
  #ending: string | undefined;

  constructor(connection: Connection, audit: Audit, address: string) {
    this.connection = connection;
    this.#audit = audit;
    this.#address = address;
    this.link = connection
      .open_sender({ target: address ? { address } : {} })
      .on("sendable", () => this.#pump())
      .on("accepted", ({ delivery }) => this.#answers.get(delivery)?.("accepted"))
      .on("rejected", ({ delivery }) => this.#answers.get(delivery)?.(delivery.remote_state.error.description))
      .on("sender_error", ({ sender }) => this.#end(sender.error.description));
    connection.on("disconnected", () => this.#end("unanswered")).on("connection_close", () => this.#end("unanswered"));
  }

  /** rhea counts a send only in the next turn, and one without credit would hold up its whole session. */
  get hasCredit(): boolean {
    return this.link.sendable() && this.#sent < this.link.delivery_count + this.link.credit;
  }

  offer(options: SendOptions = {}): Promise<Outcome> {
    const { size = 20, stream = options.to ?? this.#address, subscriptions, id: given, ...fields } = options;
    const id = given ?? this.#audit.issue(stream, size, subscriptions);
    return new Promise((resolve) => {
      const answer = (verdict: string) => {
        this.#waiting.delete(answer);
        if (verdict === "accepted") {
          this.accepted++;
          this.#audit.confirmed(id);
        } else if (verdict !== "unanswered") this.#audit.voided(id);
        resolve({ id, verdict });
      };
      if (this.#ending !== undefined) return answer(this.#ending);
      this.#waiting.add(answer);
      this.#unsent.push(() =>
        this.#answers.set(this.link.send({ durable: true, message_id: id, body: bodyOf(id, size), ...fields }), answer),
      );
      this.#pump();
    });
  }

  /** Gives their ids, once all are accepted. */
  async send(count = 1, options: SendOptions = {}): Promise<string[]> {
    const outcomes = await Promise.all(Array.from({ length: count }, () => this.offer(options)));
    const failed = outcomes.find(({ verdict }) => verdict !== "accepted");
    if (failed) throw new Error(`${failed.id} was not accepted: ${failed.verdict}`);
    return outcomes.map(({ id }) => id);
  }

  #pump(): void {
    for (; this.#ending === undefined && this.#unsent.length > 0 && this.hasCredit; this.#sent++)
      this.#unsent.shift()!();
  }

  #end(verdict: string): void {
    this.#ending ??= verdict;
    for (const answer of this.#waiting) answer(this.#ending);
  }
}

export interface ConsumerOptions {
  /** All that it grants by itself. Without this it accepts whatever comes, and keeps granting more. */
  credit?: number;
  selector?: string;
  subscription?: string;
  durable?: boolean;
}

export interface Received {
  readonly id: string;
  readonly message: Message;
  readonly delivery: Delivery;
}

export class Consumer {
  readonly connection: Connection;
  readonly link: Receiver;
  readonly got: Received[] = [];
  /** Why the broker ended the link. */
  error: string | undefined;
  readonly #audit: Audit;
  readonly #subscription: string;
  readonly #accepted: string[] = [];

  constructor(connection: Connection, audit: Audit, address: string, options: ConsumerOptions) {
    const { credit, selector, subscription = "", durable = subscription !== "" } = options;
    this.connection = connection;
    this.#audit = audit;
    this.#subscription = subscription;
    const source = {
      address,
      ...(selector && { filter: rhea.filter.selector(selector) }),
      ...(durable && { durable: 2, expiry_policy: "never" }),
    };
    const credit_window = credit === undefined ? 500 : 0;
    this.link = connection.open_receiver({ source, name: subscription || undefined, credit_window, autoaccept: false });
    this.link.on("receiver_error", ({ receiver }) => {
      this.error = receiver.error.description;
    });
    this.link.on("message", ({ message, delivery }) => {
      const id = message.message_id;
      const isMarked = message.delivery_count > 0 || address === DMQ;
      audit.see({ id, body: String(message.body), isMarked, address, subscription });
      this.got.push({ id, message, delivery });
      if (credit === undefined) this.accept(this.got.at(-1)!);
    });
    if (credit) this.link.add_credit(credit);
  }

  get ids(): string[] {
    return this.got.map(({ id }) => id);
  }

  async receive(count: number): Promise<Received[]> {
    await until(() => this.got.length >= count);
    return this.got;
  }

  accept(...messages: Received[]): void {
    for (const { id, delivery } of messages) {
      delivery.accept();
      this.#audit.acknowledged(id, this.#subscription);
      this.#accepted.push(id);
    }
  }

  /** Takes all that is on offer now. */
  async drain(): Promise<string[]> {
    this.link.set_credit_window(0);
    // Some messages are offered only once those before them are settled.
    for (let before = -1; this.got.length > before; ) {
      before = this.got.length;
      this.link.add_credit(2 ** 20);
      this.link.drain_credit();
      await once(this.link, "receiver_drained");
    }
    return this.ids;
  }

  /** The answer confirms the acknowledgements. A subscription ends with it. */
  async close(): Promise<void> {
    this.link.close();
    await once(this.link, "receiver_close");
    for (const id of this.#accepted) this.#audit.consumed(id, this.#subscription);
  }

  /** As a crashed program does. */
  die(): void {
    this.connection.socket.destroy();
  }
}
