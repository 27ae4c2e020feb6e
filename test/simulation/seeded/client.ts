// One connection of a simulated application. It does as it is told, and records what it did and heard.

import { numberOf, scalar } from "../../../src/amqp/values.ts";
import { message as encode } from "../messages.ts";
import { within } from "../scripted-coordinator.ts";
import type { ScriptedSession } from "../scripted-peer.ts";
import { source } from "../sources.ts";
import {
  type Backlog,
  bodyOf,
  type Consumer,
  type ConsumerRequest,
  type Delivery,
  type Destination,
  Message,
  type Producer,
  type Transaction,
  unsettled,
} from "./records.ts";
import type { Simulation } from "./simulation.ts";

const ENDLESS_CREDIT = 1_000_000;

export const OUTCOMES = {
  accepted: { how: "accepted", state: { kind: "accepted" } },
  rejected: { how: "rejected", state: { kind: "rejected" } },
  released: { how: "released", state: { kind: "released" } },
  modified: { how: "released", state: { kind: "modified" } },
  annotated: { how: "released", state: { kind: "modified", messageAnnotations: new Map([["x-opt-seen", true]]) } },
  failed: { how: "failed", state: { kind: "modified", deliveryFailed: true } },
  "undeliverable here": { how: "failed", state: { kind: "modified", deliveryFailed: true, undeliverableHere: true } },
  "no outcome": { how: "failed", state: undefined },
} as const;

export class Client {
  readonly id: string;
  readonly session: ScriptedSession;
  /** How many there had been when it connected. */
  readonly restarts: number;
  readonly producers: Producer[] = [];
  readonly consumers: Consumer[] = [];
  /** While there is one, it takes the client's sends and acceptances. */
  transaction: Transaction | undefined;
  hasLeft = false;
  readonly #simulation: Simulation;

  #watches: { condition: () => unknown; react: () => void }[] = [];

  constructor(simulation: Simulation, id: string, user = "app") {
    this.#simulation = simulation;
    this.restarts = simulation.now().restarts;
    this.id = id;
    this.session = simulation.broker.session({ containerId: id, user });
    this.session.peer.afterFrame = () => this.#observe();
    simulation.clients.push(this);
    simulation.note(`${id} connects`);
    this.when(
      () => this.session.peer.error,
      () => simulation.check(this.hasLeft, `${id} was sent away: ${JSON.stringify(this.session.peer.error)}`),
    );
  }

  /** The broker reads at once what a ready client sends, so the records have its order of events. */
  get isReady(): boolean {
    return !this.hasLeft && this.session.brokerChannel >= 0 && !this.session.peer.paused;
  }

  get isClosed(): boolean {
    return this.session.peer.ended || this.restarts < this.#simulation.restarts;
  }

  /** Reacts once, when a frame has made the condition true. The reaction must not send. */
  when(condition: () => unknown, react: () => void): void {
    this.#watches.push({ condition, react });
  }

  produce(destination: Destination | undefined): Producer {
    const producer = { client: this, destination, link: this.session.sender(destination?.address ?? {}) };
    this.producers.push(producer);
    this.#simulation.note(`${this.id} attaches a producer to ${destination?.address ?? "the relay"}`);
    this.when(
      () => producer.link.condition,
      () => this.#simulation.judgeRefusal(producer.link.detached.error, destination),
    );
    return producer;
  }

  send(producer: Producer, destination: Destination, plain = false): Message {
    const simulation = this.#simulation;
    const serial = simulation.messages.length;
    const { transaction } = this;
    const fields = producer.destination ? {} : { to: destination.address };
    const parts = { annotations: {}, fields, properties: { serial: scalar("int", serial) } };
    const message = new Message(serial, producer, destination, simulation.now(), parts);
    message.transaction = transaction;
    if (!plain) for (const hook of simulation.hooks.shapeMessage) hook(message);
    if (!plain) for (const hook of simulation.hooks.completeMessage) hook(message);
    simulation.messages.push(message);
    transaction?.sends.push(message);
    const { size, persistent, priority, dueMs, expiresMs, unit } = message;
    const facts = { size, persistent, priority, dueMs, expiresMs, unit, in: transaction?.name, with: parts.properties };
    simulation.note(`${this.id} sends #${serial} to ${destination.address}`, facts);

    const state = transaction && within(transaction.id);
    const { answers } = this.#work(() => producer.link.send(encode(bodyOf(message), parts), { state }));
    this.when(
      () => answers.length > 0,
      () => {
        const { kind, error } = answers[0].outcome ?? answers[0];
        message.answer = { accepted: kind === "accepted", at: simulation.now() };
        simulation.note(`#${serial} is ${kind}`, error);
        // A transaction that has failed refuses all further work, with the error that it failed by.
        if (error && !(transaction && simulation.now().ms >= transaction.fragileFromMs))
          simulation.judgeRefusal(error, destination);
        if (error && transaction) transaction.fragileFromMs = 0;
        for (const hook of simulation.hooks.onAnswer) hook(message);
      },
    );
    return message;
  }

