// The queues in which replies and reports wait for the sites that their originals came from, one for each.
// Such a queue is drained over whichever connection joins the two brokers, so the far side needs no setting for it.

import type { Connection } from "../../amqp/connection.ts";
import type { Open } from "../../amqp/performatives.ts";
import { RESERVED_PREFIX, RETURN_PREFIX } from "../../base/name-pattern.ts";
import type { Visit, Visits } from "../../protocols/service.ts";
import type { Outbound, Outboxes } from "../../router/outbound.ts";
import type { Router } from "../../router/router.ts";
import type { Address } from "../../router/shard.ts";
import { parseReturnAddress, remembering, Signer } from "./addresses.ts";
import { farIdIn, Lane, type Site } from "./lane.ts";

const QUEUE_PREFIX = `${RESERVED_PREFIX}return.`;
const OUTBOUND: Outbound = {};

export class Returns implements Outboxes, Visits {
  readonly #router: Router;
  readonly #signer: Signer;
  /** By the name of their queue. */
  readonly #lanes = new Map<string, Lane>();
  readonly #queueFor = remembering((address) => {
    const id = parseReturnAddress(address)?.id;
    return id !== undefined && this.#signer.hasMade(id) ? QUEUE_PREFIX + id : undefined;
  });

  constructor(router: Router) {
    const { catalogue } = router;
    this.#router = router;
    this.#signer = new Signer(router);
    catalogue.outboxes.push(this);
    if (!this.isInUse) return;
    for (const destination of catalogue.destinations("queue")) {
      if (destination.name.startsWith(QUEUE_PREFIX)) catalogue.review(destination);
    }
  }

  get isInUse(): boolean {
    return this.#signer.hasSecret;
  }

  outboundOf(name: string): Outbound | undefined {
    return name.startsWith(QUEUE_PREFIX) ? OUTBOUND : undefined;
  }

  detourOf({ name }: Address): string | undefined {
    const queue = name.startsWith(RETURN_PREFIX) ? this.#queueFor(name) : undefined;
    if (queue !== undefined) this.#lanes.get(queue)?.wake();
    return queue;
  }

  laneOf(queue: string): Lane | undefined {
    return this.#lanes.get(queue);
  }

  /** What this broker knows a site by. It is the same after a restart. */
  idOf(owner: readonly string[]): string {
    return this.#signer.idOf(owner);
  }

  /** Takes the place of any earlier connection to that site, which may not have been seen to end yet. */
  open(id: string, site: Site): Lane {
    const queue = QUEUE_PREFIX + id;
    this.#lanes.get(queue)?.close();
    const lane = new Lane(this.#router, this.#signer, {
      ...site,
      id,
      queue,
      onClosed: () => this.#lanes.delete(queue),
    });
    this.#lanes.set(queue, lane);
    return lane;
  }

  receive(user: string, peer: string, remote: Open, connection: Connection): Visit | undefined {
    const farId = farIdIn(remote.properties);
    if (farId === undefined) return undefined;
    const lane = this.open(this.idOf(["visitor", user, farId]), { connection, remote, peer, knowsSegments: true });
    lane.learnFarId(remote.properties);
    return lane;
  }
}
