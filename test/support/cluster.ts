// Real nodes on a real PostgreSQL, on loopback. A node keeps its ports and data directory when it is started again.
//
//   await using cluster = await startCluster();
//   const [a, b, c] = cluster.nodes;      // a.url logs in; a.process has what a BrokerProcess has
//   await a.kill();
//   await cluster.settle();

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { type BrokerProcess, type BrokerProcessOptions, startBrokerProcess } from "./broker-process.ts";
import { type CuttableRelay, startRelay } from "./cuttable-relay.ts";
import { freePorts, LOOPBACK } from "./peers/peer.ts";
import { type Postgres, startPostgres } from "./postgres.ts";
import { freeze } from "./tools/freeze.ts";
import { scratchDirectory } from "./tools/paths.ts";

export interface NodeOptions extends Omit<BrokerProcessOptions, "dataDir"> {
  /** Called before the node's first start, to put files into its data directory. */
  prepare?(dataDir: string): void | Promise<void>;
}

export interface ClusterOptions extends NodeOptions {
  /** By default a, b and c. */
  nodes?: readonly string[];
  /** The caller's server, on which the cluster gets a schema of its own. */
  postgres?: Postgres;
  /** Leads the database's and the nodes' traffic through this process, which makes it slower. */
  canBeCut?: boolean;
}

export interface ShardRow {
  name: string;
  epoch: number;
  /** Undefined unless a node with a lease serves it. */
  owner: string | undefined;
  target: string | undefined;
  problem: string | undefined;
}

export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const cluster = new Cluster(options, options.postgres ?? (await startPostgres()));
  try {
    const nodes = (options.nodes ?? ["a", "b", "c"]).map((name) => cluster.define(name));
    const starts = await Promise.allSettled(nodes.map((node) => node.start()));
    for (const start of starts) if (start.status === "rejected") throw start.reason;
    if (nodes.length > 0) await cluster.settle();
    return cluster;
  } catch (error) {
    await cluster[Symbol.asyncDispose]();
    throw error;
  }
}

export class Cluster implements AsyncDisposable {
  readonly options: ClusterOptions;
  readonly postgres: Postgres;
  /** What `--cluster` takes. */
  readonly url: string;
  readonly nodes: ClusterNode[] = [];
  readonly scratch = scratchDirectory("waybill-cluster");
  readonly relays: CuttableRelay[] = [];
  readonly #pool: pg.Pool;

  constructor(options: ClusterOptions, postgres: Postgres) {
    this.options = options;
    this.postgres = postgres;
    this.url = postgres.freshUrl();
    const path = `-c search_path=${new URL(this.url).searchParams.get("schema")}`;
    this.#pool = new pg.Pool({ connectionString: postgres.url, options: path }).on("error", () => {});
  }

  node(name: string): ClusterNode {
    return this.nodes.find((node) => node.name === name)!;
  }

  /** A further node, which has yet to be started. */
  define(name: string, options: NodeOptions = {}): ClusterNode {
    const settings = { ...this.options.settings, ...options.settings };
    this.nodes.push(new ClusterNode(this, name, { ...this.options, ...options, settings }));
    return this.nodes.at(-1)!;
  }

