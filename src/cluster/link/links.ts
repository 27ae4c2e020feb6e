// A node's way to every shard and every other node, put together.

import type { Clock, Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { StoppableClock } from "../../base/stoppable-clock.ts";
import type { Reply } from "../../router/shard.ts";
import type { Registry } from "../database/registry.ts";
import { type ClusterView, ownIncarnation } from "../node/view.ts";
import type { Coordination } from "../transactions/coordination.ts";
import { Coordinator } from "../transactions/coordinator.ts";
import { Decisions } from "../transactions/decisions.ts";
import { Reservations } from "../transactions/reservations.ts";
import { Resolver } from "../transactions/resolver.ts";
import { FollowingShard, type Surroundings } from "./follow/shard.ts";
import { LocalTenure } from "./local-tenure.ts";
import { Mesh, type Network } from "./mesh.ts";
import type { Peers, Reach } from "./reach.ts";

const SECRET_KEY = "link-secret";
const SECRET_BYTES = 32;

export interface LinksOptions {
  readonly view: ClusterView;
  readonly registry: Registry;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly network: Network;
  readonly secret: string;
  randomBytes(count: number): Buffer;
  uniqueName(): string;
}

/** The first node makes it. Whoever can read the database can thus join the cluster, and nobody else. */
export function findSecret(registry: Registry, randomBytes: LinksOptions["randomBytes"], reply: Reply<string>): void {
  const space = registry.space<string>("cluster");
  const known = space.peek(SECRET_KEY);
  if (known !== undefined) {
    reply(known.value);
    return;
  }
  space.claim(SECRET_KEY, randomBytes(SECRET_BYTES).toString("hex"), (claimed) =>
    reply(claimed instanceof WaybillError ? claimed : claimed.fact.value),
  );
}

/** It must be there before any shard opens. */
export class Links implements Reach {
  readonly peers: Peers;
  readonly transactions: Coordination;
  readonly #clock: StoppableClock;
  readonly #mesh: Mesh;
  readonly #around: Surroundings;
  readonly #shards = new Map<string, FollowingShard>();
  readonly #stopWatching: Task;

  constructor(options: LinksOptions) {
    const { view, registry, secret, randomBytes, uniqueName } = options;
    const clock = new StoppableClock(options.clock);
    const local = new Map<string, LocalTenure>();
    const review = (): void => {
      for (const shard of this.#shards.values()) shard.review();
    };
    const identity = { name: view.self, secret, randomBytes };
    const mesh = new Mesh({ ...options, clock, identity, local, onChange: review });
    const decisions = new Decisions(registry, this);
    const resolver = new Resolver({ view, clock, decisions, local });
    const reservations = new Reservations(view, clock, registry);
    this.peers = mesh;
    this.transactions = new Coordinator({ view, clock, decisions, uniqueName, reservations, reach: this });
    this.#clock = clock;
    this.#mesh = mesh;
    this.#around = { view, clock, local, uniqueName, linkTo: (node) => mesh.linkTo(node) };
    let incarnation = ownIncarnation(view);
    this.#stopWatching = view.watch({
      onChange: () => {
        if (incarnation !== ownIncarnation(view)) for (const shard of this.#shards.values()) shard.onRoutesLost();
        incarnation = ownIncarnation(view);
        mesh.review();
        review();
      },
      onShardOpened(shard) {
        const tenure = new LocalTenure(shard);
        local.set(shard.name, tenure);
        resolver.review(tenure, true);
        reservations.onShardOpened(shard);
      },
      beforeMove: ({ name }, done) => local.get(name)!.vacate(done),
      onShardClosed({ name }) {
        const tenure = local.get(name);
        local.delete(name);
        tenure?.end();
      },
    });
    options.network.serve(secret, (transport) => mesh.accept(transport));
    mesh.review();
  }

  shard(name: string): FollowingShard {
    let shard = this.#shards.get(name);
    if (shard === undefined) {
      shard = new FollowingShard(name, this.#around);
      this.#shards.set(name, shard);
      shard.review();
    }
    return shard;
  }

  whenArrived(shard: string, done: Task): void {
    this.shard(shard).whenArrived(done);
  }

  stop(): void {
    this.#stopWatching();
    this.#mesh.stop();
    this.#clock.stop();
  }
}
