// Whole nodes but for their sockets and files, on one simulated clock, database and network.
//
//   const cluster = await SimulatedCluster.start();
//   const [a, b, c] = cluster.nodes;
//   await a.send("orders", message("one"));
//   a.kill();
//   await b.drain("orders");

import { assembleNode, type NodeCore } from "../../../src/assembly/node.ts";
import type { Endpoint, Transport } from "../../../src/base/transport.ts";
import type { Network } from "../../../src/cluster/link/mesh.ts";
import type { Shard } from "../../../src/cluster/node/records.ts";
import type { Site } from "../../../src/cluster/node/shard-keeper.ts";
import type { Versions } from "../../../src/cluster/node/versions.ts";
import { resolveSettings, type Settings, type SettingsInput } from "../../../src/config/settings.ts";
import type { Dial } from "../../../src/forwarding/dialler.ts";
import type { Log } from "../../../src/store/log.ts";
import { Random } from "../random.ts";
import { ScriptedPeer } from "../scripted-peer.ts";
import { SimulatedClock } from "../simulated-clock.ts";
import { SimulatedServer, simulatedPeer } from "../simulated-server.ts";
import { ProcessClock } from "./process-clock.ts";
import { newMemoryLog, SimulatedDatabase } from "./simulated-database.ts";
import { SimulatedNetwork } from "./simulated-network.ts";

export interface NodeOptions {
  settings?: SettingsInput;
  versions?: Versions;
  /** How the node reaches brokers outside the cluster. */
  dialFor?(node: SimulatedNode): Dial;
  onLog?(node: string, text: string): void;
}

export interface ClusterOptions extends NodeOptions {
  /** By default a, b and c. */
  nodes?: readonly string[];
  seed?: number;
}

export class SimulatedCluster {
  readonly options: ClusterOptions;
  readonly clock = new SimulatedClock();
  readonly random: Random;
  readonly database: SimulatedDatabase;
  readonly network: SimulatedNetwork;
  /** The journals of shards on files. */
  readonly files = new Map<string, Log>();
  readonly #latest = new Map<string, SimulatedNode>();

  /** Resolves once each node serves its own shard. */
  static async start(options: ClusterOptions = {}): Promise<SimulatedCluster> {
    const cluster = new SimulatedCluster(options);
    for (const name of options.nodes ?? ["a", "b", "c"]) await cluster.startNode(name);
    await cluster.settle();
    return cluster;
  }

  private constructor(options: ClusterOptions) {
    this.options = options;
    this.random = new Random(options.seed ?? 1);
    this.database = new SimulatedDatabase(this.clock, this.random);
    this.network = new SimulatedNetwork(this.clock, this.random);
  }

