// Once the faults have ended every send has its answer, and each destination passes a new message on.

import type { Part } from "../part.ts";
import { Backlog, type Destination } from "../records.ts";
import type { Simulation } from "../simulation.ts";

export default (simulation: Simulation): Part => {
  async function probe(destination: Destination): Promise<void> {
    const { operator, broker } = simulation;
    const { address } = destination;
    const subscription = new Backlog(`probe of ${address}`, destination, simulation.now(), () => true);
    const backlog = simulation.backlogs.find((queue) => queue.isQueue && queue.destination === destination);
    if (backlog === undefined) operator.consume(subscription, { address }, "diligently");
    const producer = operator.produce(destination);
    await broker.until(() => producer.link.credit > 0);
    const message = operator.send(producer, destination, true);
    await simulation.runUntilQuiet(1500);
    simulation.check(message.answer?.accepted, `${address} takes no more messages`);
    simulation.check((backlog ?? subscription).deliveries.has(message), `${address} delivers no more messages`);
  }

  return {
    afterStep() {
      simulation.check(!simulation.broker.failure, `the broker failed: ${simulation.broker.failure?.stack}`);
    },

    audit() {
      for (const { serial, answer, producer } of simulation.messages) {
        const isWaiting = !producer.client.hasLeft && !producer.link.detached;
        simulation.check(answer || !isWaiting, `#${serial} was never answered`);
      }
      for (const { hasLeft, isClosed, id, producers } of simulation.clients) {
        simulation.check(hasLeft === isClosed, `the connection of ${id} is ${isClosed ? "closed" : "still open"}`);
        const starved = producers.some(({ link }) => !link.detached && link.credit <= 0);
        simulation.check(hasLeft || !starved, `a producer of ${id} was left without credit`);
      }
    },

    async cleanUp() {
      for (const destination of simulation.destinations) {
        if (destination.origin !== "temporary") await probe(destination);
      }
      for (const { failure, logs } of simulation.brokers) {
        const error = failure?.stack ?? logs.find(({ level }) => level === "error")?.text;
        simulation.check(error === undefined, `the broker reported ${error}`);
      }
    },
  };
};
