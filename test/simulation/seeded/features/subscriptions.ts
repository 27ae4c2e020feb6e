// Every kind of subscription, on topics and patterns, is made, shared, left, replaced and removed.

import { lookUpSubscription, type SourceOptions } from "../../sources.ts";
import { Client } from "../client.ts";
import type { Part } from "../part.ts";
import { Backlog, type Consumer, type ConsumerRequest, isDetached, type Message } from "../records.ts";
import type { Simulation } from "../simulation.ts";

const KINDS: Record<string, SourceOptions> = {
  plain: {},
  shared: { shared: true },
  "global shared": { shared: true, global: true },
  durable: { durable: true },
  "shared durable": { shared: true, durable: true },
  "global shared durable": { shared: true, durable: true, global: true },
};

const PATTERNS: Record<string, RegExp> = {
  "news.*": /^news\.[^.]+$/,
  "news.>": /^news\..+$/,
  "*.us.*": /^[^.]+\.us\.[^.]+$/,
};

interface Subscription {
  readonly kind: string;
  readonly clientId: string;
  readonly request: ConsumerRequest;
  readonly backlog: Backlog;
}

export default (simulation: Simulation): Part => {
  const { random } = simulation;
  const topics = simulation.destinations.filter(({ kind }) => kind === "topic");
  const kinds = Object.keys(KINDS).filter(() => random.chance(0.5));
  /** By identity. Each client uses one name for each kind. */
  const subscriptions = new Map<string, Subscription>();
  const kindOf = new Map<Backlog, string>();
  const unsubscribing = new Set<Backlog>();
  const nameOf = (kind: string) => kind.replaceAll(" ", "-");
  const live = () => [...subscriptions.values()].filter(({ backlog }) => !backlog.ended);
  const attached = ({ consumers }: Backlog) => consumers.filter((consumer) => !isDetached(consumer));

  const unattended = () => live().filter(({ backlog }) => attached(backlog).length === 0);

  function define(kind: string, client: Client): Subscription {
    const pattern = random.chance(0.25) ? random.pick(Object.keys(PATTERNS)) : undefined;
    const topic = pattern ? undefined : random.pick(topics);
    const request: ConsumerRequest = { ...KINDS[kind], address: topic?.address ?? `/topic/${pattern}` };
    request.noLocal = !request.shared && random.chance(0.25);
    const admits = (message: Message) => {
      const { destination, producer } = message;
      const isOnTopic = pattern
        ? destination.kind === "topic" && PATTERNS[pattern].test(destination.name)
        : destination === topic;
      return (
        isOnTopic && !(request.noLocal && producer.client.id === client.id) && (request.selects?.(message) ?? true)
      );
    };
    const backlog = new Backlog(`${nameOf(kind)}-${simulation.backlogs.length}`, topic, simulation.now(), admits);
    backlog.lasting = request.durable === true;
    simulation.each((part) => part.shapeConsumer?.(request, backlog));
    simulation.backlogs.push(backlog);
    kindOf.set(backlog, kind);
    return { kind, clientId: client.id, request, backlog };
  }

  function attach({ kind, request, backlog }: Subscription, client: Client, credit: number | "diligently"): void {
    const suffix = request.shared ? `|${client.session.links.length}` : "";
    const linkName = kind === "plain" ? undefined : nameOf(kind) + suffix;
    unsubscribing.delete(backlog);
    const { link } = client.consume(backlog, { ...request, linkName }, credit);
    client.when(
      () => link.attached?.source,
      () => {
        if (!unsubscribing.has(backlog)) backlog.certainFrom ??= simulation.now();
      },
    );
  }

  function subscribe(client: Client): void {
    const kind = random.pick(kinds);
    const identity = KINDS[kind].global ? kind : `${kind} of ${client.id}`;
    let subscription = subscriptions.get(identity);
    const consumers = subscription ? attached(subscription.backlog) : [];
    // Whether a link that is on its way out still counts is a race that the model stays out of.
    if (consumers.some(({ left }) => left) || consumers.length >= (KINDS[kind].shared ? 3 : 1)) return;
    const replaces = subscription?.backlog.certainFrom && consumers.length === 0 && random.chance(0.15);
    if (subscription === undefined || subscription.backlog.ended || replaces) {
      const next = define(kind, client);
      if (subscription && !subscription.backlog.ended && isSame(next.request, subscription.request)) {
        simulation.backlogs.pop();
      } else {
        simulation.reach("a subscription replaced", subscription && !subscription.backlog.ended);
        if (subscription) subscription.backlog.ended = true;
        subscription = next;
        subscriptions.set(identity, next);
      }
    }

    attach(subscription, client, random.pick([0, 2, 30]));
  }

  /** Until the broker answers, the subscription may be there or not. */
  function unsubscribe(consumer: Consumer): void {
    const { backlog, client, link } = consumer;
    if (!consumer.request.durable || attached(backlog).length > 1) return;
    backlog.certainFrom = undefined;
    unsubscribing.add(backlog);
    client.detach(consumer, true);
    client.when(
      () => link.detached,
      () => {
        backlog.ended = true;
        simulation.reach("an unsubscribe");
      },
    );
  }

  async function clientFor({ clientId }: Subscription): Promise<Client> {
    const client = simulation.readyClients.find(({ id }) => id === clientId) ?? new Client(simulation, clientId);
    await simulation.broker.until(() => client.isReady);
    return client;
  }

  const isOn = topics.length > 0 && kinds.length > 0;
  return {
    reaches: [
      ...Object.keys(KINDS).map((kind) => `a message for a ${kind} subscription`),
      "a message for a pattern",
      "a message for a no-local subscriber",
      "a durable subscription's message after a crash",
      "a subscription replaced",
      "an unsubscribe",
    ],
    actions: [
      [isOn ? 14 : 0, () => simulation.withAny(simulation.readyClients, subscribe)],
      [isOn ? 1 : 0, () => simulation.withAny(simulation.readyConsumers, unsubscribe)],
    ],
    onDelivery({ consumer: { backlog, request }, message, at }) {
      if (!kindOf.has(backlog)) return;
      simulation.reach(`a message for a ${kindOf.get(backlog)} subscription`);
      simulation.reach("a message for a pattern", !backlog.destination);
      simulation.reach("a message for a no-local subscriber", request.noLocal);
      simulation.reach("a durable subscription's message after a crash", at.crashes > message.sent.crashes);
    },
    // A crash may have undone a replacement or a removal, and the old backlog would be counted but never drained.
    async calmDown() {
      for (const subscription of unattended().filter(({ backlog }) => !backlog.certainFrom))
        attach(subscription, await clientFor(subscription), 0);
      await simulation.broker.run();
    },
    async drain() {
      for (const subscription of unattended()) attach(subscription, await clientFor(subscription), "diligently");
    },
    async cleanUp() {
      for (const subscription of live().filter(({ request }) => request.durable)) {
        const client = await clientFor(subscription);
        for (const consumer of attached(subscription.backlog)) consumer.client.detach(consumer);
        await simulation.broker.run();
        const link = lookUpSubscription(client.session, nameOf(subscription.kind), subscription.request.global);
        await simulation.broker.until(() => link.attached);
        link.detach();
        await simulation.broker.until(() => link.detached);
        simulation.check(!link.condition, `${subscription.backlog.name} could not be removed: ${link.condition}`);
      }
    },
  };
};

function isSame(one: ConsumerRequest, other: ConsumerRequest): boolean {
  return one.address === other.address && one.selector === other.selector && one.noLocal === other.noLocal;
}