  /** The latest process of each name, dead or alive. */
  get nodes(): SimulatedNode[] {
    return [...this.#latest.values()];
  }

  get running(): SimulatedNode[] {
    return this.nodes.filter(({ processClock, core }) => core && !processClock.isDead && !processClock.isFrozen);
  }

  node(name: string): SimulatedNode {
    return this.#latest.get(name)!;
  }

  /** The running node on which the shard is open. */
  ownerOf(shard: string): SimulatedNode | undefined {
    const { epoch } = this.database.tables.shards.get(shard)!;
    return this.running.find(({ view }) => view.local.get(shard)?.epoch === epoch);
  }

  /** A new node, or a new process for one that has ended. */
  startNode(name: string, options: NodeOptions = {}): Promise<SimulatedNode> {
    return this.clock.finish(this.launch(name, options));
  }

  /** As `startNode`, for a caller that runs the clock itself. */
  async launch(name: string, options: NodeOptions = {}): Promise<SimulatedNode> {
    const node = new SimulatedNode(this, name, { ...this.options, ...options });
    if (this.#latest.get(name)?.processClock.isDead !== false) this.#latest.set(name, node);
    await node.start();
    return node;
  }

  run(ms = 50): Promise<void> {
    return this.clock.run(ms);
  }

  /** Resolves to the time that it took. */
  async until(isDone: () => unknown, withinMs = 30_000): Promise<number> {
    const startedAt = this.clock.elapsed();
    await this.clock.run(withinMs, () => Boolean(isDone()));
    if (isDone()) return this.clock.elapsed() - startedAt;
    const logs = this.nodes.flatMap(({ name, logs }) => logs.slice(-20).map(({ text }) => `${name}: ${text}`));
    throw new Error(`Not within ${withinMs} ms: ${isDone}\n${logs.join("\n")}`);
  }

  /** Until every running node sees every shard served where it is open. */
  settle(): Promise<number> {
    const isRight = ({ name, state, owner }) => state === "serving" && this.ownerOf(name)?.name === owner;
    const count = this.database.tables.shards.size;
    return this.until(() =>
      this.running.every(({ view }) => view.shards.size === count && [...view.shards.values()].every(isRight)),
    );
  }

  /** Resolves to the answer of a call that takes a reply, such as those of the registry. */
  ask<Answer>(call: (reply: (answer: Answer) => void) => void): Promise<Answer> {
    return this.clock.finish(new Promise(call));
  }
}

export class SimulatedNode extends SimulatedServer {
  declare core: NodeCore;
  settings!: Settings;
  readonly name: string;
  readonly options: NodeOptions;
  readonly cluster: SimulatedCluster;
  readonly clock: SimulatedClock;
  readonly processClock: ProcessClock;
  readonly random: Random;
  /** Stands between a shard and its log, for a test of a faulty one. */
  tamper = (log: Log, _shard: string): Log => log;
  afterClose = async (): Promise<void> => {};
  /** Its cluster service, while that is open. */
  acceptLink: ((transport: Transport) => Endpoint) | undefined;
  readonly #clients = new Set<ScriptedPeer>();

  constructor(cluster: SimulatedCluster, name: string, options: NodeOptions) {
    super();
    this.cluster = cluster;
    this.name = name;
    this.options = options;
    this.clock = cluster.clock;
    this.random = cluster.random;
    this.processClock = new ProcessClock(cluster.clock);
  }

  get view() {
    return this.core.cluster.view;
  }

  get host() {
    return { name: this.name, clock: this.processClock };
  }

  async start(): Promise<void> {
    const { name, cluster, options } = this;
    const settings = resolveSettings(options.settings);
    this.settings = settings;
    try {
      this.core = await assembleNode(settings, {
        ...this.world,
        name,
        clock: this.processClock,
        versions: options.versions,
        dial: options.dialFor?.(this) ?? (() => Promise.reject(new Error("There is no network."))),
        database: cluster.database.for(this.host),
        hasSharedFiles: settings.cluster.sharedDirectory !== undefined,
        network: this.#network(),
        openSite: async (shard) => this.#siteOf(shard),
      });
    } catch (error) {
      this.processClock.isDead = true;
      throw error;
    }
    this.amqp = await this.serve("amqp");
    await this.core.begin!({ amqp: `amqp://${name}:5672` });
  }

  /** What a client says waits while the node is frozen, and its connection ends when the node dies. */
  override dial(loopback = true, host = "peer"): ScriptedPeer {
    const peer = new ScriptedPeer();
    const { processClock } = this;
    let endpoint;
    processClock.receive(() => {
      endpoint = this.amqp.accept(peer, { ...simulatedPeer(loopback), host });
    });
    peer.endpoint = {
      receive(bytes, length) {
        const kept = processClock.isFrozen ? Buffer.from(bytes) : bytes;
        processClock.receive(() => endpoint.receive(kept, length));
      },
      drained: () => processClock.receive(() => endpoint.drained()),
      inputEnded: () => processClock.receive(() => endpoint.inputEnded()),
    };
    peer.ended = processClock.isDead;
    this.#clients.add(peer);
    return peer;
  }

  /** SIGKILL. */
  kill(): void {
    this.processClock.isDead = true;
    this.cluster.database.endSessions(this.name);
    this.cluster.network.hangUp(this.name);
    for (const peer of this.#clients) peer.ended = true;
  }

  /** SIGTERM. */
  stop(): Promise<void> {
    return this.clock.finish(this.terminate());
  }

  /** As `stop`, for a caller that runs the clock itself. */
  async terminate(): Promise<void> {
    await this.core.stop();
    this.kill();
  }

  freeze(): void {
    this.processClock.freeze();
  }

  thaw(): void {
    this.processClock.thaw();
  }

  protected override onLog(text: string): void {
    this.options.onLog?.(this.name, text);
  }

  protected override newClientId(): string {
    return `${this.name}-${this.random.below(2 ** 30)}-${super.newClientId()}`;
  }

  #network(): Network {
    const { cluster } = this;
    return {
      address: { host: this.name, port: 1 },
      dial: ({ host }, _secret, open) =>
        cluster.network.connect(this.host, cluster.node(host).host, open, cluster.node(host).acceptLink),
      serve: (_secret, accept) => {
        this.acceptLink = accept;
      },
      stop: () => {
        this.acceptLink = undefined;
      },
    };
  }

  #siteOf({ name, epoch, placement }: Shard): Site {
    const { database, files } = this.cluster;
    if (placement.log !== "database" && !files.has(name)) files.set(name, newMemoryLog());
    const log = files.get(name) ?? database.logFor(this.host, name, epoch);
    return { log: this.tamper(log, name), spillLog: newMemoryLog(), leave: () => this.afterClose() };
  }
}
