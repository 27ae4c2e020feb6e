// A client's request, which outlasts the bytes that it came in, and its answer.

import { type ErrorCode, WaybillError } from "../../base/errors.ts";
import type { DestinationKind } from "../../session/session.ts";
import type { PacketOutput } from "./output.ts";
import { DestinationType, Status } from "./wire/constants.ts";
import { malformed } from "./wire/java-input.ts";
import type { Packet } from "./wire/packet.ts";
import { int, type Properties, type PropertyValues } from "./wire/properties.ts";

/** The status picks the client's exception. With any other, it shows the reason. */
const STATUSES: Partial<Record<ErrorCode, number>> = {
  CLIENT_ID_IN_USE: Status.conflict,
  DELETED: Status.notFound,
  LIMIT_EXCEEDED: Status.resourceFull,
  LOGIN_REFUSED: Status.invalidLogin,
  MESSAGE_TOO_LARGE: Status.tooLarge,
  NOT_ALLOWED: Status.forbidden,
  NOT_FOUND: Status.notFound,
  NOT_SUPPORTED: Status.notImplemented,
  SELECTOR_INVALID: Status.badRequest,
  STORE_FULL: Status.resourceFull,
  USAGE: Status.badRequest,
};

export const OK = { JMQStatus: int(Status.ok) };

export function refusalOf(error: WaybillError, status = STATUSES[error.code] ?? Status.error): PropertyValues {
  return { JMQStatus: int(status), JMQReason: error.message };
}

export class Request {
  readonly properties: Properties;
  readonly correlation: number;
  readonly #output: PacketOutput;
  /** 0 if the client wants none. */
  readonly #replyType: number;

  constructor(packet: Packet, output: PacketOutput) {
    this.properties = packet.properties();
    this.correlation = packet.correlation;
    this.#output = output;
    this.#replyType = packet.wantsReply ? packet.type + 1 : 0;
  }

  id(property: string): number {
    return this.properties.number(property) ?? 0;
  }

  /** As the client spells it. */
  destination(): { readonly name: string; readonly kind: DestinationKind } {
    const name = this.properties.text("JMQDestination");
    if (name === undefined) throw malformed("a request names no destination");
    return { name, kind: this.id("JMQDestType") & DestinationType.queue ? "queue" : "topic" };
  }

  answer(properties?: PropertyValues, body?: Uint8Array): void {
    if (this.#replyType === 0) return;
    const all = properties === undefined ? OK : { ...OK, ...properties };
    this.#output.control({ type: this.#replyType, correlation: this.correlation, properties: all, body });
  }

  refuse(error: WaybillError, status?: number): void {
    this.answer(refusalOf(error, status));
  }

  conclude(result: unknown): void {
    if (result instanceof WaybillError) this.refuse(result);
    else this.answer();
  }
}
