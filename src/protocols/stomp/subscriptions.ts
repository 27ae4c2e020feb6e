// The subscriptions of one connection: SUBSCRIBE and UNSUBSCRIBE, and finding what an ACK or NACK speaks of.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { SessionConsumer, Settlement, Transaction } from "../../session/session.ts";
import { limitCount } from "../refusals.ts";
import { ACCEPT, FAIL } from "../settlements.ts";
import { type HeaderList, parseDigits, Word } from "../text/header-list.ts";
import { badValue, booleanAt } from "../text/header-values.ts";
import { toJmsAddress } from "../text/jms-address.ts";
import { Header } from "../text/standard-headers.ts";
import { awaiting, required, requiredIndex, type StompContext } from "./context.ts";
import { fromRabbitMq } from "./rabbitmq-destinations.ts";
import { ID, readSubscribe, replySubscription, type SubscribeRequest, subscriptionOf } from "./subscribe-request.ts";
import { ACK_SEPARATOR, type Delivery, Subscription, type SubscriptionHost } from "./subscription.ts";
import { violation } from "./syntax.ts";
import { isTemporary, TEMPORARY_QUEUE, type Temporaries } from "./temporaries.ts";

const REQUEUE = new Word("requeue");
const REJECT: Settlement = { kind: "reject", reason: "A STOMP client sent NACK with requeue:false." };

export class Subscriptions implements SubscriptionHost {
  readonly context: StompContext;
  readonly byMessageId = new Map<string, Delivery>();
  readonly starved = new Set<Subscription>();
  readonly #temporaries: Temporaries;
  /** By id or, in STOMP 1.0 without one, by destination. */
  readonly #byId = new Map<string, Subscription>();
  readonly #bySerial = new Map<number, Subscription>();
  /** How many subscriptions each temporary destination has, or 0 if it has just the one that `reply-to` implies. */
  readonly #onTemporary = new Map<string, number>();
  #nextSerial = 0;

  constructor(context: StompContext, temporaries: Temporaries) {
    this.context = context;
    this.#temporaries = temporaries;
  }

