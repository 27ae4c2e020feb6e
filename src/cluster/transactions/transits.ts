// Reports and redirected messages whose destination may be on another shard. Each enters a transit queue of its own
// shard in its event's own change, and a courier takes it on. Every destination has its own, so none holds up another.

import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Destination } from "../../router/destination.ts";
import { TRANSIT_PREFIX } from "../../router/policy.ts";
import type { Router } from "../../router/router.ts";
import type { Address, DestinationKind } from "../../router/shard.ts";
import type { Front } from "../front/front.ts";
import type { ClusterView, LocalShard } from "../node/view.ts";
import { Courier } from "./courier.ts";

const RETRY_MS = 500;
const EITHER_KIND = "any";

export interface TransitsOptions {
  readonly view: ClusterView;
  readonly front: Front;
}

function transitNameOf({ kind, name }: Address): string {
  return `${TRANSIT_PREFIX}${kind ?? EITHER_KIND}.${name}`;
}

function targetOf(transit: Destination): Address {
  const [kind, ...name] = transit.name.slice(TRANSIT_PREFIX.length).split(".");
  return { kind: kind === EITHER_KIND ? undefined : (kind as DestinationKind), name: name.join(".") };
}

export class Transits {
  readonly stop: Task;
  readonly #options: TransitsOptions;
  /** Of the shards that are served here. Undefined stands for one that is about to start. */
  readonly #couriers = new Map<Router, Map<Destination, Courier | undefined>>();

  constructor(options: TransitsOptions) {
    this.#options = options;
    const dismiss = ({ router }: LocalShard): void => {
      const couriers = this.#couriers.get(router)?.values() ?? [];
      this.#couriers.delete(router);
      for (const courier of couriers) courier?.stop();
    };
    this.stop = options.view.watch({
      onShardOpened: ({ name, router }) => {
        this.#couriers.set(router, new Map());
        for (const queue of router.catalogue.destinations("queue"))
          if (queue.name.startsWith(TRANSIT_PREFIX)) this.#serve(name, router, queue, 0);
      },
      beforeMove(shard, done) {
        dismiss(shard);
        done();
      },
      onShardClosed: dismiss,
    });
  }

  /** In the turn in which the router is made, since it then makes the reports that were due at a crash. */
  add(shard: string, router: Router): void {
    const { front } = this.#options;
    const { catalogue } = router;
    router.transitFor = (address): Destination | WaybillError | undefined => {
      const name = transitNameOf(address);
      const known = catalogue.find({ kind: "queue", name });
      const isBusy = known !== undefined && !known.queues[0]!.isEmpty;
      if (!isBusy && front.shardFor(address, shard) === shard) return undefined;
      // The sender's rights go no further than here.
      const refusal = catalogue.refusalOf({ ...address, kind: front.placements.kindOf(address) ?? address.kind });
      const transit = refusal ?? known ?? catalogue.create("queue", name);
      if (!(transit instanceof WaybillError)) this.#serve(shard, router, transit, 0);
      return transit;
    };
  }

  #serve(shard: string, router: Router, transit: Destination, delayMs: number): void {
    const couriers = this.#couriers.get(router);
    if (couriers === undefined || couriers.has(transit)) return;
    const queue = transit.queues[0]!;
    const onEnded = (): void => {
      couriers.delete(transit);
      if (!this.#couriers.has(router) || queue.table.dropped) return;
      if (queue.isEmpty) router.catalogue.delete(transit);
      else this.#serve(shard, router, transit, RETRY_MS);
    };
    couriers.set(transit, undefined);
    router.clock.after(delayMs, () => {
      // What an earlier courier left in doubt must not be overtaken.
      const isInDoubt = [...router.transactions.prepared.values()].some(({ work }) => work.partIn(queue).settled > 0);
      if (isInDoubt || queue.isEmpty || !this.#couriers.has(router)) return onEnded();
      const courier = new Courier({ ...this.#options, shard, router, transit, target: targetOf(transit), onEnded });
      couriers.set(transit, courier);
      courier.start();
    });
  }
}
