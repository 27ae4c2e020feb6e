// The link on which a session declares and ends its transactions.

import type { Composite } from "../amqp/composite.ts";
import { Descriptor } from "../amqp/descriptors.ts";
import { type DeliveryState, declare } from "../amqp/performatives.ts";
import type { WaybillError } from "../base/errors.ts";
import type { Fate } from "./numbering.ts";
import { Outbox } from "./outbox.ts";
import { Parcel } from "./parcel.ts";
import { Deferred } from "./waiting.ts";

/** The broker's answer or, if that was lost, what is known of the command; or why the client gave up on it. */
export type Answer = DeliveryState | { readonly kind: Fate } | { readonly kind: "failed"; error: WaybillError };

class Command extends Parcel {
  readonly answer = new Deferred<Answer>();
  isDeclare = false;

  /** A close would roll back the transaction that a declare begins. */
  override get holdsUpClose(): boolean {
    return !this.isDone && !this.isDeclare;
  }

  onAnswer(state: Answer | undefined): void {
    this.isDone = true;
    this.answer.resolve(state ?? { kind: "unknown" });
  }

  fail(error: WaybillError): void {
    this.onAnswer({ kind: "failed", error });
  }

  /** A transaction's id ends with its link, so no command is ever sent on the next. */
  outlastsLink(wasSent: boolean): boolean {
    if (wasSent && this.number > 0) return true;
    this.onAnswer({ kind: wasSent ? "unknown" : "no-effect" });
    return false;
  }

  mustGoAgain(fate: Fate): boolean {
    this.onAnswer({ kind: fate });
    return false;
  }
}

export class Coordinator extends Outbox<Command> {
  /** Those that the broker rolls back if the link ends. */
  readonly openTransactions = new Set<{ onCutOff(error: WaybillError): void }>();
  /** Rises each time that the link reaches a broker which may not be the one before. */
  era = 0;

  /** Never rejects. Only a commit takes a number. */
  ask<T>(command: Composite<T>, fields: Omit<T, "kind">, isCommit = false): Promise<Answer> {
    if (this.failure !== undefined) return Promise.resolve({ kind: "failed", error: this.failure });
    const reel = this.spool.next();
    const start = reel.length;
    reel.descriptor(Descriptor["amqp-value"]);
    command.write(reel, fields);
    const parcel = new Command(reel, start);
    parcel.takesNumber = isCommit;
    parcel.isDeclare = command === (declare as unknown);
    this.post(parcel);
    return parcel.answer.promise;
  }

  override onLost(error: WaybillError): void {
    this.#cutOff(error);
    super.onLost(error);
  }

  override onRefused(error: WaybillError): void {
    this.#cutOff(error);
    super.onRefused(error);
  }

  protected override onUnknownToBroker(): void {
    this.era++;
  }

  protected target() {
    return { kind: "coordinator", capabilities: ["amqp:local-transactions"] } as const;
  }

  #cutOff(error: WaybillError): void {
    for (const transaction of this.openTransactions) transaction.onCutOff(error);
    this.openTransactions.clear();
  }
}
