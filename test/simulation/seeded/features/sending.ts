// Producers send bursts of persistent and other messages, a few of them large, directly or through the relay.

import type { Client } from "../client.ts";
import type { Part } from "../part.ts";
import type { Producer } from "../records.ts";
import type { Simulation } from "../simulation.ts";

/** More than the broker stores in one piece. */
const LARGE_BYTES = 300_000;

export default (simulation: Simulation): Part => {
  const { random } = simulation;
  const persistentShare = random.pick([1, 0.8, 0.5]);
  const largeShare = random.pick([0, 0, 0.02]);
  const attached = ({ producers }: Client) => producers.filter(({ link }) => !link.detached);

  function attach(client: Client): void {
    const existing = simulation.destinations.filter(({ deleted }) => !deleted);
    if (attached(client).length < 3) client.produce(random.chance(0.25) ? undefined : random.pick(existing));
  }

  function burst(producer: Producer): void {
    const { client, link } = producer;
    for (let left = random.between(1, 4); left > 0 && link.credit > 0 && client.isReady; left--)
      client.send(producer, producer.destination ?? random.pick(simulation.destinations));
  }

  return {
    reaches: ["a large message", "a message that is not persistent", "a message through the relay"],
    configure({ entry }) {
      if (random.chance(0.1)) entry.overridePersistent = random.chance(0.5);
    },
    actions: [
      [20, () => simulation.withAny(simulation.readyClients, attach)],
      [45, () => simulation.withAny(simulation.readyClients.flatMap(attached), burst)],
    ],
    shapeMessage(message) {
      message.parts.durable = random.chance(persistentShare);
      message.persistent = message.destination.entry.overridePersistent ?? message.parts.durable;
      message.size = random.chance(largeShare) ? LARGE_BYTES : random.between(8, 1500);
    },
    onDelivery({ message }) {
      simulation.reach("a large message", message.size === LARGE_BYTES);
      simulation.reach("a message that is not persistent", !message.persistent);
      simulation.reach("a message through the relay", !message.producer.destination);
    },
  };
};