  /** Here and below, false asks for the frame to be read again. */
  subscribe(headers: HeaderList): boolean {
    const request = readSubscribe(this.context, headers);
    const { destination, id = destination } = request;
    const address = this.#temporaries.resolve(destination);
    if (address === undefined) return false;
    const count = this.#onTemporary.get(destination);
    const implied = count === 0 ? this.#byId.get(destination) : undefined;
    if (implied !== undefined && !this.#remove(implied)) return false;
    if (this.#byId.has(id)) throw violation(`The subscription id ${quote(id)} is in use. Choose another.`);
    if (isTemporary(destination)) this.#onTemporary.set(destination, (count ?? 0) + 1);
    this.#open(request, address);
    return true;
  }

  /** Subscribes to a temporary queue that has no subscriber, as RabbitMQ does. Returns whether it had to. */
  awaitReplies(destination: string, address: string): boolean {
    if (!destination.startsWith(TEMPORARY_QUEUE) || this.#onTemporary.has(destination)) return false;
    if (this.#byId.has(destination))
      throw violation(`The subscription id ${quote(destination)} is in use for another destination. Choose another.`);
    this.#onTemporary.set(destination, 0);
    this.#open(replySubscription(destination), address);
    return true;
  }

  unsubscribe(headers: HeaderList): boolean {
    const { context } = this;
    const id = headers.get(ID);
    const destination = headers.get(Header.destination);
    const subscription =
      id !== undefined
        ? this.#byId.get(id)
        : [...this.#byId.values()].find(({ request }) => request.destination === destination);
    const named = subscriptionOf(context, headers, id, subscription?.request.destination ?? destination);
    if (subscription === undefined && !named.durable) {
      const wanted = destination ?? required("UNSUBSCRIBE", headers, ID);
      throw new WaybillError("NOT_FOUND", `There is no subscription ${quote(id ?? wanted)}. Check its id.`);
    }
    if (subscription !== undefined) {
      if (!this.#remove(subscription)) return false;
      this.#leaveTemporary(subscription.request.destination);
    }
    if (!named.durable || subscription?.consumer?.kind === "queue") return true;
    const own = subscription?.request.subscription;
    context.session.unsubscribe(
      own?.durable ? own : named,
      awaiting(context, () => {}),
    );
    return true;
  }

  /** One that comes too late is ignored, unless the client is to be told that it took effect. */
  settle(
    command: "ACK" | "NACK",
    headers: HeaderList,
    transaction: Transaction | undefined,
    isConfirmed: boolean,
  ): void {
    const how = command === "ACK" ? ACCEPT : booleanAt(headers, headers.find(REQUEUE), true) ? FAIL : REJECT;
    let inTime: boolean | undefined;
    if (this.context.writer.dialect.version === "1.2") {
      inTime = this.#settleByNumber(headers, requiredIndex(command, headers, ID), how, transaction);
    } else {
      const delivery = this.byMessageId.get(required(command, headers, Header.messageId));
      inTime = delivery?.subscription.settle(delivery.number, how, transaction);
    }
    if (inTime || (transaction === undefined && !isConfirmed)) return;
    throw new WaybillError(
      "NOT_FOUND",
      `The ${command} names a message that this client does not hold. Settle each once, while subscribed and within any ackDeadline.`,
    );
  }

  /** The names of the destinations whose messages the client has yet to acknowledge. */
  *awaitingAcks(): Iterable<string> {
    for (const { awaitsAcks, destination } of this.#byId.values())
      if (awaitsAcks) yield toJmsAddress(fromRabbitMq(destination)).name.toString();
  }

  onWritable(): void {
    for (const subscription of this.starved) subscription.consumer!.resume();
    this.starved.clear();
  }

  /** Starts no more messages, and returns whether none is on its way out. */
  leave(): boolean {
    return [...this.#byId.values()].filter((subscription) => !subscription.leave()).length === 0;
  }

  /** The client has gone, so nothing waits for it to read. */
  stopHolding(): void {
    for (const subscription of this.#byId.values()) subscription.stopHolding();
  }

  close(unacknowledged: "mark" | "fail"): void {
    const { endings } = this.context.session;
    for (const each of this.#byId.values()) endings.add(() => each.close(unacknowledged), this.#byId.size);
  }

  #settleByNumber(headers: HeaderList, index: number, how: Settlement, transaction: Transaction | undefined): boolean {
    const { bytes } = headers;
    const start = headers.valueStart(index);
    const end = headers.valueEnd(index);
    let separator = start;
    while (separator < end - 1 && bytes[separator] !== ACK_SEPARATOR) separator++;
    const serial = parseDigits(bytes, start, separator);
    const number = parseDigits(bytes, Math.min(end, separator + 1), end);
    const subscription = this.#bySerial.get(serial);
    if (serial < this.#nextSerial && number < (subscription?.delivered ?? Number.POSITIVE_INFINITY)) {
      return subscription?.settle(number, how, transaction) ?? false;
    }
    throw badValue(headers, index, "the ack header of a MESSAGE that came on this connection");
  }

  #open(request: SubscribeRequest, address: string): void {
    const { context } = this;
    const { durable, shared } = request.subscription;
    limitCount(this.#byId.size, "subscriptions");
    const subscription = new Subscription(this, request, this.#nextSerial++);
    const opened = awaiting<SessionConsumer>(context, (consumer) => {
      subscription.consumer = consumer;
      if (context.isClosed) return subscription.close("mark");
      this.#byId.set(request.id ?? request.destination, subscription);
      this.#bySerial.set(subscription.serial, subscription);
      consumer.resume();
      if (request.browse && consumer.kind === "queue") consumer.setDraining(true);
    });
    const { kind, selector, noLocal, browse } = request;
    const newKind = durable || shared ? "topic" : undefined;
    const wanted = { address, kind, newKind, selector, noLocal, browse, subscription: request.subscription } as const;
    context.session.openConsumer(wanted, subscription, opened);
  }

  #remove(subscription: Subscription): boolean {
    if (!subscription.leave()) return false;
    this.#byId.delete(subscription.request.id ?? subscription.request.destination);
    this.#bySerial.delete(subscription.serial);
    subscription.close("mark");
    return true;
  }

  #leaveTemporary(destination: string): void {
    const count = this.#onTemporary.get(destination) ?? 0;
    if (count > 1) {
      this.#onTemporary.set(destination, count - 1);
    } else {
      this.#onTemporary.delete(destination);
      this.#temporaries.delete(destination);
    }
  }
}
