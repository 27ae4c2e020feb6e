// Some messages are delayed, when sent or after a failure, and none arrives early.

import { scalar } from "../../../../src/amqp/values.ts";
import { mayHaveLapsed } from "../deductions.ts";
import type { Part } from "../part.ts";
import type { Simulation } from "../simulation.ts";

export default (simulation: Simulation): Part => {
  const { random } = simulation;
  return {
    optional: true,
    reaches: ["a delayed message", "a delayed message after a restart", "a delayed redelivery"],
    configure({ entry }) {
      if (random.chance(0.08)) entry.overrideDelay = 100;
      if (random.chance(0.4))
        Object.assign(entry, { redeliveryDelay: random.pick([20, 200]), maxRedeliveryDelay: 900 });
    },
    shapeMessage(message) {
      const { parts, sent, destination } = message;
      const askedMs = random.chance(0.2) ? random.pick([3, 60, 500, 2000]) : 0;
      if (askedMs > 0 && random.chance(0.5))
        parts.annotations["x-opt-delivery-delay"] = scalar("long", BigInt(askedMs));
      else if (askedMs > 0) parts.annotations["x-opt-delivery-time"] = scalar("long", BigInt(sent.ms + askedMs));
      const delayMs = Number(destination.entry.overrideDelay ?? askedMs);
      if (delayMs > 0) message.dueMs = sent.ms + delayMs;
    },
    onSight({ message: { serial, dueMs, sent }, at }) {
      if (dueMs === undefined) return;
      simulation.check(at.ms >= dueMs, `#${serial} came ${dueMs - at.ms} ms early`);
      simulation.reach(at.restarts > sent.restarts ? "a delayed message after a restart" : "a delayed message");
    },
    onDelivery({ message, previous, at, consumer }) {
      const delayMs = Number(consumer.backlog.entry.redeliveryDelay ?? 0);
      const end = previous?.end;
      if (delayMs === 0 || end?.how !== "failed" || end.at.crashes < at.crashes) return;
      // An operator's retry of a parked message need not wait.
      if (message.unit !== undefined || mayHaveLapsed(simulation, previous!)) return;
      simulation.check(
        at.ms >= end.at.ms + delayMs,
        `#${message.serial} came back ${at.ms - end.at.ms} ms after failing`,
      );
      simulation.reach("a delayed redelivery");
    },
  };
};
