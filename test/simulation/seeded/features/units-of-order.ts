// Messages form units. A unit is never with two consumers, and none of its messages is overtaken.

import { isHeld, mayHaveLapsed } from "../deductions.ts";
import type { Part } from "../part.ts";
import { type Backlog, type Delivery, LAG_MS, type Message, precedes } from "../records.ts";
import type { Simulation } from "../simulation.ts";

/** A pre-settled message frees its unit as it leaves, and the next may reach another connection first. */
function mayFollow(seenFirst: Delivery, seenNext: Delivery): boolean {
  const isElsewhere = seenFirst.consumer !== seenNext.consumer;
  return seenNext.received.settled && isElsewhere && seenNext.at.ms - seenFirst.at.ms < LAG_MS;
}

export default (simulation: Simulation): Part => {
  const { random } = simulation;
  const share = random.pick([0.2, 0.6, 1]);
  const members = new Map<string, Message[]>();

  /** The messages of its unit that reached the backlog's consumers while this one was waiting, or away for good. */
  function overtakers(delivery: Delivery): Delivery[] {
    const { message, previous, consumer, at } = delivery;
    if (previous && (previous.end === undefined || previous.end.transaction || mayHaveLapsed(simulation, previous)))
      return [];
    const waitingFromMs = previous ? previous.end!.at.ms + LAG_MS : 0;
    const later = members.get(message.unit!)!.filter((other) => precedes(message, other));
    // A crash can undo the removal or the death that let the unit move on.
    return later
      .flatMap((other) => consumer.backlog.deliveries.get(other) ?? [])
      .filter(
        (early) => early.at.ms >= waitingFromMs && early.at.crashes === at.crashes && !mayFollow(early, delivery),
      );
  }

  function checkHolders(delivery: Delivery): void {
    const { message, consumer } = delivery;
    const { backlog } = consumer;
    for (const other of members.get(message.unit!)!) {
      const held = backlog.lastDelivery(other);
      if (other === message || held === undefined || !isHeld(simulation, held) || mayFollow(held, delivery)) continue;
      const what = `${consumer.name} got #${message.serial} while ${held.consumer.name} held #${other.serial} of its unit`;
      const { unitPrefetch = message.parts.fields.groupId === undefined ? 1 : Number.POSITIVE_INFINITY } =
        backlog.entry;
      const mayHoldMore = held.end?.transaction || consumer.hasDrained || Number(unitPrefetch) > 1;
      simulation.check(held.consumer === consumer && mayHoldMore, what);
      simulation.reach("several of a unit with one consumer");
    }
  }

  function release(backlog: Backlog, how: "retryParked" | "skipParked"): void {
    const destination = backlog.destination ?? { kind: "topic", name: backlog.consumers[0].request.address.slice(7) };
    const count = simulation.control(destination)?.[how]() ?? 0;
    if (count > 0) simulation.note(`the operator calls ${how} on ${destination.name}`, count);
    simulation.reach(how, count > 0);
  }

  const live = () => simulation.backlogs.filter(({ ended }) => !ended);
  return {
    optional: true,
    reaches: ["a unit that changed hands", "several of a unit with one consumer", "retryParked", "skipParked"],
    configure({ entry }) {
      entry.unitPrefetch = random.pick([undefined, 1, 3]);
      entry.whenUnitFails = random.pick(["park", "skip"]);
      if (random.chance(0.1)) entry.unitOfOrder = "default";
    },
    actions: [[1, () => simulation.withAny(live(), (one) => release(one, random.pick(["retryParked", "skipParked"])))]],
    shapeMessage(message) {
      const asked = random.chance(share) ? random.pick(["u1", "u2", "u3", "u4"]) : undefined;
      if (asked && random.chance(0.5)) message.parts.fields.groupId = asked;
      else if (asked) message.parts.properties.JMS_BEA_UnitOfOrder = asked;
      message.unit = asked ?? message.destination.entry.unitOfOrder;
      if (message.unit !== undefined) members.set(message.unit, [...(members.get(message.unit) ?? []), message]);
    },
    onDelivery(delivery) {
      const { message, consumer, previous } = delivery;
      if (message.unit === undefined) return;
      checkHolders(delivery);
      for (const early of overtakers(delivery))
        simulation.check(false, `#${early.message.serial} overtook #${message.serial} in unit ${message.unit}`);
      simulation.reach("a unit that changed hands", previous && previous.consumer !== consumer);
    },
    // Few steps meet a parked message, but by now they have gathered.
    calmDown() {
      for (const backlog of live()) if (random.chance(0.5)) release(backlog, "skipParked");
    },
    drain() {
      for (const backlog of live()) release(backlog, "retryParked");
    },
  };
};
