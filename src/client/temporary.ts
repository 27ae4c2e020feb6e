// A temporary destination, which lives as long as the link that made it and is made again after a reconnection.

import type { Target } from "../amqp/performatives.ts";
import type { Sender, SenderHandler } from "../amqp/sender.ts";
import { scalar, type Value } from "../amqp/values.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { type Destination, type TemporaryDestination, terminusOf } from "./destination.ts";
import { unsupported } from "./failures.ts";
import { KeptLink } from "./kept-link.ts";
import type { Line } from "./line.ts";
import { ignore } from "./waiting.ts";
import type { Wire } from "./wire.ts";

const DELETE_ON_CLOSE: Value = { type: "described", descriptor: scalar("ulong", 0x2bn), value: [] };

export class Temporary extends KeptLink<Sender> implements SenderHandler, TemporaryDestination {
  readonly kind: "queue" | "topic";
  readonly temporary = true;
  name = "";
  readonly #onGone: (error: WaybillError) => void;

  /** `onGone` is told each time that the destination is lost with its wire. */
  constructor(line: Line, kind: "queue" | "topic", onGone: (error: WaybillError) => void) {
    super(line);
    this.kind = kind;
    this.#onGone = onGone;
  }

  /** Whether a link to the destination can be asked for now. Throws if it never can. */
  static isReady(destination: Destination, line: Line): boolean {
    if (!(destination instanceof Temporary) || destination.line !== line) return true;
    if (destination.failure !== undefined) throw destination.failure;
    return destination.isAttached;
  }

  async delete(): Promise<void> {
    const deleted = new WaybillError("DELETED", `The temporary ${this.kind} has been deleted. Make a new one.`);
    await this.end(deleted).catch(ignore);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.delete();
  }

  protected attach(wire: Wire): Sender {
    const link = wire.session.newSender(this.line.newName());
    const { capabilities } = terminusOf(this);
    const dynamicNodeProperties = new Map([["lifetime-policy", DELETE_ON_CLOSE]]);
    const target = { kind: "target", dynamic: true, dynamicNodeProperties, capabilities } as const;
    link.attach({ source: { kind: "source" }, target }, this);
    return link;
  }

  override onAttached(): void {
    const { address } = this.link!.remote!.target as Target;
    if (address === undefined) {
      this.end(unsupported("temporary destinations")).catch(ignore);
      return;
    }
    this.name = address;
    super.onAttached();
    this.line.restoreLinks();
  }

  override onLost(cause: WaybillError): void {
    const wasMade = this.link?.remote !== undefined;
    super.onLost(cause);
    const message = `The temporary ${this.kind} ${quote(this.name)} was lost with the connection, and so were its messages.`;
    if (wasMade) this.#onGone(new WaybillError("CONNECTION_LOST", message, { cause }));
  }

  override onRefused(error: WaybillError): void {
    super.onRefused(error);
    if (this.failure === undefined) this.onFailed(error);
    else this.line.restoreLinks();
  }

  onSendable(): void {}

  onOutcome(): void {}
}