  /** In the cluster's schema. */
  async query(text: string, values?: unknown[]) {
    return (await this.#pool.query(text, values)).rows;
  }

  async shards(): Promise<ShardRow[]> {
    const rows = await this.query(`
      SELECT shards.name, epoch::int, placement, leases.name AS holder FROM shards JOIN placements USING (name)
      LEFT JOIN leases ON incarnation = (placement->>'holder')::int ORDER BY shards.name`);
    return rows.map(({ name, epoch, holder, placement: { isOpen, target, problem } }) => {
      return { name, epoch, owner: (isOpen && holder) || undefined, target, problem };
    });
  }

  async ownerOf(shard: string): Promise<ClusterNode | undefined> {
    return this.node((await this.shards()).find(({ name }) => name === shard)?.owner ?? "");
  }

  /** Until every shard is served by a node that runs and is not cut off, or with "at home" by the node of its name. */
  settle(where: "anywhere" | "at home" = "anywhere"): Promise<void> {
    const isSettled = ({ name, owner, target }: ShardRow) =>
      owner !== undefined &&
      target === undefined &&
      this.node(owner).isWell &&
      (where === "anywhere" || owner === name);
    return this.until(`every shard is served ${where}`, async () => (await this.shards()).every(isSettled));
  }

  async until(goal: string, isDone: () => unknown, withinMs = 90_000): Promise<void> {
    const deadline = performance.now() + withinMs;
    while (!(await isDone())) {
      if (performance.now() > deadline) throw new Error(`Not within ${withinMs} ms: ${goal}.\n${this.output()}`);
      await sleep(25);
    }
  }

  /** The last that each node has printed. */
  output(): string {
    return this.nodes.map(({ name, process }) => `--- ${name}\n${process?.output().slice(-3000)}`).join("\n");
  }

  heal(): void {
    for (const node of this.nodes) node.cutFrom(undefined);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.kill()));
    for (const relay of this.relays) relay[Symbol.dispose]();
    await this.#pool.end();
    if (this.options.postgres === undefined) await this.postgres[Symbol.asyncDispose]();
    this.scratch[Symbol.dispose]();
  }
}

type Cut = "peers" | "database" | "database's answers";

export class ClusterNode {
  readonly name: string;
  readonly dataDir: string;
  /** Its latest. */
  process!: BrokerProcess;
  readonly #cluster: Cluster;
  readonly #options: NodeOptions;
  #settings: NodeOptions["settings"];
  #state: "down" | "running" | "frozen" = "down";
  #cut: Cut | undefined;
  #pid = 0;

  constructor(cluster: Cluster, name: string, options: NodeOptions) {
    this.#cluster = cluster;
    this.name = name;
    this.#options = options;
    this.dataDir = join(cluster.scratch.path, name);
  }

  get isWell(): boolean {
    return this.#state === "running" && this.#cut === undefined;
  }

  /** With the administrator's login of this start, which no other node takes. */
  get url(): string {
    const { user, password, ports } = this.process;
    return `amqp://${user}:${password}@${LOOPBACK}:${ports.amqp}`;
  }

  /** `settings` hold for this start only. */
  async start(settings: NodeOptions["settings"] = {}): Promise<void> {
    this.#settings ??= await this.#prepare();
    this.process = await startBrokerProcess({
      ...this.#options,
      dataDir: this.dataDir,
      settings: { ...this.#settings, ...this.#options.settings, ...settings },
      onSpawned: (pid) => {
        this.#pid = pid;
      },
    });
    this.#state = "running";
  }

  async kill(): Promise<void> {
    this.#state = "down";
    await this.process?.kill();
  }

  stop() {
    this.#state = "down";
    return this.process.stop();
  }

  freeze(): void {
    this.#state = "frozen";
    freeze(this.process.pid);
  }

  thaw(): void {
    this.#state = "running";
    process.kill(this.process.pid, "SIGCONT");
  }

  /** Needs `canBeCut`. Its clients still reach it. */
  cutFrom(what: Cut | undefined): void {
    if (what !== undefined && !this.#cluster.options.canBeCut) throw new Error("Start the cluster with canBeCut.");
    this.#cut = what;
    for (const relay of this.#cluster.relays) relay.review();
  }

  async #prepare(): Promise<NodeOptions["settings"]> {
    const { nodes, relays, postgres, options } = this.#cluster;
    const [amqp, link] = await freePorts(2);
    const url = new URL(this.#cluster.url);
    const settings = { "cluster.node": this.name, "services.amqp.port": amqp, "cluster.port": link };
    await this.#options.prepare?.(this.dataDir);
    if (!options.canBeCut) return { ...settings, "cluster.url": url.href };
    const toDatabase = await startRelay(
      postgres.port,
      (way) => this.#cut === "database" || (this.#cut === "database's answers" && way === "answers"),
    );
    const toLink = await startRelay(
      link,
      (_, caller) => nodes.some((node) => node.#cut === "peers" && (node === this || node.#pid === caller)),
      () => nodes.map((node) => node.#pid),
    );
    relays.push(toDatabase, toLink);
    url.port = String(toDatabase.port);
    return { ...settings, "cluster.url": url.href, "cluster.advertisedPort": toLink.port };
  }
}
