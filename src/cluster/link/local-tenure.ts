// A router on this node, as a tenure: for this node's own clients, and for those that other nodes bring.

import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Client } from "../../router/client.ts";
import type { Consumer } from "../../router/consumer.ts";
import {
  closeForMove,
  type Hold,
  putOnHold,
  putWorkOnHold,
  type TransactionHold,
  takeOffHold,
  takeWorkOffHold,
} from "../../router/holds.ts";
import type { Router } from "../../router/router.ts";
import type { ClientDetails, ConsumerRequest, ConsumerSink, Reply, User } from "../../router/shard.ts";
import { Transaction } from "../../router/transactions.ts";
import { allOf } from "../front/calls.ts";
import type { LocalShard } from "../node/view.ts";
import type { Resumed, Resumption, ShardTenure, Tenant, TenureClient } from "./tenure.ts";

export class LocalTenure implements ShardTenure {
  readonly epoch: number;
  readonly router: Router;
  readonly tenants = new Set<Tenant>();
  /** It takes no new tenants. */
  isLeaving = false;
  readonly #admitted = new WeakSet<object>();

  constructor({ epoch, router }: LocalShard) {
    this.epoch = epoch;
    this.router = router;
  }

  admit(details: ClientDetails): LocalClient {
    const client = this.router.admit(details);
    this.#admitted.add(client);
    return new LocalClient(this.router, client);
  }

  flush(done: Task): void {
    this.router.flush(done);
  }

  recover(user: User, reply: Reply<string[]>, only?: string): void {
    this.router.recover(user, reply, only);
  }

  decide(xid: string, commit: boolean, user: User, reply: Reply<undefined>): void {
    this.router.decide(xid, commit, user, reply);
  }

  /** Calls back once every tenant has left. */
  vacate(done: Task): void {
    this.isLeaving = true;
    const tell = (step: "pause" | "leave", then: Task): void =>
      allOf([...this.tenants], (tenant, taken) => tenant[step](taken), then);
    tell("pause", () =>
      tell("leave", () => {
        this.#evictStragglers();
        done();
      }),
    );
  }

  /** They have lost the shard as in a crash, so what they still hold must come again marked. */
  #evictStragglers(): void {
    const { transactions, clients } = this.router;
    for (const transaction of transactions.open)
      if (this.#admitted.has(transaction.client)) transaction.rollBack("mark");
    for (const client of clients.values()) {
      if (this.#admitted.has(client)) for (const consumer of client.consumers) closeForMove(consumer, "mark");
    }
  }

  end(): void {
    for (const tenant of [...this.tenants]) tenant.onEnded();
    this.tenants.clear();
  }
}

export class LocalClient implements TenureClient {
  readonly openSeries: Client["openSeries"];
  readonly openProducer: TenureClient["openProducer"];
  readonly checkBars: Client["checkBars"];
  readonly createTemporary: Client["createTemporary"];
  readonly findSubscription: Client["findSubscription"];
  readonly unsubscribe: Client["unsubscribe"];
  readonly begin: Client["begin"];
  readonly flush: Client["flush"];
  readonly close: Client["close"];
  readonly #router: Router;
  readonly #client: Client;
  readonly #heldWork: string[] = [];

  constructor(router: Router, client: Client) {
    this.#router = router;
    this.#client = client;
    this.openSeries = client.openSeries.bind(client);
    this.openProducer = client.openProducer.bind(client) as TenureClient["openProducer"];
    this.checkBars = client.checkBars.bind(client);
    this.createTemporary = client.createTemporary.bind(client);
    this.findSubscription = client.findSubscription.bind(client);
    this.unsubscribe = client.unsubscribe.bind(client);
    this.begin = client.begin.bind(client);
    this.flush = client.flush.bind(client);
    this.close = client.close.bind(client);
  }

  openConsumer(request: ConsumerRequest, from: Resumption, sink: ConsumerSink, reply: Reply<Resumed<Consumer>>): void {
    this.#client.openConsumer(request, sink, (consumer) => {
      if (consumer instanceof WaybillError) return reply(consumer);
      consumer.continueFrom(from.nextTag);
      reply({ consumer, gone: from.hold && takeOffHold(this.#router.transactions, consumer, from.hold) });
    });
  }

  putOnHold(consumer: Consumer, reply: Reply<Hold | undefined>): void {
    const hold = putOnHold(this.#router.transactions, consumer, this.#heldWork);
    this.#router.flush(() => reply(hold));
  }

  putWorkOnHold(transaction: Transaction, reply: Reply<TransactionHold | undefined>): void {
    const hold = putWorkOnHold(this.#router.transactions, transaction);
    if (hold !== undefined) this.#heldWork.push(hold.xid);
    this.#router.flush(() => reply(hold));
  }

  takeWorkOffHold(hold: TransactionHold, reply: (transaction: Transaction | undefined) => void): void {
    const { transactions } = this.#router;
    const transaction = new Transaction(transactions, this.#client);
    reply(takeWorkOffHold(transactions, transaction, hold) ? transaction : undefined);
  }
}
