// Gives every shard on this node the settings that operators have given destinations, which the registry holds.

import { isDeepStrictEqual } from "node:util";
import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { isPattern } from "../../base/name-pattern.ts";
import type { Amendment } from "../../router/amendments.ts";
import { addressOf } from "../../router/policy.ts";
import type { Router } from "../../router/router.ts";
import type { MirroredSpace, Registry } from "../database/registry.ts";
import type { ClusterView, LocalShard } from "../node/view.ts";

/** It must be there before any shard opens, and before the front, which reads a shard's settings as it opens. */
export class SharedAmendments {
  /** By address. */
  readonly space: MirroredSpace<Amendment>;
  readonly #view: ClusterView;
  readonly #marks: MirroredSpace<true>;
  /** For each router, those that it has brought along and that are not yet in the registry. */
  readonly #bringing = new WeakMap<Router, Set<string>>();
  readonly #stops: Task[];

  constructor(view: ClusterView, registry: Registry) {
    this.#view = view;
    this.space = registry.space("destinations");
    this.#marks = registry.space("cluster");
    this.#stops = [
      view.watch({ onShardOpened: (shard) => this.#onShardOpened(shard) }),
      this.space.watch((address) => this.apply(address)),
    ];
  }

  /** Also undoes what a router was given that did not reach the registry. */
  apply(address: string): void {
    for (const { router } of this.#view.local.values()) this.#applyTo(router, address);
  }

  stop(): void {
    for (const stop of this.#stops) stop();
  }

  #onShardOpened({ name, router }: LocalShard): void {
    const own = new Map(router.catalogue.amendments.all.map((one) => [addressOf(one.kind, one.name), one]));
    const mark = `amendments of ${name}`;
    if (this.#marks.peek(mark) === undefined) this.#bring(router, own, mark);
    for (const [address, { kind, name }] of own) {
      this.#applyTo(router, address);
      // What is left of one that was deleted while the shard was down.
      const left = router.catalogue.find({ kind, name });
      const isBare = left?.queues.every(({ isEmpty }) => kind === "queue" && isEmpty);
      if (isBare && !router.catalogue.isKept(left!)) router.catalogue.delete(left!);
    }
    for (const { key } of this.space.entries()) this.#applyTo(router, key);
  }

  /** A shard that is new to the cluster may be a lone broker's store, with what its operators had set. */
  #bring(router: Router, own: ReadonlyMap<string, Amendment>, mark: string): void {
    const left = new Set(own.keys());
    const finish = (): void => {
      if (left.size === 0) this.#marks.claim(mark, true, (result) => result instanceof WaybillError && again(finish));
    };
    const again = (task: Task) => router.clock.after(1000, task);
    const claim = (address: string): void =>
      this.space.claim(address, own.get(address)!, (result) => {
        if (result instanceof WaybillError) return void again(() => claim(address));
        left.delete(address);
        finish();
      });
    this.#bringing.set(router, left);
    finish();
    for (const address of own.keys()) claim(address);
  }

  #applyTo(router: Router, address: string): void {
    const { catalogue } = router;
    const wanted = this.space.peek(address)?.value;
    const present = catalogue.amendments.find(address);
    if (isDeepStrictEqual(wanted, present) || (wanted === undefined && this.#bringing.get(router)?.has(address)))
      return;
    const { kind, name } = (wanted ?? present)!;
    if (wanted === undefined) catalogue.amendments.erase(address);
    else catalogue.amendments.save(wanted);
    if (wanted !== undefined && !isPattern(name)) catalogue.ensure(kind, name);
    const destination = catalogue.find({ kind, name }) ?? catalogue.findPattern(name);
    if (destination !== undefined) catalogue.review(destination);
  }
}
