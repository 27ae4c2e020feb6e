// Some messages have a short life, and none arrives after it.

import { scalar } from "../../../../src/amqp/values.ts";
import type { Part } from "../part.ts";
import { LAG_MS } from "../records.ts";
import type { Simulation } from "../simulation.ts";

const HOUR_MS = 3_600_000;

export default (simulation: Simulation): Part => {
  const { random } = simulation;
  return {
    optional: true,
    reaches: ["a delivery with a ttl"],
    configure({ entry }) {
      entry.keepExpired = random.chance(0.5);
      if (random.chance(0.1)) entry.overrideTimeToLive = random.pick([0, 3000]);
    },
    shapeMessage(message) {
      const { parts, sent, destination } = message;
      const askedMs = random.chance(0.25) ? random.pick([5, 100, 800, 2500, HOUR_MS]) : 0;
      if (askedMs > 0 && random.chance(0.5)) parts.ttl = askedMs;
      else if (askedMs > 0) parts.fields.absoluteExpiryTime = scalar("timestamp", BigInt(sent.ms + askedMs));
      const lifeMs = Number(destination.entry.overrideTimeToLive ?? askedMs);
      if (lifeMs > 0) message.expiresMs = sent.ms + lifeMs;
    },
    onSight({ message: { serial, expiresMs }, at, received: { ttl } }) {
      if (expiresMs === undefined) return;
      simulation.check(at.ms < expiresMs + LAG_MS, `#${serial} came ${at.ms - expiresMs} ms after it expired`);
      if (ttl === undefined) return;
      simulation.reach("a delivery with a ttl");
      simulation.check(Math.abs(at.ms + ttl - expiresMs) <= LAG_MS, `#${serial} came with the wrong ttl, ${ttl}`);
    },
    excuse({ expiresMs = Number.POSITIVE_INFINITY }, { entry }) {
      if (expiresMs > simulation.now().ms) return undefined;
      if (!entry.keepExpired) return "expired";
      return entry.keepDead === false ? "expired and not kept" : undefined;
    },
  };
};
