// Takes messages from another Waybill exactly once, a batch at a time. The source prepares their removal; they are
// stored here, in one change with the record of that; and the source is told to commit. After a break, whatever the
// source still has prepared is committed if it is on record, and rolled back if it is not.

import type { Composite } from "../../amqp/composite.ts";
import { Descriptor } from "../../amqp/descriptors.ts";
import { ACCEPTED, type DeliveryState, decide, declare, prepare, recover } from "../../amqp/performatives.ts";
import type { Receiver } from "../../amqp/receiver.ts";
import type { Sender } from "../../amqp/sender.ts";
import type { Session } from "../../amqp/session.ts";
import { Writer } from "../../amqp/writer.ts";
import type { Task } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { refusal } from "../../client/failures.ts";
import { Deferred } from "../../client/waiting.ts";
import type { Client } from "../../router/client.ts";
import type { Router } from "../../router/router.ts";
import { Transaction } from "../../router/transactions.ts";
import type { Memory } from "./memory.ts";
import type { Receipts } from "./receipts.ts";

/** A record stays when the answer to its commit is lost, or while the bridge is connected to another of its URLs. */
const MOST_RECORDS = 100;

export interface TwoPhaseOptions {
  readonly session: Session;
  readonly client: Client;
  readonly memory: Memory;
  /** Nothing is in doubt any more, so what is delivered from now on is in order. */
  onRecovered: Task;
  onSettled(count: number): void;
  onFailed(reason: string): void;
}

export class TwoPhaseReceipts implements Receipts {
  transaction: Transaction;
  readonly #router: Router;
  readonly #options: TwoPhaseOptions;
  readonly #coordinator: Sender;
  readonly #prefix: string;
  readonly #unsent: { readonly bytes: Buffer; readonly token: number }[] = [];
  readonly #answers = new Map<number, Deferred<DeliveryState>>();
  #commands = 0;
  #link: Receiver | undefined;
  #batch: number[] = [];
  #onBatch: Task | undefined;
  /** Of the batch that the source is preparing. */
  #preparing: Transaction | undefined;
  #isStopped = false;

  constructor(router: Router, options: TwoPhaseOptions) {
    this.#router = router;
    this.#options = options;
    this.#prefix = `bridge:${options.memory.stored.id}:`;
    this.transaction = new Transaction(router.transactions, options.client);
    this.#coordinator = options.session.newSender(`${options.memory.stored.id}-coordinator`);
    this.#coordinator.attach(
      {
        source: { kind: "source", outcomes: ["amqp:accepted:list", "amqp:rejected:list"] },
        target: { kind: "coordinator", capabilities: ["amqp:local-transactions"] },
      },
      {
        onSendable: () => this.#flow(),
        onOutcome: (token, _, state) => this.#onAnswer(token, state),
        onDetached: ({ error }) => this.#coordinator.isDetachedByPeer && this.#fail(refusal(error)),
      },
    );
    this.#run().catch(this.#fail);
  }

  get isIdle(): boolean {
    return this.#answers.size === 0;
  }

  add(link: Receiver, deliveryId: number): void {
    this.#link = link;
    if (this.#batch.push(deliveryId) === 1 && this.#onBatch) this.#router.clock.nextTurn(this.#onBatch);
  }

  stop(): void {
    this.#isStopped = true;
    this.transaction.rollBack("mark");
    this.#preparing?.rollBack("mark");
  }

  async #run(): Promise<void> {
    await this.#recover();
    if (!this.#isStopped) this.#options.onRecovered();
    while (!this.#isStopped) {
      const declared = await this.#ask(declare, {});
      if (declared.kind !== "declared") throw refusal(undefined);
      if (this.#batch.length === 0) await new Promise<void>((resolve) => (this.#onBatch = resolve));
      this.#onBatch = undefined;
      if (!this.#isStopped) await this.#commitBatch(declared.transactionId);
    }
  }

  async #commitBatch(transactionId: Uint8Array): Promise<void> {
    const { memory, client, onSettled } = this.#options;
    const router = this.#router;
    const [batch, transaction] = [this.#batch, this.transaction];
    this.#batch = [];
    this.#preparing = transaction;
    this.transaction = new Transaction(router.transactions, client);
    const accepted = { kind: "transactional-state", transactionId, outcome: ACCEPTED } as DeliveryState;
    for (const deliveryId of batch) this.#link!.settle(deliveryId, accepted);
    const xid = this.#prefix + router.uniqueName();
    await this.#ask(prepare, { transactionId, xid });
    if (this.#isStopped) return;
    if (transaction.failure) throw transaction.failure;
    memory.stored.committed = [...memory.stored.committed.slice(1 - MOST_RECORDS), xid];
    memory.save();
    transaction.commit(() => {});
    await new Promise<void>((resolve) => router.flush(resolve));
    if (this.#isStopped) return;
    this.#decide(xid).catch(this.#fail);
    onSettled(batch.length);
  }

  async #recover(): Promise<void> {
    // A record that an earlier connection made a moment ago must be on the disk before the source acts on it.
    await new Promise<void>((resolve) => this.#router.flush(resolve));
    for (;;) {
      const answer = await this.#ask(recover, { after: this.#prefix });
      const own = answer.kind === "recovered" ? answer.xids.filter((xid) => xid.startsWith(this.#prefix)) : [];
      if (own.length === 0) return;
      for (const xid of own) await this.#decide(xid);
    }
  }

  async #decide(xid: string): Promise<void> {
    const { stored } = this.#options.memory;
    await this.#ask(decide, { xid, commit: stored.committed.includes(xid) });
    stored.committed = stored.committed.filter((other) => other !== xid);
  }

  /** Never settles once the link has ended. */
  #ask<T>(command: Composite<T>, fields: Omit<T, "kind">): Promise<DeliveryState> {
    const writer = new Writer();
    writer.descriptor(Descriptor["amqp-value"]);
    command.write(writer, fields);
    const answer = new Deferred<DeliveryState>();
    this.#answers.set(++this.#commands, answer);
    this.#unsent.push({ bytes: writer.take(), token: this.#commands });
    this.#flow();
    return answer.promise;
  }

  #flow(): void {
    while (this.#unsent.length > 0 && this.#coordinator.canSend()) {
      const { bytes, token } = this.#unsent.shift()!;
      this.#coordinator.send(bytes, 0, bytes.length, token);
    }
  }

  #onAnswer(token: number, state: DeliveryState | undefined): void {
    const answer = this.#answers.get(token)!;
    this.#answers.delete(token);
    if (state === undefined || state.kind === "rejected") answer.reject(refusal(state?.error));
    else answer.resolve(state);
  }

  readonly #fail = (error: unknown): void => {
    if (!this.#isStopped) this.#options.onFailed(messageOf(error));
  };
}