  consume(backlog: Backlog, request: ConsumerRequest, credit: number | "diligently"): Consumer {
    const simulation = this.#simulation;
    const fields = {
      ...(request.linkName && { name: request.linkName }),
      senderSettleMode: request.presettled ? 1 : 0,
    };
    const link = this.session.receiver(source(request.address, request), 0, fields);
    const name = `${this.id}/${link.handle}`;
    const consumer: Consumer = { name, client: this, link, backlog, request, deliveries: [] };
    this.consumers.push(consumer);
    if (!request.browse) backlog.consumers.push(consumer);
    simulation.note(`${name} attaches to ${backlog.name}`, { ...request, credit });
    if (credit === "diligently") this.makeDiligent(consumer);
    else link.grant(credit);
    this.when(
      () => link.condition,
      () => {
        this.#abandon(consumer, "left");
        simulation.judgeRefusal(link.detached.error, backlog.destination);
      },
    );
    return consumer;
  }

  makeDiligent(consumer: Consumer): void {
    consumer.diligent = true;
    consumer.link.grant(ENDLESS_CREDIT);
  }

  settle(delivery: Delivery, outcome: keyof typeof OUTCOMES, wantsAnswer = false): void {
    const { how, state } = OUTCOMES[outcome];
    const transaction = how === "accepted" ? this.transaction : undefined;
    const end: Delivery["end"] = { how, transaction, at: this.#simulation.now() };
    const { received, consumer, message } = delivery;
    delivery.end = end;
    this.#simulation.note(`${consumer.name} settles #${message.serial}: ${outcome}`, transaction?.name);
    const dispose = (settled: boolean, told: object | undefined) =>
      this.session.send({ kind: "disposition", isReceiver: true, first: received.id, settled, state: told });
    if (transaction) {
      transaction.acknowledgements.push(delivery);
      this.#work(() => dispose(true, within(transaction.id, state)));
      return;
    }
    dispose(!(wantsAnswer && state), state);
    if (wantsAnswer && state) this.when(() => received.answers.length > 0, this.#confirm([delivery]));
  }

  /** Closing the link of a durable subscription unsubscribes. */
  detach(consumer: Consumer, closed = !consumer.request.durable): void {
    this.#simulation.note(`${consumer.name} ${closed ? "closes" : "detaches"}`);
    this.#abandon(consumer, "left");
    consumer.link.detach(closed);
  }

  close(): void {
    const { peer } = this.session;
    this.#simulation.note(`${this.id} closes`);
    this.giveUp("left");
    peer.send({ kind: "close" });
    const deliveries = this.consumers.flatMap((consumer) => consumer.deliveries);
    this.when(() => peer.of("close").length > 0 && !peer.error, this.#confirm(deliveries));
  }

  vanish(): void {
    this.#simulation.note(`${this.id} vanishes`);
    this.giveUp("lost");
    this.session.peer.vanish();
  }

  /** Records the end of the connection, without a word to the broker. */
  giveUp(how: "left" | "lost"): void {
    this.hasLeft = true;
    for (const consumer of this.consumers) this.#abandon(consumer, how);
    if (this.transaction) this.transaction.state = "rolled back";
    this.transaction = undefined;
  }

  #confirm(deliveries: Delivery[]): () => void {
    return () => {
      for (const { end } of deliveries) end!.confirmed = true;
    };
  }

  #abandon(consumer: Consumer, how: "left" | "lost"): void {
    const { backlog } = consumer;
    consumer.left ??= { how, at: this.#simulation.now() };
    for (const delivery of unsettled(consumer)) delivery.end = { ...consumer.left };
    if (!backlog.lasting && !backlog.isQueue && backlog.consumers.every(({ left }) => left)) backlog.ended = true;
  }

  /** The router lists a transaction from its first work on, which is how the two sides are matched. */
  #work<T>(send: () => T): T {
    const { transaction } = this;
    if (transaction === undefined || transaction.sends.length + transaction.acknowledgements.length > 1) return send();
    const { router } = this.#simulation.broker.core;
    const known = new Set(router.transactions.open);
    const result = send();
    transaction.handle = [...router.transactions.open].find((open) => !known.has(open));
    return result;
  }

  #observe(): void {
    if (this.restarts < this.#simulation.restarts) return;
    for (const consumer of this.consumers) {
      const { messages } = consumer.link;
      while (messages.length > 0) this.#onMessage(consumer, messages.shift());
    }
    const watches = this.#watches;
    if (!watches.some(({ condition }) => condition())) return;
    this.#watches = [];
    for (const watch of watches) watch.condition() ? watch.react() : this.#watches.push(watch);
  }

  #onMessage(consumer: Consumer, received: Delivery["received"]): void {
    const simulation = this.#simulation;
    const { backlog, request } = consumer;
    // An application that has left never sees what was still on its way.
    if (consumer.left && !request.presettled) return;
    const message = simulation.messages[numberOf(received.properties.serial) ?? -1];
    simulation.check(message !== undefined, `${consumer.name} got a message that nobody sent`);
    if (message === undefined) return;
    const at = simulation.now();
    const delivery: Delivery = { message, consumer, at, received, previous: backlog.lastDelivery(message) };
    simulation.note(`${consumer.name} gets #${message.serial}, count ${received.deliveryCount}`);
    for (const hook of simulation.hooks.onSight) hook(delivery);
    if (request.browse) return;
    for (const hook of simulation.hooks.onDelivery) hook(delivery);
    if (request.presettled) delivery.end = { how: "accepted", at };
    consumer.deliveries.push(delivery);
    backlog.deliveries.set(message, [...(backlog.deliveries.get(message) ?? []), delivery]);
  }
}
