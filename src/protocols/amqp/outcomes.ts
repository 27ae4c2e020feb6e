// Turns what a receiver says of its deliveries into settlements, at once or as part of a transaction.

import type { DeliveryState, Outcome } from "../../amqp/performatives.ts";
import type { Sender } from "../../amqp/sender.ts";
import { WaybillError } from "../../base/errors.ts";
import type { SessionConsumer, Settlement } from "../../session/session.ts";
import { ACCEPT, FAIL, RELEASE } from "../settlements.ts";
import type { LinkContext } from "./link-context.ts";

/** A message that is settled without a word is neither lost nor tried for ever. */
export const DEFAULT_OUTCOME: Outcome = { kind: "modified", deliveryFailed: true };

type TransactionalState = Extract<DeliveryState, { kind: "transactional-state" }>;

export class Outcomes {
  readonly #context: LinkContext;
  readonly #link: Sender;
  readonly #consumer: SessionConsumer;
  readonly #defaultOutcome: Outcome;
  /** By tag: deliveries left unsettled in an open transaction, and whether the receiver has settled each since. */
  #inTransaction: Map<number, boolean> | undefined;

  constructor(context: LinkContext, link: Sender, consumer: SessionConsumer, defaultOutcome: Outcome) {
    this.#context = context;
    this.#link = link;
    this.#consumer = consumer;
    this.#defaultOutcome = defaultOutcome;
  }

  apply(tag: number, deliveryId: number, state: DeliveryState | undefined, settled: boolean): void {
    if (this.#inTransaction?.has(tag)) {
      if (settled) this.#inTransaction.set(tag, true);
      else this.#link.keepUnsettled(deliveryId, tag);
    } else if (state?.kind === "transactional-state") {
      this.#enlist(tag, deliveryId, state, settled);
    } else {
      const outcome =
        state === undefined || state.kind === "received" || state.kind === "declared" || state.kind === "recovered"
          ? this.#defaultOutcome
          : state;
      // One that comes too late has no effect, and the answer must not say otherwise.
      const answer = this.#consumer.settle(tag, settlementOf(outcome)) ? outcome : DEFAULT_OUTCOME;
      if (!settled) this.#context.session.flush(() => this.#link.settle(deliveryId, answer));
    }
  }

  #enlist(tag: number, deliveryId: number, state: TransactionalState, settled: boolean): void {
    const link = this.#link;
    const transaction = this.#context.transactions.find(state.transactionId);
    if (transaction instanceof WaybillError) {
      this.#context.refuse(link, transaction);
      return;
    }
    if (!settled) link.keepUnsettled(deliveryId, tag);
    if (!settled && state.outcome === undefined) return;
    const outcome = state.outcome ?? this.#defaultOutcome;
    this.#consumer.settleIn(transaction.work, tag, settlementOf(outcome), !settled);
    if (settled) return;

    this.#inTransaction ??= new Map();
    const inTransaction = this.#inTransaction.set(tag, false);
    transaction.onEnded.push((committed) => {
      const settledSince = inTransaction.get(tag);
      inTransaction.delete(tag);
      if (committed && !settledSince) link.settle(deliveryId, outcome);
      else if (!committed && settledSince) this.#consumer.settle(tag, FAIL);
    });
  }
}

function settlementOf(outcome: Outcome): Settlement {
  if (outcome.kind === "accepted") return ACCEPT;
  if (outcome.kind === "released") return RELEASE;
  if (outcome.kind === "rejected")
    return { kind: "reject", reason: outcome.error?.description ?? outcome.error?.condition };
  const { deliveryFailed = false, undeliverableHere, messageAnnotations } = outcome;
  return { kind: "return", failed: deliveryFailed, notHere: undeliverableHere, annotations: messageAnnotations };
}
