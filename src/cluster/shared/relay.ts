// The cluster's copies of the shared files, as far as this node can know them. While it has no word from the database
// it asks the other nodes, and if they cannot vouch for its copies either, it says when those are too old to trust.

import type { Clock, Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { StoppableClock } from "../../base/stoppable-clock.ts";
import type { Reply } from "../../router/shard.ts";
import { unavailable } from "../database/kept-session.ts";
import type { Fact, MirroredSpace, Registry, Written } from "../database/registry.ts";
import type { Peers } from "../link/reach.ts";
import type { ClusterView } from "../node/view.ts";
import { SHARED_FILES } from "./names.ts";

const ASK_EVERY_MS = 500;
/** The registry reads the database each second. */
const OUT_OF_TOUCH_MS = 2500;
const AWAY_MS = 10_000;

export interface FileRelayOptions {
  readonly registry: Registry;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly limitMs: number;
  /** `doubt` has come to give an error. */
  onDoubt(): void;
}

/** The version that the asker has of each file. */
type Versions = Readonly<Record<string, number | undefined>>;

interface Word {
  readonly newer: readonly Fact<string>[];
  /** With those, the asker has every change that was made longer ago than this. */
  readonly ageMs: number;
}

export class FileRelay {
  readonly #options: FileRelayOptions;
  readonly #clock: StoppableClock;
  readonly #space: MirroredSpace<string>;
  readonly #relayed = new Map<string, { readonly fact: Fact<string>; readonly at: number }>();
  readonly #watchers = new Set<Task>();
  readonly #asking = new Set<string>();
  /** When each node was asked, the last time that it answered. */
  readonly #heardAt = new Map<string, number>();
  #vouchedAt = Number.NEGATIVE_INFINITY;
  #wasInDoubt = false;

  constructor(options: FileRelayOptions) {
    this.#options = options;
    this.#clock = new StoppableClock(options.clock);
    this.#space = options.registry.space("files");
    this.#space.watch(() => this.#tell());
  }

  start(view: ClusterView, peers: Peers): void {
    peers.answer<Versions>("shared-files", (versions, reply) => {
      const newer = SHARED_FILES.flatMap((name) => this.peek(name) ?? []).filter(
        ({ key, version }) => version > (versions[key] ?? 0),
      );
      reply({ newer, ageMs: this.#ageMs } satisfies Word);
    });
    const tick = (): void => {
      this.#clock.after(ASK_EVERY_MS, tick);
      if (this.#silenceMs >= OUT_OF_TOUCH_MS) this.#askAll(view, peers);
      this.#review();
    };
    tick();
  }

  stop(): void {
    this.#clock.stop();
  }

  /** Why no user can be trusted to have the rights that this node knows of. */
  doubt(): WaybillError | undefined {
    const { limitMs } = this.#options;
    if (this.#ageMs < limitMs + OUT_OF_TOUCH_MS) return undefined;
    return new WaybillError(
      "CLUSTER_UNAVAILABLE",
      `For ${limitMs / 1000} s this node has reached neither the database nor all the other nodes, so its users and ` +
        "access rules may be out of date. Connect to another node, or raise cluster.isolationLimit.",
    );
  }

  peek(name: string): Fact<string> | undefined {
    const own = this.#space.peek(name);
    const relayed = this.#relayed.get(name);
    // Once the database has spoken again it is right, even if it has gone back in time.
    if (relayed === undefined || relayed.at < this.#options.registry.readAt) return own;
    return relayed.fact.version > (own?.version ?? 0) ? relayed.fact : own;
  }

  /** Replaces what `peek` gave. It does not wait for a database that is away, or relayed changes would wait too. */
  write(name: string, before: Fact<string> | undefined, text: string, reply: Reply<Written<string>>): void {
    if (this.#silenceMs >= AWAY_MS) reply(unavailable("The database is out of reach"));
    else if (before === undefined) this.#space.claim(name, text, reply);
    else this.#space.replace(name, before.version, text, reply);
  }

  watch(watcher: Task): Task {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  get #silenceMs(): number {
    return this.#clock.elapsed() - this.#options.registry.readAt;
  }

  get #ageMs(): number {
    return this.#clock.elapsed() - Math.max(this.#options.registry.readAt, this.#vouchedAt);
  }

  #askAll({ nodes, self }: ClusterView, peers: Peers): void {
    const others = [...nodes.keys()].filter((node) => node !== self);
    const askedAt = this.#clock.elapsed();
    // Every change is made through a node, so all of them together know of each, even with the database down.
    const heard = others.map((node) => this.#heardAt.get(node) ?? Number.NEGATIVE_INFINITY);
    this.#vouchedAt = Math.max(this.#vouchedAt, Math.min(askedAt, ...heard));
    const versions = Object.fromEntries(SHARED_FILES.map((name) => [name, this.peek(name)?.version]));
    for (const node of others.filter((other) => !this.#asking.has(other))) {
      this.#asking.add(node);
      peers.ask<Word>(node, "shared-files", versions, (word) => {
        this.#asking.delete(node);
        if (!(word instanceof WaybillError)) this.#onWord(node, word, askedAt);
      });
    }
  }

  #onWord(node: string, { newer, ageMs }: Word, askedAt: number): void {
    for (const fact of newer) {
      if (fact.version > (this.peek(fact.key)?.version ?? 0))
        this.#relayed.set(fact.key, { fact, at: this.#clock.elapsed() });
    }
    this.#heardAt.set(node, askedAt);
    this.#vouchedAt = Math.max(this.#vouchedAt, askedAt - ageMs);
    if (newer.length > 0) this.#tell();
  }

  #review(): void {
    const { logger, onDoubt } = this.#options;
    const doubt = this.doubt();
    if ((doubt !== undefined) === this.#wasInDoubt) return;
    this.#wasInDoubt = doubt !== undefined;
    if (doubt === undefined) {
      logger.info({ event: "node.security-current" }, "This node's users and access rules are up to date again.");
      return;
    }
    logger.error(
      { event: "node.security-stale", reason: doubt.message },
      "This node admits only the login in its connection.json.",
    );
    onDoubt();
  }

  #tell(): void {
    for (const watcher of this.#watchers) watcher();
  }
}
