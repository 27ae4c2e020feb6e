// An operator pauses and resumes production, insertion and consumption.

import type { Part } from "../part.ts";
import { type Destination, LAG_MS, type Moment } from "../records.ts";
import type { Simulation } from "../simulation.ts";

const ACTIVITIES = ["production", "insertion", "consumption"] as const;

interface Pause {
  readonly destination: Destination;
  readonly what: (typeof ACTIVITIES)[number];
  readonly from: Moment;
  until?: Moment;
}

export default (simulation: Simulation): Part => {
  const pauses: Pause[] = [];
  const current = () => pauses.filter(({ until }) => !until);
  const declared = simulation.destinations.filter(({ origin }) => origin === "declared");

  function pause(destination: Destination): void {
    if (current().length > 0) return;
    const what = simulation.random.pick(ACTIVITIES);
    simulation.note(`the operator pauses ${what} on ${destination.address}`);
    pauses.push({ destination, what, from: simulation.now() });
    simulation.control(destination)!.pause(what);
  }

  function resume(): void {
    for (const paused of current()) {
      simulation.note(`the operator resumes ${paused.what} on ${paused.destination.address}`);
      paused.until = simulation.now();
      simulation.control(paused.destination)!.resume(paused.what);
    }
  }

  return {
    optional: true,
    reaches: ["a send refused by a pause", "a delivery after a pause of consumption"],
    actions: [
      [2, () => simulation.withAny(declared, pause)],
      [6, resume],
    ],
    afterRestart: resume,
    calmDown: resume,
    explainsRefusal: (condition, destination) =>
      condition === "amqp:precondition-failed" &&
      pauses.some(
        ({ destination: paused, what, until }) =>
          paused === destination && what !== "consumption" && (!until || until.ms + LAG_MS > simulation.now().ms),
      ),
    mayHaveHidden: ({ destination }, { ms }) =>
      pauses.some(
        ({ destination: paused, what, from, until }) =>
          paused === destination && what === "insertion" && from.ms <= ms && (!until || until.ms + LAG_MS > ms),
      ),
    onAnswer({ destination, sent, answer, serial, mayBeDuplicate }) {
      // A duplicate is confirmed whatever else holds, since its original was taken.
      if (mayBeDuplicate) return;
      for (const { what, from } of current().filter((paused) => paused.destination === destination)) {
        if (what === "consumption" || sent.tick < from.tick) continue;
        simulation.check(!answer!.accepted, `#${serial} was accepted while ${what} was paused`);
        simulation.reach("a send refused by a pause");
      }
    },
    onDelivery({ consumer, message, at }) {
      for (const { destination, what, from, until } of pauses) {
        if (what !== "consumption" || destination !== consumer.backlog.destination) continue;
        simulation.check(until || at.ms < from.ms + LAG_MS, `#${message.serial} came while consumption was paused`);
        simulation.reach("a delivery after a pause of consumption", until);
      }
    },
  };
};
