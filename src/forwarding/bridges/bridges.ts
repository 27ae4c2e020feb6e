// The bridges of one router: those of the settings, and those that operators add, which its journal keeps.

import { isDeepStrictEqual } from "node:util";
import type { Task } from "../../base/clock.ts";
import type { Outbound, Outboxes } from "../../router/outbound.ts";
import type { Router } from "../../router/router.ts";
import { finishAll } from "../finishing.ts";
import { Bridge, type BridgeWorld } from "./bridge.ts";
import type { BridgeDefinition } from "./definition.ts";
import { Memory } from "./memory.ts";
import { RELAY_PREFIX, subscriptionOf } from "./source.ts";

const IN_TRANSIT: Outbound = {};

export class Bridges implements Outboxes {
  readonly byName = new Map<string, Bridge>();
  /** No client sends to a bridge's own queue. */
  readonly isInUse = false;
  readonly world: BridgeWorld;
  readonly #router: Router;
  readonly #stopWatching: Task | undefined;
  readonly #memories = new Map<string, Memory>();

  /** Undefined for the router that a node keeps for itself. */
  static of({ catalogue }: Router): Bridges | undefined {
    return catalogue.outboxes.find((owner) => owner instanceof Bridges);
  }

  /** To be made in the same turn as the router, after its remote destinations. */
  constructor(router: Router, declared: readonly BridgeDefinition[], world: BridgeWorld) {
    this.#router = router;
    this.world = world;
    router.catalogue.outboxes.push(this);
    this.#stopWatching = world.site?.watch((name) => {
      for (const bridge of this.byName.values()) bridge.review(name);
    });
    const own = this.#ownOf(declared);
    for (const name of Memory.namesIn(router.bridges)) {
      const { definition } = this.#memoryOf(name).stored;
      if (own.some((entry) => entry.name === name)) continue;
      if (definition === undefined) this.#warnOfLeftovers(name);
      else this.#start(definition);
    }
    this.declare(declared);
  }

  outboundOf(name: string): Outbound | undefined {
    return name.startsWith(RELAY_PREFIX) ? IN_TRANSIT : undefined;
  }

  detourOf(): undefined {
    return undefined;
  }

  /** Puts the entries of the settings into effect. Each takes the place of an operator's by the same name. */
  declare(all: readonly BridgeDefinition[]): void {
    const entries = this.#ownOf(all);
    for (const [name, bridge] of this.byName) {
      if (bridge.memory.stored.definition !== undefined || entries.some((entry) => entry.name === name)) continue;
      // A slip in the settings must lose nothing, so all that it has is kept for its return.
      this.#retire(name);
      this.#warnOfLeftovers(name);
    }
    for (const entry of entries) {
      if (this.#memoryOf(entry.name).stored.definition !== undefined) this.#store(entry.name, undefined);
      if (!isDeepStrictEqual(entry, this.byName.get(entry.name)?.definition)) this.#start(entry);
    }
  }

  /** Adds or replaces one, now and after restarts. */
  manage(definition: BridgeDefinition): void {
    this.#store(definition.name, definition);
    this.#start(definition);
  }

  /** Its own queue stays while that has messages. Calls back with whether another broker may keep its subscription. */
  remove(bridge: Bridge, done: (mayRemain: boolean) => void): void {
    const { name } = bridge.definition;
    bridge.finish(() =>
      bridge.unsubscribe((mayRemain) => {
        if (this.byName.get(name) === bridge) this.#erase(name);
        done(mayRemain);
      }),
    );
  }

  /** For a clean stop: waits briefly for the answers to what is on its way. */
  finish(done: Task): void {
    finishAll(this.byName, () => {
      this.stop();
      done();
    });
  }

  stop(): void {
    this.#stopWatching?.();
    for (const bridge of this.byName.values()) bridge.stop();
  }

  #ownOf(entries: readonly BridgeDefinition[]): readonly BridgeDefinition[] {
    const { site } = this.world;
    return site === undefined ? entries : entries.filter(({ shard }) => shard === site.shard);
  }

  #start(definition: BridgeDefinition): void {
    const { name } = definition;
    const { catalogue } = this.#router;
    this.#retire(name);
    const relay = catalogue.find({ kind: "queue", name: RELAY_PREFIX + name });
    if (relay !== undefined) catalogue.review(relay);
    this.byName.set(name, new Bridge(this.#router, definition, this.#memoryOf(name), this.world));
  }

  #retire(name: string, forGood = false): void {
    this.byName.get(name)?.stop(forGood);
    this.byName.delete(name);
  }

  #erase(name: string): void {
    this.#retire(name, true);
    const subscription = subscriptionOf(this.#router, name);
    if (subscription !== undefined) this.#router.subscriptions.end(subscription);
    this.#memoryOf(name).erase();
    this.#memories.delete(name);
  }

  #store(name: string, definition: BridgeDefinition | undefined): void {
    const memory = this.#memoryOf(name);
    memory.stored.definition = definition;
    memory.save();
  }

  #memoryOf(name: string): Memory {
    const { bridges, uniqueName } = this.#router;
    if (!this.#memories.has(name)) this.#memories.set(name, new Memory(bridges, name, uniqueName));
    return this.#memories.get(name)!;
  }

  #warnOfLeftovers(name: string): void {
    if (subscriptionOf(this.#router, name) === undefined) return;
    const text =
      "A bridge is no longer in the settings, but its subscription still collects. Declare it, or delete that.";
    this.#router.logger.warn({ event: "bridge.stranded", bridge: name }, text);
  }
}
