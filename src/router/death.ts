// What becomes of a message that dies: it is dropped, or moved to the dead message queue in one atomic change.

import { scalar, type Value } from "../amqp/values.ts";
import type { Edits } from "../message/edit.ts";
import type { Envelope } from "../message/envelope.ts";
import { deathWishOf } from "../message/jms-fields.ts";
import { Feedback, Reason } from "../message/mq/constants.ts";
import type { Pressure } from "../store/pressure.ts";
import { type Row, RowFlag } from "../store/row.ts";
import type { RouterContext } from "./context.ts";
import { factsOf, JsonNote } from "./facts.ts";
import type { Policy } from "./policy.ts";

export const DEAD_MESSAGE_QUEUE = "mq.sys.dmq";
export const COULD_NOT_BE_PUT = "The report could not be put.";
const LONGEST_EXCEPTION = 4096;

/** All that `deathEdits` may add. */
export const DeathProperty = {
  reason: "JMS_SUN_DMQ_UNDELIVERED_REASON",
  timestamp: "JMS_SUN_DMQ_UNDELIVERED_TIMESTAMP",
  comment: "JMS_SUN_DMQ_UNDELIVERED_COMMENT",
  exception: "JMS_SUN_DMQ_UNDELIVERED_EXCEPTION",
  truncated: "JMS_SUN_DMQ_BODY_TRUNCATED",
  producingBroker: "JMS_SUN_DMQ_PRODUCING_BROKER",
  deadBroker: "JMS_SUN_DMQ_DEAD_BROKER",
  deliveryCount: "JMS_SUN_DMQ_DELIVERY_COUNT",
  destination: "JMS_WAYBILL_DMQ_DESTINATION",
  subscription: "JMS_WAYBILL_DMQ_SUBSCRIPTION",
} as const;

export interface Death {
  readonly reason: "UNDELIVERABLE" | "EXPIRED" | "OLDEST" | "LOW_PRIORITY";
  readonly comment: string;
  /** For its report. */
  readonly feedback: number;
  readonly exception?: string | undefined;
}

export const BY_EXPIRY: Death = { reason: "EXPIRED", comment: "The message expired.", feedback: Feedback.expiry };

export function undeliverable(comment: string, exception?: string, feedback: number = Reason.backedOut): Death {
  return { reason: "UNDELIVERABLE", comment, exception, feedback };
}

export function isKept(row: Row, { reason }: Death, policy: Policy): boolean {
  if (row.has(RowFlag.keepIfDead | RowFlag.dropIfDead)) return row.has(RowFlag.keepIfDead);
  return reason === "EXPIRED" ? policy.keepExpired || policy.outbound?.whenExpired === "redirect" : policy.keepDead;
}

export function isLogged(row: Row, { deadMessages }: RouterContext): boolean {
  return row.has(RowFlag.logIfDead) || (deadMessages.log && !row.has(RowFlag.quietIfDead));
}

/** The flags for what the sender asks, so that a death need not read the message. */
export function deathFlagsOf(message: Envelope): number {
  const keep = deathWishOf(message, "keep");
  const log = deathWishOf(message, "log");
  const keepFlag = keep === undefined ? 0 : keep ? RowFlag.keepIfDead : RowFlag.dropIfDead;
  return keepFlag | (log === undefined ? 0 : log ? RowFlag.logIfDead : RowFlag.quietIfDead);
}

export function deathEdits(
  context: RouterContext,
  message: Envelope,
  death: Death,
  { address, subscription }: { readonly address: string; readonly subscription?: string | undefined },
  failures: number,
): Edits {
  const withoutBody = deathWishOf(message, "truncate") ?? context.deadMessages.truncateBody;
  const applicationProperties = new Map<string, Value | undefined>()
    .set(DeathProperty.reason, death.reason)
    .set(DeathProperty.timestamp, scalar("long", BigInt(Math.floor(context.clock.now()))))
    .set(DeathProperty.comment, death.comment)
    .set(DeathProperty.truncated, withoutBody)
    .set(DeathProperty.producingBroker, context.brokerName)
    .set(DeathProperty.deadBroker, context.brokerName)
    .set(DeathProperty.destination, address)
    .set(DeathProperty.subscription, subscription)
    .set(DeathProperty.exception, death.exception?.slice(0, LONGEST_EXCEPTION));
  if (death.reason === "UNDELIVERABLE") applicationProperties.set(DeathProperty.deliveryCount, scalar("int", failures));
  // Stated, so that it is stored even if it died in a queue that stores nothing.
  return { durable: message.durable, applicationProperties, withoutBody, ttl: 0 };
}

/** A dead message starts afresh, and in no unit, so that an operator can take any of them. Segments still join. */
export function asDeadMessage(copy: Row, withoutBody: boolean): Row {
  if (withoutBody) copy.note = undefined;
  const { place, dataBytes } = factsOf(copy);
  const isSegment = place?.segment !== undefined;
  copy.flags &= RowFlag.persistent | RowFlag.pieces | RowFlag.verbatim;
  copy.failures = 0;
  copy.expiresAt = 0;
  copy.dueAt = 0;
  copy.key = isSegment ? { name: place.groupId } : undefined;
  copy.note = copy.note && new JsonNote({ place: isSegment ? { ...place, isLoose: true } : undefined, dataBytes });
  if (isSegment) copy.flags |= RowFlag.group;
  return copy;
}

/** Keeping an expired message means writing it again, which must wait for room like any other send. */
export function expiryMustWait(expired: Row, policy: Policy, pressure: Pressure): boolean {
  return pressure.state === "red" && isKept(expired, BY_EXPIRY, policy);
}
