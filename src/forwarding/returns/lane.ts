// The way back over one connection between two brokers. It works alike at both ends, since a reply may want a reply.

import type { Connection } from "../../amqp/connection.ts";
import { RETURN_LINK } from "../../amqp/extensions.ts";
import type { Open } from "../../amqp/performatives.ts";
import type { Receiver } from "../../amqp/receiver.ts";
import type { Sender } from "../../amqp/sender.ts";
import type { Session } from "../../amqp/session.ts";
import type { Task } from "../../base/clock.ts";
import type { Visit } from "../../protocols/service.ts";
import type { Outbound, Outboxes } from "../../router/outbound.ts";
import type { Queue } from "../../router/queue.ts";
import type { Router } from "../../router/router.ts";
import { DEFAULT_RETRY } from "../backoff.ts";
import { Forwarder } from "../forwarder.ts";
import { QUEUE_PREFIX, type Signer } from "./addresses.ts";
import { Reception, type ReceptionHost } from "./reception.ts";
import { ReplyEdits } from "./reply-edits.ts";

export interface Site {
  readonly connection: Connection;
  readonly remote: Open;
  /** For operators. */
  readonly peer: string;
  readonly knowsSegments: boolean;
}

/** A shard's queues of replies and reports for other sites, and its lanes to those. */
export interface WaysBack extends Outboxes {
  /** What this broker knows a site by. It is the same after a restart. */
  idOf(owner: readonly string[]): string;
  /** Takes the place of any earlier connection to that site, which may not have been seen to end yet. */
  open(id: string, site: Site): Lane;
  /** Undefined while the queue's site is not connected. */
  forwarderOf(queue: string): Forwarder | undefined;
}

export const RETURN_COURSE = {
  address: undefined,
  properties: new Map([[RETURN_LINK, true]]),
  quality: "exactly-once",
} as const;

const OUTBOUND: Outbound = {};

export class Lane implements Visit {
  readonly id: string;
  readonly site: Site;
  readonly edits: ReplyEdits;
  /** For the links on which replies go to the site. */
  readonly session: Pick<Session, "newSender">;
  readonly #newReception: () => Reception;
  readonly #onClosed: Task;
  #reception: Reception | undefined;
  #isClosed = false;

  constructor(host: ReceptionHost, signer: Signer, id: string, site: Site, onClosed: Task) {
    let session: Session | undefined;
    this.id = id;
    this.site = site;
    this.edits = new ReplyEdits(signer, id);
    this.session = {
      newSender(name) {
        session ??= site.connection.beginSession();
        return session.newSender(name);
      },
    };
    this.#newReception = () => new Reception(host, signer, { ...site, id });
    this.#onClosed = onClosed;
  }

  onLink(link: Sender | Receiver): boolean {
    const { target, properties } = link.remote!;
    if (!link.isReceiver || target?.kind !== "target" || properties?.get(RETURN_LINK) !== true) return false;
    if (this.#isClosed) return false;
    this.#reception ??= this.#newReception();
    this.#reception.accept(link);
    return true;
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#onClosed();
    this.#reception?.close();
  }
}

export function outboundOfReturns(name: string): Outbound | undefined {
  return name.startsWith(QUEUE_PREFIX) ? OUTBOUND : undefined;
}

export function returnForwarder(router: Router, queue: Queue, peer: string): Forwarder {
  // One full queue over there must not hold up everybody's replies.
  return new Forwarder(router, { id: "return", queue, peer, whenFarFull: "give-up", retry: DEFAULT_RETRY });
}
