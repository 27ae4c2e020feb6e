// Lets clients in only while the node serves, sends them away when it ceases to, and tells them of the other nodes.

import type { Clock, Task, Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import type { Shard, WholeShard } from "../../router/shard.ts";
import { StallGuard } from "./stall-guard.ts";
import type { ClusterView } from "./view.ts";

/** How long the clients of a draining node are given to have their sends answered. */
const FAREWELL_MS = 5000;
const ANY_ADDRESS = ["0.0.0.0", "[::]"];

export interface DoorOptions {
  readonly view: ClusterView;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly shard: WholeShard;
  readonly clients: {
    shutDown(who: "clients"): Promise<unknown>;
    cutOff(who: "clients"): void;
    reopen(): void;
  };
}

export class Door implements WholeShard {
  readonly flush: Shard["flush"];
  readonly recover: Shard["recover"];
  readonly decide: Shard["decide"];
  readonly survey: WholeShard["survey"];
  readonly stallGuard: StallGuard;
  readonly #options: DoorOptions;
  readonly #unwatch: Task;
  #isOpen = false;
  #farewell: Timer | undefined;

  constructor(options: DoorOptions) {
    const { shard, view } = options;
    this.#options = options;
    this.flush = shard.flush.bind(shard);
    this.recover = shard.recover.bind(shard);
    this.decide = shard.decide.bind(shard);
    this.survey = shard.survey;
    this.stallGuard = new StallGuard({
      clock: options.clock,
      hasPeers: () => view.nodes.size > 1,
      onStall: (ms) => this.#onStall(ms),
    });
    this.#unwatch = view.watch({ onChange: () => this.#review() });
  }

  connect(...[details, reply]: Parameters<Shard["connect"]>): void {
    const { view, shard } = this.#options;
    if (view.isServing) shard.connect(details, reply);
    else {
      const message = `Node ${view.self} takes no clients, as it is ${view.refusal}. Connect to another node.`;
      reply(new WaybillError("CONNECTION_LOST", message));
    }
  }

  stop(): void {
    this.#unwatch();
    this.stallGuard.stop();
    this.#farewell?.cancel();
  }

  #onStall(ms: number): void {
    const { clients, logger } = this.#options;
    const message = "This node stood still, so it drops its clients. Check its machine for swapping or overload.";
    logger.warn({ event: "node.stalled", seconds: Math.round(ms / 100) / 10 }, message);
    clients.cutOff("clients");
    if (this.#isOpen) clients.reopen();
  }

  #review(): void {
    const { view, clock, clients } = this.#options;
    if (view.isServing === this.#isOpen || view.refusal === "stopping") return;
    this.#isOpen = view.isServing;
    this.#farewell?.cancel();
    if (this.#isOpen) {
      // Whoever is still saying goodbye must not be left half closed.
      if (this.#farewell !== undefined) clients.cutOff("clients");
      this.#farewell = undefined;
      clients.reopen();
    } else if (view.refusal === "draining") {
      void clients.shutDown("clients");
      this.#farewell = clock.after(FAREWELL_MS, () => clients.cutOff("clients"));
    } else clients.cutOff("clients");
  }
}

/**
 * Where the other nodes offer a service, those that are down included, as they may be back by the time it matters.
 * A client replaces its own list with this one (A9), so it is empty unless every address is known.
 */
export function otherUrls({ nodes, self }: ClusterView, service: string): string[] {
  const others = [...nodes.values()].filter(({ name }) => name !== self);
  const urls = others
    .sort((a, b) => Number(b.state === "live") - Number(a.state === "live"))
    .flatMap((node) => node.urls[service] ?? []);
  return urls.some((url) => ANY_ADDRESS.includes(new URL(url).hostname)) ? [] : urls;
}
