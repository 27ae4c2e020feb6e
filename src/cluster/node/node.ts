// One node of a cluster: acts on each census by taking and giving up shards, and shows the others what it sees.

import type { Clock, Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import type { ClusterDatabase } from "../database/cluster-database.ts";
import { Membership } from "./membership.ts";
import { Placer, type PlacerOptions } from "./placer.ts";
import { describeNode, describeShard, type Report } from "./records.ts";
import { ShardKeeper, type ShardKeeperOptions } from "./shard-keeper.ts";
import { Standing } from "./standing.ts";
import type { ClusterView, ClusterWatcher, LocalShard, NodeDetails, NodeInfo, Refusal, ShardInfo } from "./view.ts";

export interface NodeOptions extends Pick<ShardKeeperOptions, "openSite" | "openShard"> {
  readonly name: string;
  /** Names this run of the process. */
  readonly run: string;
  readonly database: ClusterDatabase;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly settings: ShardKeeperOptions["settings"] & PlacerOptions["settings"] & { readonly log: ShardInfo["log"] };
  readonly hasSharedFiles: boolean;
  details(): NodeDetails;
  /** Whether its users and access rules may be too far out of date to serve by. */
  doubtsRights(): boolean;
  onJoined(incarnation: number): void;
  /** It cannot be in the cluster any longer. Call `stop`. */
  onFailure(error: Error): void;
}

export class Node implements ClusterView {
  readonly self: string;
  readonly homeShard: string;
  readonly membership: Membership;
  readonly local = new Map<string, LocalShard>();
  nodes: ReadonlyMap<string, NodeInfo> = new Map();
  shards: ReadonlyMap<string, ShardInfo> = new Map();
  isServing = false;
  readonly #options: NodeOptions;
  readonly #standing: Standing;
  readonly #placer: Placer;
  readonly #keepers = new Map<string, ShardKeeper>();
  readonly #watchers = new Set<ClusterWatcher>();
  #phase: "starting" | "running" | "stopping" = "starting";
  #shown = "";

  constructor(options: NodeOptions) {
    this.self = options.name;
    this.homeShard = options.name;
    this.#options = options;
    this.membership = new Membership({
      ...options,
      report: () => this.#report(),
      onChange: () => this.#review(),
      onRefused: options.onFailure,
    });
    const shared = { ...options, self: this.self, membership: this.membership };
    this.#standing = new Standing(shared);
    this.#placer = new Placer(shared);
  }

  get hasLease(): boolean {
    const { hasLapsed, incarnation } = this.membership;
    return !hasLapsed && incarnation === this.nodes.get(this.self)?.incarnation;
  }

  get format(): number {
    return this.membership.census.format;
  }

  get refusal(): Refusal | undefined {
    if (this.#phase !== "running") return this.#phase;
    const hasPinned = this.#keepers.get(this.homeShard)?.isPinned && this.local.has(this.homeShard);
    if ((this.membership.hasLapsed && !hasPinned) || this.#options.doubtsRights()) return "cut off from the database";
    if (this.#standing.isCutOff) return "cut off from its peers";
    return this.membership.census.nodes.find(({ name }) => name === this.self)?.isDraining ? "draining" : undefined;
  }

  /** Resolves once it has a lease, and a shard that is named after it. It takes no shard yet. */
  async join(): Promise<void> {
    const { membership, homeShard } = this;
    const { log } = this.#options.settings;
    membership.start();
    await membership.joined;
    for (;;) {
      await membership.nextCensus();
      const home = this.shards.get(homeShard);
      if (home?.log === log) return;
      if (home !== undefined) {
        const message = `Shard ${homeShard} was made with cluster.log=${home.log}, and this node has ${log}.`;
        throw new WaybillError("SETTING_INVALID", `${message} Set it back, or join under a new name with --node.`);
      }
      // Held from the outset, or another node would open it while this one starts.
      const placement = { preferred: this.self, log, failedOn: [], holder: membership.incarnation };
      await membership.call((database) => database.place(homeShard, 0, placement)).catch(() => {});
    }
  }

  /** From now on it takes shards and clients. */
  begin(): void {
    this.#phase = "running";
    this.#review();
    this.refresh();
  }

  whenServed(shard: string): Promise<void> {
    return new Promise((resolve) => {
      const onChange = (): void => {
        if (this.shards.get(shard)?.state !== "serving") return;
        unwatch();
        resolve();
      };
      const unwatch = this.watch({ onChange });
      onChange();
    });
  }

  /** From now on it takes no shards or clients. */
  retire(): void {
    this.#phase = "stopping";
    this.#review();
    this.refresh();
  }

  async handOverShards(): Promise<void> {
    const keepers = [...this.#keepers.values()];
    await Promise.all(keepers.map((keeper) => this.#placer.moveAway(keeper.name)));
    for (const keeper of keepers) keeper.leave();
    await Promise.all(keepers.map(({ ended }) => ended));
  }

  /** Lets the others know at once that it has gone. */
  async leave(): Promise<void> {
    const { incarnation } = this.membership;
    this.membership.retire();
    if (incarnation !== undefined) await this.membership.call((database) => database.end(incarnation, "now"));
  }

  /** Whatever is still open ends as in a crash. Resolves when its files are closed. */
  async stop(): Promise<void> {
    this.#phase = "stopping";
    this.isServing = false;
    this.membership.stop();
    await Promise.all([...this.#keepers.values()].map((keeper) => keeper.drop()));
  }

  watch(watcher: ClusterWatcher): Task {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  refresh(): void {
    this.membership.refresh();
  }

  reportLink(node: string, isUp: boolean): void {
    this.#standing.reportLink(node, isUp);
  }

  #report(): Report {
    const { isCutOff, unreachable } = this.#standing;
    const { hasSharedFiles } = this.#options;
    return { ...this.#options.details(), isReady: this.#phase === "running", isCutOff, hasSharedFiles, unreachable };
  }

  #review(): void {
    for (const keeper of this.#keepers.values()) keeper.review();
    if (this.#phase === "running" && this.membership.isValid) {
      this.#standing.review();
      for (const shard of this.#placer.review(this.#keepers)) {
        const keeper = new ShardKeeper(this.#keeperOptions(), shard);
        this.#keepers.set(shard.name, keeper);
        void keeper.ended.then(() => this.#keepers.delete(shard.name));
      }
    }
    this.#show();
  }

  #keeperOptions(): ShardKeeperOptions {
    return {
      ...this.#options,
      self: this.self,
      membership: this.membership,
      onOpened: (shard) => {
        this.local.set(shard.name, shard);
        this.#tell((watcher) => watcher.onShardOpened?.(shard));
        this.#show();
      },
      beforeMove: (shard) => {
        const hooks = [...this.#watchers].filter((watcher) => watcher.beforeMove);
        return Promise.all(hooks.map((watcher) => new Promise<void>((done) => watcher.beforeMove!(shard, done))));
      },
      onClosed: (shard, wasPlanned) => {
        this.local.delete(shard.name);
        this.#update();
        this.#tell((watcher) => watcher.onShardClosed?.(shard, wasPlanned));
        this.#show();
      },
    };
  }

  #update(): void {
    const { census } = this.membership;
    this.nodes = new Map(census.nodes.map((node) => [node.name, describeNode(node)]));
    const shards = census.shards.map((shard) => describeShard(shard, census)).map((shard) => this.#asKnownHere(shard));
    this.shards = new Map(shards.map((shard) => [shard.name, shard]));
    this.isServing = this.refusal === undefined;
  }

  /** This node knows better than the database what is open here. */
  #asKnownHere(shard: ShardInfo): ShardInfo {
    const isOpen = this.local.has(shard.name);
    if (shard.log === "local" && isOpen) return { ...shard, owner: this.self, state: "serving" };
    return shard.owner === this.self && shard.state === "serving" && !isOpen ? { ...shard, state: "opening" } : shard;
  }

  #show(): void {
    this.#update();
    const shown = JSON.stringify([
      [...this.nodes],
      [...this.shards],
      [...this.local.keys()],
      this.refusal,
      this.format,
    ]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    this.#tell((watcher) => watcher.onChange?.());
  }

  #tell(notify: (watcher: ClusterWatcher) => void): void {
    for (const watcher of [...this.#watchers]) notify(watcher);
  }
}
