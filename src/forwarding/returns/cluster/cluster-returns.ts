// The way back from a cluster. A reply waits on whichever shard it was sent to, and that shard forwards it itself,
// over a link that it borrows from the node to which the site is connected.

import { hash } from "node:crypto";
import { Capability } from "../../../amqp/extensions.ts";
import { type Clock, coalesce, type Task } from "../../../base/clock.ts";
import type { Queue } from "../../../router/queue.ts";
import type { Router } from "../../../router/router.ts";
import type { Address } from "../../../router/shard.ts";
import type { Forwarder } from "../../forwarder.ts";
import { QUEUE_PREFIX, queueFinder, Signer } from "../addresses.ts";
import { type Lane, outboundOfReturns, RETURN_COURSE, returnForwarder, type Site, type WaysBack } from "../lane.ts";
import type { ReceptionHost } from "../reception.ts";
import { ReplyEdits } from "../reply-edits.ts";
import { BorrowedLink } from "./borrowed-link.ts";
import { answer, type Nodes, type Presence } from "./errands.ts";
import { Gateway } from "./gateway.ts";

export interface ClusterReturnsOptions {
  readonly nodes: Nodes;
  /** The same on every node. */
  readonly secret: string;
  readonly clock: Clock;
  /** Takes in what comes back from the sites that have dialled this node. */
  readonly front: ReceptionHost;
  /** The shards that are open here. */
  routers(): Iterable<Router>;
}

export class ClusterReturns {
  readonly gateway: Gateway;
  readonly #nodes: Nodes;
  readonly #signer: Signer;
  readonly #shards = new WeakMap<Router, ShardReturns>();

  constructor({ nodes, secret, clock, front, routers }: ClusterReturnsOptions) {
    const key = hash("sha256", `returns:${secret}`);
    this.#nodes = nodes;
    this.#signer = new Signer({ exists: () => true, read: () => key });
    this.gateway = new Gateway(nodes, this.#signer, clock, front);
    answer(nodes, "changed", ({ id }, reply) => {
      for (const router of routers()) this.#shards.get(router)?.reconnect(QUEUE_PREFIX + id);
      reply(undefined);
    });
  }

  /** As soon as the router is made. */
  add(shard: string, router: Router): WaysBack {
    const returns = new ShardReturns(shard, router, this.#nodes, this.#signer, this.gateway);
    this.#shards.set(router, returns);
    return returns;
  }
}

/** A queue has a forwarder from its first message until it is empty with its site gone, so that it can be reaped. */
class ShardReturns implements WaysBack {
  /** Every sender through a node states its reply-to anyway. */
  readonly isInUse = false;
  readonly outboundOf = outboundOfReturns;
  readonly #shard: string;
  readonly #router: Router;
  readonly #nodes: Nodes;
  readonly #signer: Signer;
  readonly #gateway: Gateway;
  readonly #queueFor: (address: string) => string | undefined;
  /** By the name of their queue. */
  readonly #forwarders = new Map<string, Forwarder>();
  /** Those whose site was connected to some node when they last looked. */
  readonly #inReach = new WeakSet<Forwarder>();
  readonly #due = new Set<string>();
  readonly #connectSoon: Task;

  constructor(shard: string, router: Router, nodes: Nodes, signer: Signer, gateway: Gateway) {
    const { catalogue, clock } = router;
    this.#shard = shard;
    this.#router = router;
    this.#nodes = nodes;
    this.#signer = signer;
    this.#gateway = gateway;
    this.#queueFor = queueFinder(signer);
    this.#connectSoon = coalesce(clock, () => {
      const due = [...this.#due];
      this.#due.clear();
      for (const name of due) this.#connect(name);
    });
    catalogue.outboxes.push(this);
    for (const destination of catalogue.destinations("queue")) {
      const { name } = destination;
      if (!name.startsWith(QUEUE_PREFIX)) continue;
      catalogue.review(destination);
      if (signer.hasMade(name.slice(QUEUE_PREFIX.length))) this.reconnect(name);
    }
  }

  /** Each shard dials a remote destination's site by itself. */
  idOf(owner: readonly string[]): string {
    return this.#signer.idOf([this.#shard, ...owner]);
  }

  open(id: string, site: Site): Lane {
    return this.#gateway.open(id, site, this.#router);
  }

  forwarderOf(queue: string): Forwarder | undefined {
    const forwarder = this.#forwarders.get(queue);
    return forwarder !== undefined && this.#inReach.has(forwarder) ? forwarder : undefined;
  }

  detourOf({ name }: Address): string | undefined {
    const queue = this.#queueFor(name);
    if (queue !== undefined && !this.#forwarders.has(queue)) this.reconnect(queue);
    return queue;
  }

  reconnect(queue: string): void {
    this.#due.add(queue);
    this.#connectSoon();
  }

  #connect(name: string): void {
    const { catalogue, clock, uniqueName } = this.#router;
    const queue = catalogue.find({ kind: "queue", name })?.queues[0];
    if (queue === undefined) return;
    const forwarder = this.#forwarders.get(name) ?? returnForwarder(this.#router, queue, "its site");
    const id = name.slice(QUEUE_PREFIX.length);
    const onFailed = (): void => this.#dismissIfIdle(name, queue);
    this.#forwarders.set(name, forwarder);
    const edits = new ReplyEdits(this.#signer, id);
    let presence: Presence | undefined;
    const onFound = (found: Presence | undefined): void => {
      presence = found ?? presence;
      if (found === undefined) this.#inReach.delete(forwarder);
      else this.#inReach.add(forwarder);
    };
    const borrowing = { nodes: this.#nodes, clock, id, onFound, onFailed };
    forwarder.connect({
      ...RETURN_COURSE,
      session: { newSender: () => new BorrowedLink({ ...borrowing, link: uniqueName() }) },
      remote: { offeredCapabilities: [Capability.forwarding] },
      get knowsSegments() {
        return presence?.knowsSegments;
      },
      onAttached: ({ properties }) => edits.learnFarId(properties),
      adapt: edits.forReturning,
    });
  }

  /** A producer that is open looks up no address, so nothing would tell of its next message. */
  #dismissIfIdle(name: string, queue: Queue): void {
    if (!queue.isEmpty || this.#router.catalogue.find({ kind: "queue", name })?.producers.size) return;
    this.#forwarders.get(name)?.stop();
    this.#forwarders.delete(name);
  }
}
