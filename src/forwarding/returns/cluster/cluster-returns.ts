// The way back from a cluster. A reply waits on whichever shard it was sent to, and that shard forwards it itself,
// over a link that it borrows from the node to which the site is connected.

import { hash } from "node:crypto";
import { Capability } from "../../../amqp/extensions.ts";
import { type Clock, coalesce, type Task } from "../../../base/clock.ts";
import type { Outboxes } from "../../../router/outbound.ts";
import type { Queue } from "../../../router/queue.ts";
import type { Router } from "../../../router/router.ts";
import type { Address } from "../../../router/shard.ts";
import type { Forwarder } from "../../forwarder.ts";
import { QUEUE_PREFIX, queueFinder, Signer } from "../addresses.ts";
import { editsForReturn, RETURN_COURSE, returnForwarder } from "../lane.ts";
import { BorrowedLink } from "./borrowed-link.ts";
import { answer, type Nodes } from "./errands.ts";
import { Gateway } from "./gateway.ts";

export interface ClusterReturnsOptions {
  readonly nodes: Nodes;
  /** The same on every node. */
  readonly secret: string;
  readonly clock: Clock;
  /** The shards that are open here. */
  routers(): Iterable<Router>;
}

export class ClusterReturns {
  readonly gateway: Gateway;
  readonly #nodes: Nodes;
  readonly #signer: Signer;
  readonly #shards = new WeakMap<Router, ShardReturns>();

  constructor({ nodes, secret, clock, routers }: ClusterReturnsOptions) {
    const key = hash("sha256", `returns:${secret}`);
    this.#nodes = nodes;
    this.#signer = new Signer({ exists: () => true, read: () => key });
    this.gateway = new Gateway(nodes, this.#signer, clock);
    answer(nodes, "changed", ({ id }, reply) => {
      for (const router of routers()) this.#shards.get(router)?.reconnect(QUEUE_PREFIX + id);
      reply(undefined);
    });
  }

  /** As soon as the router is made. */
  add(router: Router): void {
    this.#shards.set(router, new ShardReturns(router, this.#nodes, this.#signer));
  }
}

/** A queue has a forwarder from its first message until it is empty with its site gone, so that it can be reaped. */
class ShardReturns implements Outboxes {
  /** Every sender through a node states its reply-to anyway. */
  readonly isInUse = false;
  readonly #router: Router;
  readonly #nodes: Nodes;
  readonly #queueFor: (address: string) => string | undefined;
  /** By the name of their queue. */
  readonly #forwarders = new Map<string, Forwarder>();
  readonly #due = new Set<string>();
  readonly #connectSoon: Task;

  constructor(router: Router, nodes: Nodes, signer: Signer) {
    const { catalogue, clock } = router;
    this.#router = router;
    this.#nodes = nodes;
    this.#queueFor = queueFinder(signer);
    this.#connectSoon = coalesce(clock, () => {
      const due = [...this.#due];
      this.#due.clear();
      for (const name of due) this.#connect(name);
    });
    catalogue.outboxes.push(this);
    for (const destination of catalogue.destinations("queue")) {
      const { name } = destination;
      if (!name.startsWith(QUEUE_PREFIX) || !signer.hasMade(name.slice(QUEUE_PREFIX.length))) continue;
      catalogue.review(destination);
      this.reconnect(name);
    }
  }

  /** The shard's own returns say that of every such queue. */
  outboundOf(): undefined {
    return undefined;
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
    const forwarder = this.#forwarders.get(name) ?? returnForwarder(this.#router, queue, "a site", true);
    const id = name.slice(QUEUE_PREFIX.length);
    const onFailed = (): void => this.#dismissIfIdle(name, queue);
    this.#forwarders.set(name, forwarder);
    forwarder.connect({
      ...RETURN_COURSE,
      session: { newSender: () => new BorrowedLink({ nodes: this.#nodes, clock, id, link: uniqueName(), onFailed }) },
      remote: { offeredCapabilities: [Capability.forwarding] },
      adapt: (_, facts) => editsForReturn(facts),
    });
  }

  /** A producer that is open looks up no address, so nothing would tell of its next message. */
  #dismissIfIdle(name: string, queue: Queue): void {
    if (!queue.isEmpty || this.#router.catalogue.find({ kind: "queue", name })?.producers.size) return;
    this.#forwarders.get(name)?.stop();
    this.#forwarders.delete(name);
  }
}
