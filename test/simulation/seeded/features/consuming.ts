// Consumers attach to queues, grant credit, drain, give every outcome and detach.

import { OUTCOMES } from "../client.ts";
import { mayHaveLapsed } from "../deductions.ts";
import type { Part } from "../part.ts";
import { type Backlog, type Consumer, type ConsumerRequest, type Delivery, isDetached, unsettled } from "../records.ts";
import type { Simulation } from "../simulation.ts";

const OUTCOME_NAMES = Object.keys(OUTCOMES) as (keyof typeof OUTCOMES)[];

export default (simulation: Simulation): Part => {
  const { random } = simulation;
  const acceptedShare = random.pick([0.3, 0.6, 0.9]);
  const refusals = new Set<Delivery>();
  const queues = () => simulation.backlogs.filter(({ isQueue, ended }) => isQueue && !ended);
  const holders = () => simulation.readyConsumers.filter((consumer) => unsettled(consumer).length > 0);

  function attach(backlog: Backlog): void {
    const { address, owner } = backlog.destination!;
    const client = owner ?? random.pick(simulation.readyClients);
    if (!client?.isReady || backlog.consumers.filter((consumer) => !isDetached(consumer)).length >= 3) return;
    const request: ConsumerRequest = { address };
    simulation.each((part) => part.shapeConsumer?.(request, backlog));
    client.consume(backlog, request, random.pick([0, 1, 5, 30]));
  }

  function grant(consumer: Consumer): void {
    const drain = random.chance(0.1);
    const credit = Math.max(consumer.link.granted, random.pick([1, 3, 10, 30]));
    consumer.hasDrained ||= drain;
    simulation.note(`${consumer.name} grants ${credit}${drain ? " and drains" : ""}`);
    consumer.link.grant(credit, { drain });
  }

  function settleSome(consumer: Consumer): void {
    const { client, backlog } = consumer;
    for (let left = random.between(1, 4); left > 0 && client.isReady && unsettled(consumer).length > 0; left--) {
      const held = unsettled(consumer);
      const outcome = random.chance(acceptedShare) ? "accepted" : random.pick(OUTCOME_NAMES);
      // No other link would ever come for it.
      if (outcome === "undeliverable here" && !backlog.lasting) continue;
      simulation.reach(`the outcome ${outcome}`);
      const delivery = random.chance(0.8) ? held[0] : random.pick(held);
      if (outcome === "undeliverable here") refusals.add(delivery);
      client.settle(delivery, outcome, random.chance(0.5));
    }
  }

  return {
    reaches: OUTCOME_NAMES.map((outcome) => `the outcome ${outcome}`),
    actions: [
      [12, () => simulation.withAny(queues(), attach)],
      [25, () => simulation.withAny(simulation.readyConsumers, grant)],
      [50, () => simulation.withAny(holders(), settleSome)],
      [4, () => simulation.withAny(simulation.readyConsumers, (consumer) => consumer.client.detach(consumer))],
    ],
    onDelivery({ consumer, message }) {
      const refusal = consumer.deliveries.find((earlier) => earlier.message === message && refusals.has(earlier));
      const isBinding = refusal && !mayHaveLapsed(simulation, refusal);
      simulation.check(!isBinding, `#${message.serial} came back to ${consumer.name}, where it is undeliverable`);
    },
    drain() {
      for (const backlog of queues().filter(({ consumers }) => consumers.every(({ left }) => left))) {
        const { address, owner = simulation.operator } = backlog.destination!;
        owner.consume(backlog, { address }, "diligently");
      }
    },
  };
};
