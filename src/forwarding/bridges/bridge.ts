// One bridge: joins its two ends by a queue of this broker, and says how it is getting on.

import type { Task } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import type { Client } from "../../router/client.ts";
import type { Destination } from "../../router/destination.ts";
import type { Queue } from "../../router/queue.ts";
import type { Router } from "../../router/router.ts";
import type { Address } from "../../router/shard.ts";
import { Backoff } from "../backoff.ts";
import type { Quality } from "../quality.ts";
import type { Surroundings } from "../remote.ts";
import { type Status, troubleOf } from "../status.ts";
import { type BridgeDefinition, type End, endOf, isFar, localAddressOf, type Side } from "./definition.ts";
import { addressOfEnd } from "./ends.ts";
import { Inlet } from "./inlet.ts";
import type { Memory } from "./memory.ts";
import { farOutlet, localOutlet, type Outlet } from "./outlet.ts";
import type { FarAddress } from "./peers.ts";
import { identityOf, openLocalSource, RELAY_PREFIX } from "./source.ts";

export interface BridgeStatus extends Omit<Status, "state"> {
  readonly state: Status["state"] | "refused";
  /** Unknown until each other broker has answered. */
  readonly gives: Quality | undefined;
  readonly repeats: number;
  readonly leftAtSource: number;
}

/** The shard of a cluster that bridges run on. */
export interface Site {
  readonly shard: string;
  /** Rejects unless the destination is on this shard alone. */
  claim(address: Address): Promise<void>;
  /** Tells the name of each destination whose members may have changed. Returns what ends that. */
  watch(onMoved: (name: string) => void): Task;
}

export interface BridgeWorld extends Surroundings {
  readonly site?: Site | undefined;
}

interface Span {
  readonly client: Client;
  readonly queue: Queue;
  readonly inlet: Inlet | undefined;
  readonly outlet: Outlet;
}

export class Bridge {
  readonly definition: BridgeDefinition;
  readonly memory: Memory;
  readonly source: End;
  readonly target: End;
  readonly #router: Router;
  readonly #world: BridgeWorld;
  /** For the ends that are in this broker. */
  readonly #backoff: Backoff;
  readonly #localEnds: { [S in Side]?: Address } = {};
  #span: Span | undefined;
  #isStopped = false;

  constructor(router: Router, definition: BridgeDefinition, memory: Memory, world: BridgeWorld) {
    this.definition = definition;
    this.memory = memory;
    this.source = endOf(definition, "source");
    this.target = endOf(definition, "target");
    this.#router = router;
    this.#world = world;
    this.#backoff = new Backoff(router.clock, definition);
    this.#start();
  }

  /** Where its backlog is. */
  get queue(): Queue | undefined {
    return this.#span?.queue;
  }

  /** Its target, if that is in this broker. */
  get destination(): Destination | undefined {
    return this.#span?.outlet.destination;
  }

  get isPaused(): boolean {
    return this.memory.stored.paused ?? this.definition.paused;
  }

  /** Whether both its ends are ready. */
  get isUp(): boolean {
    const { inlet, outlet } = this.#span ?? {};
    return outlet?.isOpen === true && (inlet === undefined || inlet.puller?.isAttached === true);
  }

