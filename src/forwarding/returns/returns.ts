// The queues in which replies and reports wait for the sites that their originals came from, one for each.
// Such a queue is drained over whichever connection joins the two brokers, so the far side needs no setting for it.

import type { Connection } from "../../amqp/connection.ts";
import type { Open } from "../../amqp/performatives.ts";
import type { Visit, Visits } from "../../protocols/service.ts";
import type { Outbound, Outboxes } from "../../router/outbound.ts";
import type { Router } from "../../router/router.ts";
import type { Address } from "../../router/shard.ts";
import { QUEUE_PREFIX, queueFinder, type Secret, Signer } from "./addresses.ts";
import { farIdIn, Lane, type Site } from "./lane.ts";

const SECRET = "secret";
const OUTBOUND: Outbound = {};

export class Returns implements Outboxes, Visits {
  readonly #router: Router;
  readonly #signer: Signer;
  /** By the name of their queue. */
  readonly #lanes = new Map<string, Lane>();
  readonly #queueFor: (address: string) => string | undefined;

  constructor(router: Router) {
    const { catalogue } = router;
    this.#router = router;
    this.#signer = new Signer(secretOf(router));
    this.#queueFor = queueFinder(this.#signer);
    catalogue.outboxes.push(this);
    if (!this.isInUse) return;
    for (const destination of catalogue.destinations("queue")) {
      if (destination.name.startsWith(QUEUE_PREFIX)) catalogue.review(destination);
    }
  }

  get isInUse(): boolean {
    return this.#signer.secret.exists();
  }

  outboundOf(name: string): Outbound | undefined {
    return name.startsWith(QUEUE_PREFIX) ? OUTBOUND : undefined;
  }

  detourOf({ name }: Address): string | undefined {
    const queue = this.#queueFor(name);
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

/** A broker that has never forwarded or been forwarded to has none. */
function secretOf({ forwarding: ledger, uniqueName }: Router): Secret {
  const exists = (): boolean => ledger.find(SECRET) !== undefined;
  return {
    exists,
    read() {
      if (!exists()) ledger.save(ledger.add(SECRET, { text: uniqueName() }));
      return ledger.find(SECRET)!.note.text;
    },
  };
}
