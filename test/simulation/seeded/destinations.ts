// The destinations of one run. There are few, so that clients meet on them.

import type { Random } from "../random.ts";
import { Backlog, type Destination, type Moment } from "./records.ts";

const CANDIDATES = [
  { name: "orders", kind: "queue", origin: "declared", chance: 1 },
  { name: "jobs.night", kind: "queue", origin: "pattern", chance: 0.4 },
  { name: "scratch", kind: "queue", origin: "first use", chance: 0.3 },
  { name: "news.eu", kind: "topic", origin: "declared", chance: 0.7 },
  { name: "news.us.east", kind: "topic", origin: "first use", chance: 0.3 },
  { name: "orders", kind: "topic", origin: "declared", chance: 0.15 },
] as const;

export function chooseDestinations(random: Random): Destination[] {
  const chosen = CANDIDATES.filter(({ chance }) => random.chance(chance));
  return chosen.map(({ name, kind, origin }) => ({ name, kind, origin, address: `/${kind}/${name}`, entry: {} }));
}

/** The `destinations` setting. */
export function entriesOf(destinations: Destination[]) {
  return destinations
    .filter(({ origin }) => origin !== "first use")
    .map(({ name, kind, origin, entry }) => ({
      ...entry,
      kind,
      name: origin === "pattern" ? name.replace(/\w+$/, "*") : name,
    }));
}

export function queueOf(destination: Destination, made: Moment): Backlog {
  const backlog = new Backlog(destination.address, destination, made, (message) => message.destination === destination);
  backlog.certainFrom = made;
  return backlog;
}
