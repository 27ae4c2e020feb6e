// What a link's adapter needs of its connection.

import type { Link } from "../../amqp/link.ts";
import type { Source, Target } from "../../amqp/performatives.ts";
import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Reply, Session, Temporary } from "../../session/session.ts";
import type { OpenTransactions } from "./open-transactions.ts";
import { kindOf, lifetimeOf } from "./terminus.ts";

export interface LinkContext extends SendingContext {
  readonly session: Session;
  /** What the client's library calls itself. */
  readonly product: string | undefined;
}

/** As much as a link on which the peer sends needs. */
export interface SendingContext {
  readonly session: Pick<Session, "maxBodyBytes" | "openSeries" | "openProducer" | "createTemporary">;
  /** Set if the peer is a broker that takes replies and reports back. */
  readonly returnId: string | undefined;
  readonly transactions: OpenTransactions;
  /** True once the broker itself is ending the connection in order to stop. */
  readonly stopping: boolean;
  /** Reads no more frames until the returned function is called. */
  hold(): Task;
  /** Refuses or closes the link, and logs why. */
  refuse(link: Link, error: WaybillError): void;
}

/** A reply that reads no frames until it comes, and refuses the link if it is an error. */
export function awaiting<T>(
  context: SendingContext,
  link: Link,
  onResult: (result: T) => void,
  onRefusal?: Task,
): Reply<T> {
  const release = context.hold();
  return (result) => {
    release();
    if (!(result instanceof WaybillError)) return onResult(result);
    onRefusal?.();
    context.refuse(link, result);
  };
}

/** Calls back with the terminus as it is or, if it is dynamic, with the address of a new temporary destination. */
export function withAddress<T extends Source | Target>(
  context: SendingContext,
  link: Link,
  terminus: T,
  proceed: (addressed: T, temporary: Temporary | undefined) => void,
  onRefusal?: Task,
): void {
  if (!terminus.dynamic) {
    proceed(terminus, undefined);
    return;
  }
  const addressed = (temporary: Temporary): void => proceed({ ...terminus, address: temporary.name }, temporary);
  const created = awaiting(context, link, addressed, onRefusal);
  context.session.createTemporary(kindOf(terminus) ?? "queue", lifetimeOf(terminus), created);
}
