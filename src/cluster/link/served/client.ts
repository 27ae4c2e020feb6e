// A connection of another node, as a client of a shard here. That node has checked who its user is, and its rights.

import { WaybillError } from "../../../base/errors.ts";
import type { ClientDetails, Reply, Temporary } from "../../../router/shard.ts";
import type { LocalClient, LocalTenure } from "../local-tenure.ts";
import type { ToClient } from "../wire/vocabulary.ts";
import { ServedConsumer } from "./consumer.ts";
import { ServedProducer } from "./producer.ts";
import { Served } from "./served.ts";
import { ServedSeries, ServedTransaction } from "./transaction.ts";

export class ServedClient extends Served<ToClient> {
  readonly #client: LocalClient;

  constructor(parent: Served<never>, handle: number, tenure: LocalTenure, details: Omit<ClientDetails, "onReplaced">) {
    super(parent.exchange, parent, handle);
    this.#client = tenure.admit({ ...details, onReplaced: (error) => this.onClosed(error) });
  }

  onNotice(notice: ToClient, reply: Reply<unknown>): void {
    const client = this.#client;
    if (notice.is === "series") new ServedSeries(this, notice.handle).open(client, notice.request, reply);
    else if (notice.is === "producer") new ServedProducer(this, notice.handle).open(client, notice, reply);
    else if (notice.is === "consumer") new ServedConsumer(this, notice.handle, client).open(notice, reply);
    else if (notice.is === "temporary") this.#createTemporary(notice, reply);
    else if (notice.is === "begin") new ServedTransaction(this, notice.handle, client, client.begin());
    else if (notice.is === "resume") this.#resume(notice, reply);
    else if (notice.is === "checkBars") client.checkBars(notice.address, reply);
    else if (notice.is === "findSubscription") client.findSubscription(notice.name, reply);
    else if (notice.is === "unsubscribe") client.unsubscribe(notice.name, reply);
    else if (notice.is === "flush") client.flush(() => reply(undefined));
    else this.dispose();
  }

  #resume({ handle, hold }: Extract<ToClient, { is: "resume" }>, reply: Reply<boolean>): void {
    this.#client.takeWorkOffHold(hold, (transaction) => {
      if (transaction !== undefined) new ServedTransaction(this, handle, this.#client, transaction);
      reply(transaction !== undefined);
    });
  }

  #createTemporary(
    { handle, kind, lifetime, earlier }: Extract<ToClient, { is: "temporary" }>,
    reply: Reply<string>,
  ): void {
    const made: Reply<Temporary> = (temporary) =>
      reply(temporary instanceof WaybillError ? temporary : new ServedTemporary(this, handle, temporary).name);
    this.#client.createTemporary(kind, lifetime, made, earlier);
  }

  protected release(): void {
    this.#client.close();
  }
}

class ServedTemporary extends Served<unknown> {
  readonly name: string;
  readonly #temporary: Temporary;

  constructor(client: Served<never>, handle: number, temporary: Temporary) {
    super(client.exchange, client, handle);
    this.name = temporary.name;
    this.#temporary = temporary;
  }

  onNotice(): void {
    this.dispose();
  }

  protected release(): void {
    this.#temporary.letGo();
  }
}
