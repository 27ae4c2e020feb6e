// The remote destinations of one router: those of the settings, and those that operators add, which its journal keeps.

import { isDeepStrictEqual } from "node:util";
import type { Task } from "../base/clock.ts";
import { JsonNote } from "../router/facts.ts";
import { consumedElsewhere, type Outbound, type Outboxes } from "../router/outbound.ts";
import type { Router } from "../router/router.ts";
import type { Address } from "../router/shard.ts";
import { finishAll } from "./finishing.ts";
import { Remote, type RemoteSettings, type Surroundings } from "./remote.ts";
import { parseRemoteUrl } from "./remote-url.ts";
import type { WaysBack } from "./returns/lane.ts";

const RECORD_PREFIX = "remote:";

export class Forwarding implements Outboxes {
  readonly remotes = new Map<string, Remote>();
  readonly returns: WaysBack;
  readonly world: Surroundings;
  readonly #router: Router;
  readonly #outbounds = new Map<string, Outbound>();

  /** Undefined for a router that forwards nothing. */
  static of({ catalogue }: Router): Forwarding | undefined {
    return catalogue.outboxes.find((owner) => owner instanceof Forwarding);
  }

  /** To be made in the same turn as the router, before any message can expire. */
  constructor(router: Router, returns: WaysBack, declared: readonly RemoteSettings[], world: Surroundings) {
    this.#router = router;
    this.world = world;
    this.returns = returns;
    router.catalogue.outboxes.push(this);
    for (const { name, note } of router.forwarding.takeAll()) {
      if (!name.startsWith(RECORD_PREFIX)) continue;
      const settings = JsonNote.of<RemoteSettings>(note).value;
      if (!declared.some((entry) => entry.name === settings.name)) this.#start(settings);
    }
    this.declare(declared);
  }

  get isInUse(): boolean {
    return this.remotes.size > 0;
  }

  outboundOf(name: string): Outbound | undefined {
    return this.#outbounds.get(name);
  }

  detourOf({ name, kind }: Address): string | undefined {
    return kind === "topic" && this.#outbounds.get(name)?.kind === "topic" ? name : undefined;
  }

  isManaged(name: string): boolean {
    return this.#router.forwarding.find(RECORD_PREFIX + name) !== undefined;
  }

  /** Puts the entries of the settings into effect. Each takes the place of an operator's by the same name. */
  declare(entries: readonly RemoteSettings[]): void {
    const names = new Set(entries.map(({ name }) => name));
    for (const name of this.remotes.keys()) if (!names.has(name) && !this.isManaged(name)) this.remove(name);
    for (const entry of entries) {
      this.#forget(entry.name);
      if (!isDeepStrictEqual(entry, this.remotes.get(entry.name)?.settings)) this.#start(entry);
    }
  }

  /** Adds or replaces one, now and after restarts. */
  manage(settings: RemoteSettings): void {
    const ledger = this.#router.forwarding;
    this.#start(settings);
    this.#forget(settings.name);
    ledger.save(ledger.add(RECORD_PREFIX + settings.name, new JsonNote(settings)));
  }

  /** Its outbox becomes an ordinary queue, with the messages that it has. */
  remove(name: string): void {
    const remote = this.remotes.get(name)!;
    remote.stop();
    remote.forwarder.abandon();
    this.remotes.delete(name);
    this.#outbounds.delete(name);
    this.#forget(name);
    this.#router.catalogue.review(this.#router.catalogue.ensure("queue", name));
  }

  /** For a clean stop: waits briefly for the answers to what is on its way. */
  finish(done: Task): void {
    finishAll(this.remotes, done);
  }

  stop(): void {
    for (const remote of this.remotes.values()) remote.stop();
  }

  #start(settings: RemoteSettings): void {
    const { catalogue } = this.#router;
    const { name, whenExpired, errorQueue, timeToLive } = settings;
    this.remotes.get(name)?.stop();
    this.#outbounds.set(name, { kind: parseRemoteUrl(settings.url).kind, whenExpired, errorQueue, timeToLive });
    const destination = catalogue.ensure("queue", name);
    const queue = destination.queues[0]!;
    catalogue.review(destination);
    for (const { sink } of [...queue.roster.consumers]) sink.onClosed(consumedElsewhere(name));
    this.remotes.set(name, new Remote(this.#router, this.returns, queue, settings, this.world));
  }

  #forget(name: string): void {
    const entry = this.#router.forwarding.find(RECORD_PREFIX + name);
    if (entry !== undefined) this.#router.forwarding.erase(entry);
  }
}
