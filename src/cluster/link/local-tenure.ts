// A router on this node, as a tenure: for this node's own clients, and for those that other nodes bring.

import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Client } from "../../router/client.ts";
import type { Consumer } from "../../router/consumer.ts";
import { type Hold, putOnHold, takeOffHold } from "../../router/holds.ts";
import type { Router } from "../../router/router.ts";
import type { ClientDetails, ConsumerRequest, ConsumerSink, Reply, User } from "../../router/shard.ts";
import { allOf } from "../front/calls.ts";
import type { LocalShard } from "../node/view.ts";
import type { Resumed, Resumption, Tenant, Tenure, TenureClient } from "./tenure.ts";

export class LocalTenure implements Tenure {
  readonly epoch: number;
  readonly router: Router;
  readonly tenants = new Set<Tenant>();
  /** It takes no new tenants. */
  isLeaving = false;

  constructor({ epoch, router }: LocalShard) {
    this.epoch = epoch;
    this.router = router;
  }

  admit(details: ClientDetails): LocalClient {
    return new LocalClient(this.router, this.router.admit(details));
  }

  flush(done: Task): void {
    this.router.flush(done);
  }

  recover(user: User, reply: Reply<string[]>): void {
    this.router.recover(user, reply);
  }

  decide(xid: string, commit: boolean, user: User, reply: Reply<undefined>): void {
    this.router.decide(xid, commit, user, reply);
  }

  /** Calls back once every tenant has left. */
  vacate(done: Task): void {
    this.isLeaving = true;
    const tell = (step: "pause" | "leave", then: Task): void =>
      allOf([...this.tenants], (tenant, taken) => tenant[step](taken), then);
    tell("pause", () => tell("leave", done));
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
    const hold = putOnHold(this.#router.transactions, consumer);
    this.#router.flush(() => reply(hold));
  }
}
