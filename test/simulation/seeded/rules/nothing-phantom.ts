// Nothing comes that was not sent there, was refused, rolled back or acknowledged. A repeat is marked as one.

import { isFinal, isHeld, lossesSince, mayHaveLapsed } from "../deductions.ts";
import type { Part } from "../part.ts";
import { bodyOf, confirmation, type Delivery, isVoid } from "../records.ts";
import type { Simulation } from "../simulation.ts";

export default (simulation: Simulation): Part => {
  function checkRepeat({ message, received, consumer, at }: Delivery, previous: Delivery): void {
    const what = `#${message.serial} came again from ${consumer.backlog.name}`;
    simulation.check(!isHeld(simulation, previous), `${what} while ${previous.consumer.name} held it`);
    simulation.check(!isFinal(simulation, previous), `${what} after it was ${previous.end?.how}`);

    const [count, before] = [received.deliveryCount, previous.received.deliveryCount];
    const wasGivenBack = previous.end?.how === "released" || previous.end?.how === "left";
    simulation.check(count > 0 || (wasGivenBack && before === 0), `${what} unmarked`);
    simulation.reach("a repeat after a crash", at.crashes > previous.at.crashes);
    const wasUndisturbed = at.restarts === previous.at.restarts && lossesSince(consumer.backlog, previous.at) === 0;
    if (wasGivenBack && wasUndisturbed && !mayHaveLapsed(simulation, previous))
      simulation.check(count === before, `${what} with its count changed from ${before} to ${count}`);
  }

  return {
    reaches: ["a repeat after a crash"],

    onSight({ message, received, consumer: { backlog, request } }) {
      const what = `#${message.serial} came from ${backlog.name}`;
      simulation.check(bodyOf(message).equals(received.body), `${what} damaged`);
      simulation.check(!isVoid(message), `${what} though it was refused or not committed`);
      simulation.check(backlog.admits(message), `${what}, where it does not belong`);
      simulation.check(request.selects?.(message) ?? true, `${what} against the selector ${request.selector}`);
      const confirmed = confirmation(message);
      simulation.check(!confirmed || confirmed.tick > backlog.requested.tick, `${what}, which was made after it`);
    },

    onDelivery(delivery) {
      if (delivery.previous) checkRepeat(delivery, delivery.previous);
    },

    // An answer may come later than the delivery that it contradicts.
    audit() {
      for (const { name, deliveries } of simulation.backlogs) {
        for (const [message, all] of deliveries) {
          const what = `#${message.serial} came from ${name}`;
          simulation.check(!isVoid(message), `${what} though it was refused or not committed`);
          const committed = all.slice(0, -1).some(({ end }) => end?.transaction?.state === "committed");
          simulation.check(!committed, `${what} after its acknowledgement was committed`);
        }
      }
    },
  };
};