  get status(): BridgeStatus {
    const { inlet, outlet } = this.#span ?? {};
    const { inFlight = 0, forwarded = 0, undeliverable = 0 } = outlet?.counts ?? {};
    const trouble = troubleOf(this.#backoffs);
    const qualities = [
      inlet ? inlet.quality : this.definition.quality,
      (outlet?.far ? outlet.far.terms : this.definition)?.quality,
    ];
    const isKnown = outlet !== undefined && !qualities.includes(undefined);
    return {
      state: this.#stateWith(trouble.lastError !== undefined),
      gives: isKnown ? (qualities.find((one) => one !== this.definition.quality) ?? qualities[0]) : undefined,
      inFlight: inFlight + (inlet?.puller?.inFlight ?? 0),
      ...{ forwarded, undeliverable, repeats: inlet?.repeats ?? 0, leftAtSource: inlet?.puller?.leftBehind ?? 0 },
      ...trouble,
    };
  }

  /** Also across restarts. */
  setPaused(paused: boolean): void {
    this.memory.stored.paused = paused === this.definition.paused ? undefined : paused;
    this.memory.save();
    this.#span?.outlet.setPaused(paused);
  }

  /** Stops it if this is an end of it that is no longer on its shard alone. */
  review(name: string): void {
    const span = this.#span;
    for (const address of span ? Object.values(this.#localEnds) : []) {
      if (address.name === name)
        this.#world.site!.claim(address).catch((error) => this.#span === span && this.#retryLater(error));
    }
  }

  /** Makes the next retry now. */
  hurry(): void {
    for (const backoff of this.#backoffs) backoff.hurry();
  }

  /** Calls back once what is on its way has been answered, or that has taken too long. */
  finish(done: Task): void {
    const { inlet, outlet } = this.#span ?? {};
    const finishOutlet = (): void => (outlet ? outlet.finish(done) : done());
    if (inlet) inlet.finish(finishOutlet);
    else finishOutlet();
  }

  /** Calls back with whether a source on another broker may still keep a subscription for it. */
  unsubscribe(done: (mayRemain: boolean) => void): void {
    const inlet = this.#span?.inlet;
    if (inlet)
      inlet.unsubscribe((hasEnded) => done(!hasEnded && this.definition.durable && this.source.kind !== "queue"));
    else done(false);
  }

  stop(forGood = false): void {
    this.#isStopped = true;
    this.#backoff.cancel();
    this.#dismantle(forGood);
  }

  get #backoffs(): Backoff[] {
    const { inlet, outlet } = this.#span ?? {};
    return [this.#backoff, ...(outlet?.backoffs ?? []), ...(inlet ? [inlet.far.dialler.backoff] : [])];
  }

  #stateWith(hasFailed: boolean): BridgeStatus["state"] {
    const { inlet, outlet, queue } = this.#span ?? {};
    if (this.isPaused || queue?.dispatcher.paused) return "paused";
    if (inlet?.far.isRefused || outlet?.far?.isRefused) return "refused";
    if (!this.isUp) return hasFailed ? "retrying" : "connecting";
    return outlet!.lacksRoom || inlet?.puller?.isStalled ? "held-back" : "forwarding";
  }

  #start(): void {
    const isPlain = [this.source, this.target].every((end) => isFar(end) || !end.isObject);
    // At once if it can be, so that a subscription misses nothing.
    if (isPlain && this.#world.site === undefined) this.#build(this.source, this.target);
    else {
      Promise.all([this.#find("source"), this.#find("target")]).then(
        ([source, target]) => this.#isStopped || this.#build(source, target),
        (error) => this.#retryLater(error),
      );
    }
  }

  /** An end on another broker is found for each connection instead. */
  async #find(side: Side): Promise<FarAddress> {
    if (isFar(this[side])) return this[side];
    const found = await addressOfEnd(this[side], this.#world.directory);
    const address = localAddressOf(found, side);
    this.#localEnds[side] = address;
    await this.#world.site?.claim(address);
    return found;
  }

  #build(from: FarAddress, to: FarAddress): void {
    const { definition, memory } = this;
    const [router, world] = [this.#router, this.#world];
    const onClosed = (error: unknown): void => {
      if (this.#span?.client === client) this.#retryLater(error);
    };
    const client: Client = router.admit(identityOf(definition.name, onClosed));
    try {
      const relay = isFar(this.source) ? router.catalogue.ensure("queue", RELAY_PREFIX + definition.name) : undefined;
      const source = relay
        ? { queue: relay.queues[0]!, selector: undefined }
        : openLocalSource(router, client, localAddressOf(from, "source"), definition);
      const options = { ...source, definition, id: memory.stored.id, client, world, onClosed };
      const outlet = isFar(this.target)
        ? farOutlet(router, options)
        : localOutlet(router, localAddressOf(to, "target"), relay !== undefined, options);
      outlet.setPaused(this.isPaused);
      const isWanted = (): boolean => outlet.isOpen && !this.isPaused;
      const inlet = relay && new Inlet(router, { definition, memory, client, relay, world, isWanted });
      this.#span = { client, queue: source.queue, inlet, outlet };
      this.#backoff.failures = 0;
    } catch (error) {
      client.close();
      this.#retryLater(error);
    }
  }

  #retryLater(error: unknown): void {
    if (this.#isStopped) return;
    this.#dismantle(false);
    const reason = messageOf(error);
    if (this.#backoff.fail(reason, () => this.#start())) {
      this.#router.logger.warn(
        { event: "bridge.failed", bridge: this.definition.name, reason },
        "A bridge cannot start. It will be tried again.",
      );
    }
  }

  #dismantle(forGood: boolean): void {
    const span = this.#span;
    this.#span = undefined;
    span?.inlet?.far.dialler.stop();
    span?.outlet.stop(forGood);
    span?.client.close();
  }
}
