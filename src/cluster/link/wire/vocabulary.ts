// The records and notices by which a node uses a shard on another. A change here is a new version of the protocol.

import { decodeValue } from "../../../amqp/decode.ts";
import { Reader } from "../../../amqp/reader.ts";
import { Writer } from "../../../amqp/writer.ts";
import { MIB } from "../../../base/bytes.ts";
import { WaybillError } from "../../../base/errors.ts";
import type { EarlierTemporary } from "../../../router/client.ts";
import type { TransactionHold } from "../../../router/holds.ts";
import type { HeldSeriesRequest } from "../../../router/series.ts";
import type {
  Abandon,
  Address,
  ClientDetails,
  ConsumerRequest,
  DestinationKind,
  Lifetime,
  ProducerRequest,
  Routing,
  Settlement,
  ShardProducer,
  SubscriptionName,
  User,
} from "../../../router/shard.ts";
import type { Resumed, Resumption } from "../tenure.ts";
import { errorFrom, type PlainError, plainError } from "./exchange.ts";

/** Every field has 4 bytes, unless it says otherwise. */
export const Kind = {
  /** Token, transaction, number in the series (6 bytes), and the message or, after pieces, its head. */
  send: 2,
  firstPiece: 3,
  piece: 4,
  /** JSON, which holds for the sends that follow. Empty for none. */
  routing: 5,
  /** The first of a run of tokens, and their count. */
  confirmed: 6,
  /** The sends and the bytes that the shard has taken in since the last, and its credit limit. */
  progress: 7,
  /** Tag, size of the message (6 bytes), whether it is the last piece (1 byte), and the piece. */
  delivery: 8,
  /** The first tag that may not be used, and the bytes that have been passed on in all. */
  grant: 9,
  /** Transaction, the first of a run of tags, their count, and whether a rollback keeps them (1 byte). */
  accepted: 10,
} as const;

export const SEND_FIELD_BYTES = 14;
export const DELIVERY_FIELD_BYTES = 11;
export const ACCEPTED_FIELD_BYTES = 13;
/** The bytes of deliveries that may be on their way to one consumer, or waiting at its node. */
export const DELIVERY_WINDOW_BYTES = MIB;
/** In place of the handle of a transaction or a series. */
export const NONE = 0;

type Notice<Is extends string, Fields = unknown> = { readonly is: Is } & Readonly<Fields>;
/** `handle` is for what it makes. */
type Opening<Is extends string, Fields = unknown> = Notice<Is, Fields & { handle: number }>;

/** A node that has no lease gives no incarnation. */
export type ToNode =
  | Opening<"attach", { shard: string; incarnation: number | undefined }>
  | Notice<"ask", { kind: string; request: unknown }>;

export type ToTenure =
  | Opening<"admit", { details: Omit<ClientDetails, "onReplaced"> }>
  | Notice<"flush" | "detach">
  | Notice<"recover", { user: User; only?: string | undefined }>
  | Notice<"decide", { xid: string; commit: boolean; user: User }>;
export type FromTenure = Notice<"pause" | "leave" | "ended">;

export type ToClient =
  | Opening<"series", { request: Omit<HeldSeriesRequest, "onReplaced"> }>
  | Opening<"producer", { request: Omit<ProducerRequest, "series">; series: number }>
  | Opening<"consumer", { request: ConsumerRequest; from: Resumption }>
  | Opening<"temporary", { kind: DestinationKind; lifetime: Lifetime; earlier: EarlierTemporary | undefined }>
  | Opening<"begin">
  | Opening<"resume", { hold: TransactionHold }>
  | Notice<"checkBars", { address: Address }>
  | Notice<"findSubscription" | "unsubscribe", { name: SubscriptionName }>
  | Notice<"flush" | "close">;

export type ProducerOpened = Pick<ShardProducer, "kind" | "wantsReplyTo"> & { readonly limit: number };

export interface ConsumerOpened {
  readonly kind: DestinationKind;
  readonly isBrowser: boolean;
  readonly gone: Resumed["gone"];
}

/** From a client or a series that has been replaced, and from a producer or consumer whose destination is gone. */
export type Closed = Notice<"closed", { error: PlainError }>;

export type ToSeries = Notice<"close", { forget: boolean }>;

export type ToTransaction =
  | Notice<"fail", { error: PlainError }>
  | Notice<"hold">
  | Notice<"rollBack", { claimed: "fail" | "mark" }>
  | Notice<"commit", { xid: string | undefined; series: number; number: number }>;

export type ToProducer = Notice<"discardPieces" | "close">;
export type FromProducer = Closed | Notice<"refused", { token: number; error: PlainError }>;

/** `nextTag` is the first that the client has not been given. */
export type ToConsumer =
  | Notice<"settle", { tag: number; how: PlainSettlement; transaction: number; keep: boolean }>
  | Notice<"drain", { drain: number | undefined }>
  | Notice<"recall" | "hold", { nextTag: number }>
  | Notice<"close", { nextTag: number; unsettled: Abandon }>;
export type FromConsumer = Closed | Notice<"empty", { drain: number }> | Notice<"lapsed" | "late", { tag: number }>;

/** The annotations are AMQP values, in base 64. */
type PlainSettlement = Settlement & { readonly encoded?: readonly (readonly [string, string])[] };

export function plainSettlement(how: Settlement): PlainSettlement {
  if (how.kind !== "return" || how.annotations === undefined) return how;
  const encoded = Array.from(how.annotations, ([key, value]) => {
    const out = new Writer();
    out.value(value);
    return [key, out.take().toString("base64")] as const;
  });
  return { ...how, annotations: undefined, encoded };
}

export function settlementFrom({ encoded, ...how }: PlainSettlement): Settlement {
  if (how.kind !== "return" || encoded === undefined) return how;
  const entries = encoded.map(([key, text]) => {
    const bytes = Buffer.from(text, "base64");
    return [key, decodeValue(new Reader().reset(bytes, 0, bytes.length))] as const;
  });
  return { ...how, annotations: new Map(entries) };
}

export type PlainRouting = Routing & { readonly refusal?: PlainError };

export function plainRouting(routing: Routing): PlainRouting {
  const { replyTo } = routing;
  return replyTo instanceof WaybillError ? { ...routing, replyTo: undefined, refusal: plainError(replyTo) } : routing;
}

export function routingFrom({ refusal, ...routing }: PlainRouting): Routing {
  return refusal === undefined ? routing : { ...routing, replyTo: errorFrom(refusal) };
}
