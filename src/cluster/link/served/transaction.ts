// A transaction, and a series, that another node has opened here.

import { WaybillError } from "../../../base/errors.ts";
import type { HeldSeriesRequest, Series } from "../../../router/series.ts";
import type { Reply, ShardTransaction } from "../../../router/shard.ts";
import type { LocalClient } from "../local-tenure.ts";
import type { TenureClient } from "../tenure.ts";
import { errorFrom } from "../wire/exchange.ts";
import { NONE, type ToSeries, type ToTransaction } from "../wire/vocabulary.ts";
import { Served } from "./served.ts";

export class ServedSeries extends Served<ToSeries> {
  series: Series | undefined;

  constructor(client: Served<never>, handle: number) {
    super(client.exchange, client, handle);
  }

  open(client: LocalClient, request: Omit<HeldSeriesRequest, "onReplaced">, reply: Reply<unknown>): void {
    client.openSeries({ ...request, onReplaced: (error) => this.onClosed(error) }, (series) => {
      if (series === undefined || series instanceof WaybillError) {
        this.forget();
        return reply(series);
      }
      this.series = series;
      if (this.isGone) this.release();
      reply({ history: series.history });
    });
  }

  onNotice({ forget }: ToSeries): void {
    this.forget();
    this.series?.close(forget);
  }

  protected release(): void {
    this.series?.close(false);
  }
}

export class ServedTransaction extends Served<ToTransaction> {
  readonly transaction: ShardTransaction;
  readonly #client: TenureClient;

  constructor(parent: Served<never>, handle: number, client: TenureClient, transaction: ShardTransaction) {
    super(parent.exchange, parent, handle);
    this.#client = client;
    this.transaction = transaction;
  }

  onNotice(notice: ToTransaction, reply: Reply<unknown>): void {
    const { transaction } = this;
    if (notice.is === "fail") {
      transaction.fail(errorFrom(notice.error));
      return;
    }
    this.forget();
    if (notice.is === "hold") {
      this.#client.putWorkOnHold(transaction, reply);
      return;
    }
    if (notice.is === "rollBack") {
      transaction.rollBack(notice.claimed);
      return;
    }
    const series = notice.series === NONE ? undefined : this.find<ServedSeries>(notice.series)?.series;
    if (series !== undefined) series.number = notice.number;
    if (notice.xid === undefined) transaction.commit(reply, series);
    else transaction.prepare(notice.xid, reply, series);
  }

  protected release(): void {
    this.transaction.rollBack("mark");
  }
}
