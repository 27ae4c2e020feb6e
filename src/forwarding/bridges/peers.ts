// What differs between the brokers that a bridge meets: how each is addressed, and which quality it can give.

import { Capability } from "../../amqp/extensions.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Wire } from "../../client/wire.ts";
import type { DestinationKind } from "../../router/shard.ts";
import { offersExactlyOnce } from "../forwarder.ts";
import type { Quality } from "../quality.ts";
import type { BridgeDefinition, Side } from "./definition.ts";

export interface FarAddress {
  readonly address: string;
  readonly kind: DestinationKind | undefined;
}

/** How a bridge keeps its quality at one end. */
export type Method = "numbers" | "two-phase" | "ids" | "plain";

export interface Terms {
  readonly quality: Quality;
  readonly method: Method;
}

/** So that one bridge fits any of them, a name and its kind mean the same for all. */
export function addressAt(wire: Wire, { address: name, kind }: FarAddress, side: Side): FarAddress {
  // A Waybill knows what a bare name stands for. Artemis would make a topic of it, and drop what nobody subscribes to.
  if (wire.product !== "RabbitMQ")
    return { address: name, kind: kind ?? (wire.offers(Capability.xa) ? undefined : "queue") };
  const own = /^\/?((queues|exchanges)\/.+)$/s.exec(name)?.[1];
  const address = `/${own ?? `${kind === "topic" ? "exchanges" : "queues"}/${encodeURIComponent(name)}`}`;
  if (side === "target" || address.startsWith("/queues/")) return { address, kind: undefined };
  const problem = `RabbitMQ lets nobody subscribe to the exchange ${quote(address)}.`;
  throw new WaybillError("NOT_SUPPORTED", `${problem} Bind a queue to it, and make that the source.`);
}

/** Throws if the peer cannot give the quality, and the bridge may not do with less. */
export function termsWith(wire: Wire, definition: BridgeDefinition, side: Side): Terms {
  const { quality } = definition;
  if (quality === "at-least-once") return { quality, method: "plain" };
  // A Waybill that sent a message as settled would send it again if it crashed just then.
  if (side === "source" && wire.offers(Capability.xa)) return { quality, method: "two-phase" };
  if (quality === "at-most-once") return { quality, method: "plain" };
  if (side === "target" && offersExactlyOnce(wire.remote!)) return { quality, method: "numbers" };
  const peer = `The ${side}, ${wire.product === undefined ? "which is no Waybill" : quote(wire.product)},`;
  if (side === "source") {
    if (definition.sourceIdsAreUnique) return { quality, method: "ids" };
    const problem = `${peer} delivers again whatever it has not seen accepted`;
    return degraded(definition, problem, "sourceIdsAreUnique if each message has a message-id of its own");
  }
  if (wire.product === "RabbitMQ") return degraded(definition, `${peer} cannot tell a message that it already has`);
  if (definition.targetDetectsDuplicates) return { quality, method: "ids" };
  const problem = `${peer} does not say whether it can tell a message that it already has`;
  return degraded(definition, problem, "targetDetectsDuplicates if it drops repeats by _AMQ_DUPL_ID");
}

/** A bridge only ever degrades to repeating messages, never to losing them. */
export function degraded({ quality, allowDegrade }: BridgeDefinition, problem: string, remedy?: string): Terms {
  if (allowDegrade) return { quality: "at-least-once", method: "plain" };
  const remedies = `Set quality to at-least-once, or set allowDegrade${remedy ? `; or set ${remedy}` : ""}.`;
  throw new WaybillError("NOT_SUPPORTED", `${problem}, so the bridge cannot give ${quality}. ${remedies}`);
}
