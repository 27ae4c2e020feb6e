// A shard that has just opened has none of the subscriptions that end with their consumers. Its publishers are held
// until each node has attached those consumers again, or what they send first would be missed.
// Nor has it any temporary destination, so senders to one wait until its maker has made it again.

import type { Task } from "../../base/clock.ts";
import { TEMPORARY_PREFIX } from "../../base/name-pattern.ts";
import type { Router } from "../../router/router.ts";
import type { LocalShard } from "../node/view.ts";
import { allOf } from "./calls.ts";
import { type FrontOptions, runningNodes } from "./context.ts";
import type { Placements } from "./placements.ts";
import type { Places } from "./places.ts";

const ASK_AGAIN_MS = 10;
/** A node that does not answer is about to lose its clients. */
const PATIENCE_MS = 3000;

export class RollCall {
  readonly #options: FrontOptions;
  readonly #placements: Placements;

  constructor(options: FrontOptions, placements: Placements, places: Places) {
    this.#options = options;
    this.#placements = placements;
    options.peers.answer<string>("passing-subscribers", (shard, reply) => reply(places.passingSubscribersOf(shard)));
  }

  onShardOpened({ name, router }: LocalShard): void {
    const { view, clock, peers } = this.#options;
    const waiting: Task[] = [];
    const end = (): void => {
      timer.cancel();
      router.waitingPublishers = undefined;
      for (const task of view.local.get(name)?.router === router ? waiting.splice(0) : []) task();
    };
    const call = (node: string, done: Task): void => {
      if (router.waitingPublishers === undefined || !runningNodes(view).includes(node)) done();
      else {
        peers.ask<number>(node, "passing-subscribers", name, (count) => {
          if (typeof count === "number" && attachedFrom(router, node) >= count) done();
          else clock.after(ASK_AGAIN_MS, () => call(node, done));
        });
      }
    };
    const timer = clock.after(PATIENCE_MS, end);
    router.waitingPublishers = waiting;
    allOf(runningNodes(view), call, end);

    const deadline = clock.elapsed() + PATIENCE_MS;
    router.awaitRemaking = (address, retry) => {
      const isTemporary = address.name.startsWith(TEMPORARY_PREFIX) && this.#placements.kindOf(address) !== undefined;
      if (!isTemporary || clock.elapsed() >= deadline) return false;
      router.clock.after(ASK_AGAIN_MS, retry);
      return true;
    };
  }
}

function attachedFrom({ subscriptions }: Router, node: string): number {
  let count = 0;
  for (const { queue } of subscriptions.byId.values()) {
    if (queue.table.durable) continue;
    for (const { client } of queue.roster.consumers) if (client.details.node === node) count++;
  }
  return count;
}
