// Keeps the durable subscriptions of this node's shards as the cluster's book has them, after any absence too.
// Invariant: one that has messages is ended only if the book names its very serial as ended.

import type { SubscriptionDefinition } from "../../router/definitions.ts";
import type { Destination } from "../../router/destination.ts";
import { subscriptionDeleted } from "../../router/subscription-rules.ts";
import type { Subscription } from "../../router/subscriptions.ts";
import type { LocalShard } from "../node/view.ts";
import { update } from "./calls.ts";
import { RETRY_MS } from "./connection.ts";
import type { FrontOptions } from "./context.ts";
import type { Named } from "./placements.ts";
import type { SubscriptionBook, SubscriptionFact } from "./subscription-book.ts";

export class SubscriptionKeeper {
  readonly #options: FrontOptions;
  readonly #book: SubscriptionBook;
  /** The serials of those that have ended here, until the book says so too. */
  readonly #ending = new Set<string>();
  /** Set while it ends one itself, which the book needs no word of. */
  #isTidying = false;

  constructor(options: FrontOptions, book: SubscriptionBook) {
    this.#options = options;
    this.#book = book;
  }

  onShardOpened(shard: LocalShard): void {
    const { subscriptions } = shard.router;
    subscriptions.onDurableEnded = (definition) => this.#isTidying || this.#report(definition);
    for (const { key, value } of [...this.#book.space.entries()]) this.#keep(shard, key, value);
    for (const { definition, queue } of subscriptions.byId.values()) if (queue.table.durable) this.#adopt(definition);
  }

  review(key: string): void {
    const fact = this.#book.space.peek(key)?.value;
    if (fact !== undefined) for (const shard of this.#options.view.local.values()) this.#keep(shard, key, fact);
  }

  reviewFeedsOf({ kind, ownFeeds }: Destination): void {
    if (kind === "topic") for (const feed of ownFeeds) this.review((feed as Subscription).definition.key);
  }

  /** For a member that is joining. */
  reviewTopic({ kind, name }: Named): void {
    if (kind !== "topic") return;
    for (const { key, value } of [...this.#book.space.entries()]) if (value.live?.topic === name) this.review(key);
  }

  #keep({ name, router }: LocalShard, key: string, fact: SubscriptionFact): void {
    const { subscriptions } = router;
    const { live, ended, toClear } = fact;
    const here = subscriptions.withKey(key);
    const shards = this.#book.shardsOf(fact);
    const isSpare =
      shards.length > 0 && !shards.includes(name) && here?.queue.isEmpty && here.queue.consumerCount === 0;
    if (
      here !== undefined &&
      (ended.includes(here.definition.serial) || (isSpare && here.definition.serial === live?.serial))
    ) {
      this.#isTidying = true;
      subscriptions.end(here, subscriptionDeleted());
      this.#isTidying = false;
    }
    if (shards.includes(name) && !this.#ending.has(live!.serial)) subscriptions.install(live!);
    if (!toClear.includes(name)) return;
    const cleared = (now: SubscriptionFact | undefined): SubscriptionFact | undefined => {
      if (!now?.toClear.includes(name) || now.ended.at(-1) !== ended.at(-1)) return now;
      const left = now.toClear.filter((shard) => shard !== name);
      return left.length > 0 ? { ...now, toClear: left } : now.live && { ...now, ended: [], toClear: [] };
    };
    router.flush(() => update(this.#book.space, key, this.#book.space.peek(key), cleared));
  }

  /** For a journal that was restored from a broker outside the cluster. */
  #adopt(definition: SubscriptionDefinition): void {
    const { space } = this.#book;
    const adopted = (fact: SubscriptionFact = { ended: [], toClear: [] }): SubscriptionFact =>
      fact.live !== undefined || fact.ended.includes(definition.serial) ? fact : { ...fact, live: definition };
    update(space, definition.key, space.peek(definition.key), adopted);
  }

  #report(definition: SubscriptionDefinition): void {
    this.#ending.add(definition.serial);
    this.#book.end(definition, (error) => {
      if (error === undefined) this.#ending.delete(definition.serial);
      else this.#options.clock.after(RETRY_MS, () => this.#report(definition));
    });
  }
}
