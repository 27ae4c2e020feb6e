// The JMS sessions of one connection and their consumers: opening, closing, starting and stopping.

import { WaybillError } from "../../base/errors.ts";
import { TEMPORARY_PREFIX } from "../../base/name-pattern.ts";
import type { SessionConsumer } from "../../session/session.ts";
import { limitCount } from "../refusals.ts";
import { AckMode, Consumer, type JmsSession } from "./consumer.ts";
import { awaiting, type OpenMqContext } from "./context.ts";
import { systemIdAt } from "./conversion/from-amqp.ts";
import { isTemporary } from "./conversion/names.ts";
import type { ConnectionFlow } from "./flow.ts";
import { LeftConsumers } from "./left-consumers.ts";
import type { Request } from "./request.ts";
import { Status, SYSTEM_ID_BYTES } from "./wire/constants.ts";
import type { Packet } from "./wire/packet.ts";
import { int, long } from "./wire/properties.ts";

/** The session of ConnectionConsumers, which belong to no other. */
const NO_SESSION = 0;

export class Consumers {
  readonly byId = new Map<number, Consumer>();
  readonly sessions = new Map<number, JmsSession>([[NO_SESSION, newSession(AckMode.pooled)]]);
  readonly #context: OpenMqContext;
  readonly #flow: ConnectionFlow;
  readonly #left = new LeftConsumers();

  constructor(context: OpenMqContext, flow: ConnectionFlow) {
    this.#context = context;
    this.#flow = flow;
  }

  createSession(request: Request): void {
    limitCount(this.sessions.size, "sessions");
    const id = this.#context.nextId();
    this.sessions.set(id, newSession(request.id("JMQAckMode")));
    request.answer({ JMQSessionID: long(id) });
  }

  destroySession(id: number): void {
    for (const consumer of this.sessions.get(id)?.consumers ?? []) consumer.close("fail");
    if (id !== NO_SESSION) this.sessions.delete(id);
  }

  setRunning(request: Request, isRunning: boolean): void {
    const id = request.id("JMQSessionID");
    const session = this.sessions.get(id);
    if (id === NO_SESSION) {
      this.#flow.isStarted = isRunning;
      this.#flow.wake();
    } else if (session !== undefined) {
      session.isStopped = !isRunning;
      for (const consumer of session.consumers) consumer.resume();
    }
    request.answer();
  }

  resumeFlow(request: Request): void {
    if (request.properties.has("JMQConsumerID")) this.#current(request)?.grant(request.id("JMQSize"));
    else this.#flow.refill();
  }

  add(request: Request): void {
    const context = this.#context;
    const { name, kind } = request.destination();
    limitCount(this.byId.size, "consumers");
    // A client that reconnects asks for its consumers again, but not for its temporary destinations.
    if (!context.isReconnected || !isTemporary(name) || context.seat.owns(name)) {
      this.#open(request);
      return;
    }
    limitCount(context.seat.temporaryCount, "temporary destinations");
    const created = awaiting<undefined>(context, (error) => {
      if (error !== undefined) request.refuse(error);
      else if (!context.isClosed) this.#open(request);
    });
    context.seat.createTemporary(name, kind, created);
  }

