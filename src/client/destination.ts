// The ways to name a queue or topic, and how each is put to a broker.

import { WaybillError } from "../base/errors.ts";
import { TEMPORARY_PREFIX } from "../base/name-pattern.ts";

/** An address, such as `orders` or `/topic/prices`, which reaches the broker unchanged; or a name with its kind. */
export type Destination = string | { readonly address: string } | NamedDestination;

export interface NamedDestination {
  readonly kind: "queue" | "topic";
  readonly name: string;
  /** Whether it lasts only as long as the connection that made it. */
  readonly temporary?: boolean | undefined;
}

/** Anyone may send to it, but only its connection may receive. A reconnection empties it and changes its `name`. */
export interface TemporaryDestination extends NamedDestination, AsyncDisposable {
  readonly temporary: true;
  delete(): Promise<void>;
}

/** In the order of their numbers in the annotation `x-opt-jms-reply-to`. */
const CAPABILITIES = ["queue", "topic", "temporary-queue", "temporary-topic"];

export function isDestination(value: unknown): value is Destination {
  if (typeof value === "string") return value !== "";
  const { address, kind, name } = (value ?? {}) as Partial<NamedDestination> & { address?: unknown };
  if (address !== undefined) return typeof address === "string" && address !== "";
  return (kind === "queue" || kind === "topic") && typeof name === "string" && name !== "";
}

export function requireDestination(value: unknown): void {
  if (isDestination(value)) return;
  const remedy = 'Give an address, or an object such as { kind: "queue", name: "orders" }.';
  throw new WaybillError("ADDRESS_INVALID", `That is not a destination. ${remedy}`);
}

export function addressOf(destination: Destination): string {
  if (typeof destination === "string") return destination;
  return isNamed(destination) ? destination.name : destination.address;
}

export function isNamed(destination: Destination | undefined): destination is NamedDestination {
  return typeof destination === "object" && (destination as { address?: string }).address === undefined;
}

export function isTemporary(destination: Destination): boolean {
  return (isNamed(destination) && destination.temporary) || addressOf(destination).startsWith(TEMPORARY_PREFIX);
}

/** Whether a reply failed only because the temporary destination that it was for has ended. */
export function askerHasGone(replyTo: Destination, { code }: WaybillError): boolean {
  return isTemporary(replyTo) && (code === "NOT_FOUND" || code === "DELETED");
}

export function kindNumberOf({ kind, temporary }: NamedDestination): number {
  return (kind === "topic" ? 1 : 0) + (temporary ? 2 : 0);
}

export function destinationOf(name: string, kindNumber: number | undefined): Destination {
  if (kindNumber === undefined || CAPABILITIES[kindNumber] === undefined) return name;
  return { kind: kindNumber % 2 === 1 ? "topic" : "queue", name, ...(kindNumber >= 2 && { temporary: true }) };
}

export function terminusOf(destination: Destination): { address: string; capabilities: string[] | undefined } {
  const capabilities = isNamed(destination) ? [CAPABILITIES[kindNumberOf(destination)]!] : undefined;
  return { address: addressOf(destination), capabilities };
}
