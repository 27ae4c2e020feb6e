// What an operator can see of a destination, and do to it.

import type { Clock, Task } from "../base/clock.ts";
import { inSlices } from "../base/slice.ts";
import { Row } from "../store/row.ts";
import type { RouterContext } from "./context.ts";
import type { Destination } from "./destination.ts";
import type { Orphan } from "./groups/orphans.ts";
import type { Pause } from "./policy.ts";
import type { Queue } from "./queue.ts";

/** For a topic, summed over the subscriptions that name it. */
export interface DestinationCounts {
  /** Waiting, unsettled and uncommitted. */
  readonly messages: number;
  readonly bytes: number;
  readonly consumers: number;
  readonly producers: number;
  readonly parked: number;
}

export interface DestinationControl {
  counts(): DestinationCounts;
  /** The incomplete messages and groups, longest waiting first. */
  orphans(limit?: number): Orphan[];
  /** Lasts until the next restart. */
  pause(what: Pause): void;
  resume(what: Pause): void;
  /** Removes every message that no consumer or transaction holds. Resolves to how many, once that is durable. */
  purge(): Promise<number>;
  /** Gives the parked message of one unit, or of all, its attempts again. Returns how many there were. */
  retryParked(unit?: string): number;
  /** Moves them to the dead message queue instead. */
  skipParked(unit?: string): number;
}

/** Resolves to how many messages were removed. */
export async function purge(clock: Clock, queues: readonly Queue[]): Promise<number> {
  let count = 0;
  await inSlices(clock, queues, async ({ removals, returns }) => {
    count += await new Promise<number>((done) => returns.whenAllAreBack(() => removals.purge("purged", done)));
  });
  return count;
}

/** Tells the senders who have asked that an operator deletes this queue, which `drop` then does. */
export function deleteWithReports(queue: Queue, drop: Task): Promise<void> | undefined {
  const { removals, table } = queue;
  if (!queue.mayReport) return void drop();
  return new Promise((done) =>
    removals.purge("destination-deleted", () => {
      // What consumers hold, or has come meanwhile, goes in the same atomic change as the queue.
      const row = new Row();
      for (let next = 0; !table.dropped && table.seek(next, row); next = row.sequence + 1)
        removals.reportDeletion(row, "destination-deleted");
      drop();
      done();
    }),
  );
}

export function controlOf(
  destination: Destination,
  { clock, logger }: RouterContext,
  flush: (done: Task) => void,
): DestinationControl {
  const sum = (measure: (queue: Queue) => number) =>
    destination.queues.reduce((total, queue) => total + measure(queue), 0);
  const setPaused = (what: Pause, paused: boolean): void => {
    destination.setPaused(what, paused);
    logger.info(
      { event: paused ? "destination.paused" : "destination.resumed", destination: destination.address, what },
      `A destination was ${paused ? "paused" : "resumed"}.`,
    );
  };
  return {
    counts: () => ({
      messages: sum(({ messages }) => messages),
      bytes: sum(({ bytes }) => bytes),
      consumers: sum(({ consumerCount }) => consumerCount),
      producers: destination.producers.size,
      parked: sum(({ parkedCount }) => parkedCount),
    }),
    orphans(limit = 1000) {
      const found: Orphan[] = [];
      for (const { orphans } of destination.queues) {
        for (const orphan of orphans.list()) if (found.push(orphan) >= limit) return found;
      }
      return found;
    },
    pause: (what) => setPaused(what, true),
    resume: (what) => setPaused(what, false),
    async purge() {
      const count = await purge(clock, destination.queues);
      await new Promise<void>(flush);
      logger.info(
        { event: "destination.purged", destination: destination.address, count },
        "A destination was purged.",
      );
      return count;
    },
    retryParked: (unit) => sum(({ returns }) => returns.unpark(unit, "retry")),
    skipParked: (unit) => sum(({ returns }) => returns.unpark(unit, "skip")),
  };
}