  remove(request: Request, packet: Packet): void {
    const { properties } = request;
    const durableName = properties.text("JMQDurableName");
    if (!properties.has("JMQConsumerID") && durableName !== undefined) {
      this.#unsubscribe(request, durableName);
      return;
    }
    const lastSeen = packet.bodyBytes >= SYSTEM_ID_BYTES ? systemIdAt(packet.bytes, packet.bodyStart) : undefined;
    this.#context.output.betweenMessages(() => {
      const consumer = this.#current(request);
      // First, since one that holds nothing is gone at once.
      if (consumer !== undefined) this.#left.add(consumer);
      consumer?.leave(lastSeen, lastSeen === undefined && !properties.isTrue("JMQRedeliverAll"));
      request.answer();
    });
  }

  close(unacknowledged: "mark" | "fail"): void {
    const { endings } = this.#context.seat.session;
    // One that has come back has several ids.
    const all = new Set(this.byId.values());
    for (const consumer of all) endings.add(() => consumer.close(unacknowledged), all.size);
  }

  #current(request: Request): Consumer | undefined {
    const id = request.id("JMQConsumerID");
    const consumer = this.byId.get(id);
    return consumer?.hasLeft === false && consumer.ids.at(-1) === id ? consumer : undefined;
  }

  #open(request: Request): void {
    const context = this.#context;
    const { seat } = context;
    const { properties } = request;
    const { name, kind } = request.destination();
    const session = this.sessions.get(request.id("JMQSessionID"));
    const address = seat.fromOpenMqName(name);
    const durableName = properties.text("JMQDurableName");
    const subscriptionName =
      kind === "topic" ? (durableName ?? properties.text("JMQSharedSubscriptionName")) : undefined;
    const subscription = {
      name: subscriptionName ?? "",
      global: seat.claim === undefined,
      durable: durableName !== undefined,
      shared: subscriptionName !== undefined && properties.isTrue("JMQJMSShare"),
    };
    const selector = properties.text("JMQSelector");
    const wanted = { address, kind, selector, noLocal: properties.isTrue("JMQNoLocal"), subscription };
    const problem = session === undefined ? "The session is closed. Open another." : problemOf(wanted);
    if (problem !== undefined) {
      request.refuse(new WaybillError("REFUSED", problem), Status.preconditionFailed);
      return;
    }
    const likeness = JSON.stringify([request.id("JMQSessionID"), wanted]);
    // One that has left would stand in the way of its successor, on an exclusive queue or in a unit of order.
    const left = this.#left.like(likeness);
    if (left !== undefined) {
      this.#left.delete(left);
      this.#admit(request, left);
      return;
    }
    if (subscription.durable && !subscription.shared) this.#evict(subscription.name);
    const consumer = new Consumer({
      context,
      flow: this.#flow,
      session: session!,
      source: { name: address, kind },
      likeness,
      subscriptionName: durableName,
      isPrivate: kind === "topic" && subscriptionName === undefined && !seat.claim?.isShared,
      onGone: (gone) => {
        this.#left.delete(gone);
        gone.options.session.consumers.delete(gone);
        for (const id of gone.ids) this.byId.delete(id);
      },
    });
    const opened = awaiting<SessionConsumer>(context, (link) => {
      if (link instanceof WaybillError) {
        context.warn(link);
        const isBusy = link.code === "IN_USE" || link.code === "LIMIT_EXCEEDED";
        const isAnothers = link.code === "NOT_ALLOWED" && address.startsWith(TEMPORARY_PREFIX);
        return request.refuse(link, isBusy ? Status.conflict : isAnothers ? Status.notAllowed : undefined);
      }
      if (context.isClosed) return link.close("release");
      consumer.link = link;
      this.#admit(request, consumer);
    });
    seat.session.openConsumer({ ...wanted, newKind: kind, browse: false }, consumer, opened);
  }

  /** The answer goes first, since the client drops a message for a consumer that it does not know. */
  #admit(request: Request, consumer: Consumer): void {
    const id = this.#context.nextId();
    const credit = request.id("JMQSize");
    this.byId.set(id, consumer);
    consumer.options.session.consumers.add(consumer);
    request.answer({ JMQConsumerID: long(id), JMQSize: int(credit) });
    consumer.arrive(id, credit);
  }

  #unsubscribe(request: Request, name: string): void {
    const { session, claim } = this.#context.seat;
    this.#evict(name);
    const removed = awaiting<undefined>(this.#context, (error) => {
      if (error === undefined) session.flush(() => request.answer());
      else request.refuse(error, error.code === "IN_USE" ? Status.conflict : undefined);
    });
    session.unsubscribe({ name, global: claim === undefined }, removed);
  }

  /** To its client, a subscription whose consumer has left is not in use. */
  #evict(subscriptionName: string): void {
    for (const consumer of this.#left.onSubscription(subscriptionName)) consumer.close("fail");
  }
}

function newSession(ackMode: number): JmsSession {
  return { ackMode, isStopped: false, awaitsRollback: false, consumers: new Set() };
}

interface Wanted {
  readonly address: string;
  readonly noLocal: boolean;
  readonly subscription: Readonly<Record<"global" | "durable" | "shared", boolean>>;
}

function problemOf({ address, noLocal, subscription: { global, durable, shared } }: Wanted): string | undefined {
  if (!durable && !shared) return undefined;
  if (address.startsWith(TEMPORARY_PREFIX))
    return "A subscription to a temporary topic cannot be durable or shared. Use a named topic.";
  return global && (noLocal || !shared) ? "This kind of subscription needs a client id. Set one." : undefined;
}
