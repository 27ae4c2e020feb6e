// The queues in which replies and reports wait for the sites that their originals came from, one for each.
// Such a queue is drained over whichever connection joins the two brokers, so the far side needs no setting for it.

import type { Connection } from "../../amqp/connection.ts";
import type { Open } from "../../amqp/performatives.ts";
import { coalesce, type Task } from "../../base/clock.ts";
import type { Visit, Visits } from "../../protocols/service.ts";
import type { Router } from "../../router/router.ts";
import type { Address } from "../../router/shard.ts";
import type { Forwarder } from "../forwarder.ts";
import { QUEUE_PREFIX, queueFinder, type Secret, Signer } from "./addresses.ts";
import { Lane, outboundOfReturns, RETURN_COURSE, returnForwarder, type Site, type WaysBack } from "./lane.ts";
import { farIdIn } from "./reply-edits.ts";

const SECRET = "secret";

interface Way {
  readonly lane: Lane;
  /** Its queue may have come into being. */
  readonly wake: Task;
  /** There once something has been sent to its queue. */
  forwarder?: Forwarder;
}

export class Returns implements WaysBack, Visits {
  readonly outboundOf = outboundOfReturns;
  readonly #router: Router;
  readonly #signer: Signer;
  /** By the name of their queue. */
  readonly #ways = new Map<string, Way>();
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

  detourOf({ name }: Address): string | undefined {
    const queue = this.#queueFor(name);
    const way = queue === undefined ? undefined : this.#ways.get(queue);
    if (way?.forwarder === undefined) way?.wake();
    return queue;
  }

  forwarderOf(queue: string): Forwarder | undefined {
    return this.#ways.get(queue)?.forwarder;
  }

  idOf(owner: readonly string[]): string {
    return this.#signer.idOf(owner);
  }

  open(id: string, site: Site): Lane {
    const queue = QUEUE_PREFIX + id;
    this.#ways.get(queue)?.lane.close();
    const onClosed = (): void => {
      way.forwarder?.stop();
      this.#ways.delete(queue);
    };
    const lane = new Lane(this.#router, this.#signer, id, site, onClosed);
    const way: Way = { lane, wake: coalesce(this.#router.clock, () => this.#drain(queue, way)) };
    this.#ways.set(queue, way);
    way.wake();
    return lane;
  }

  receive(user: string, peer: string, remote: Open, connection: Connection): Visit | undefined {
    const farId = farIdIn(remote.properties);
    if (farId === undefined) return undefined;
    const lane = this.open(this.idOf(["visitor", user, farId]), { connection, remote, peer, knowsSegments: true });
    lane.edits.learnFarId(remote.properties);
    return lane;
  }

  #drain(name: string, way: Way): void {
    const { site, session, edits } = way.lane;
    const queue = this.#router.catalogue.find({ kind: "queue", name })?.queues[0];
    if (queue === undefined || way.forwarder !== undefined || this.#ways.get(name) !== way) return;
    way.forwarder = returnForwarder(this.#router, queue, site.peer);
    way.forwarder.connect({
      ...RETURN_COURSE,
      ...site,
      session,
      onAttached: ({ properties }) => edits.learnFarId(properties),
      adapt: edits.forReturning,
    });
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
