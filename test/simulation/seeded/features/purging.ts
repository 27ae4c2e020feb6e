// An operator purges. What was waiting never comes, and nothing else is touched.

import type { Part } from "../part.ts";
import {
  type Backlog,
  confirmation,
  type Destination,
  isDetached,
  LAG_MS,
  type Message,
  type Moment,
} from "../records.ts";
import type { Simulation } from "../simulation.ts";

interface Purge {
  readonly destination: Destination;
  until?: Moment;
  /** What no consumer can have had a hand on. */
  readonly doomed: Map<Backlog, Message[]>;
}

export default (simulation: Simulation): Part => {
  const purges: Purge[] = [];

  function waitingIn(backlog: Backlog): Message[] {
    return simulation.messages.filter(
      (message) => confirmation(message) && backlog.admits(message) && !backlog.lastDelivery(message)?.end?.transaction,
    );
  }

  function start(destination: Destination): void {
    const isUnattended = (backlog: Backlog) =>
      backlog.destination === destination && backlog.consumers.every(isDetached);
    const unattended = simulation.backlogs.filter(isUnattended);
    const consumerCounts = unattended.map(({ consumers }) => consumers.length);
    const waiting = unattended.map(waitingIn);
    const purge: Purge = { destination, doomed: new Map() };
    const purging = simulation.control(destination)?.purge();
    if (purging === undefined) return;
    simulation.note(`the operator purges ${destination.address}`);
    purges.push(purge);
    purging.then((count) => {
      if (purge.until) return;
      simulation.note(`the purge of ${destination.address} removed ${count}`);
      purge.until = simulation.now();
      for (const [index, backlog] of unattended.entries())
        if (backlog.consumers.length === consumerCounts[index]) purge.doomed.set(backlog, waiting[index]);
    });
  }

  return {
    optional: true,
    actions: [[1, () => simulation.withAny(simulation.destinations, start)]],
    afterRestart() {
      for (const purge of purges) purge.until ??= simulation.now();
    },
    onSight({ message, consumer }) {
      const wasPurged = purges.some(({ doomed }) => doomed.get(consumer.backlog)?.includes(message));
      simulation.check(!wasPurged || consumer.request.browse, `#${message.serial} came after it was purged`);
    },
    audit() {
      for (const { destination, until } of purges)
        simulation.check(until, `a purge of ${destination.address} never ended`);
    },
    excuse(message, backlog) {
      const last = backlog.lastDelivery(message);
      const mayCover = ({ destination, until }: Purge) =>
        destination === backlog.destination &&
        message.sent.tick < (until?.tick ?? Number.POSITIVE_INFINITY) &&
        // One that was delivered afterwards was spared.
        !(last && until && last.at.ms > until.ms + LAG_MS);
      return purges.some(mayCover) ? "purged" : undefined;
    },
  };
};
