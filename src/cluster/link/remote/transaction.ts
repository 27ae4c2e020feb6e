// A transaction, and a series, of a shard on another node.

import type { WaybillError } from "../../../base/errors.ts";
import type { TransactionHold } from "../../../router/holds.ts";
import type { History, Reply, SeriesRequest, ShardTransaction } from "../../../router/shard.ts";
import type { TenureSeries } from "../tenure.ts";
import { errorFrom, type Party, plainError } from "../wire/exchange.ts";
import { type Closed, NONE, type ToSeries, type ToTransaction } from "../wire/vocabulary.ts";
import type { LinkShare } from "./link-share.ts";

/** It counts here, and each send or commit carries its number. */
export class RemoteSeries implements TenureSeries, Party<Closed> {
  readonly handle: number;
  history: History | undefined;
  number: number;
  readonly #share: LinkShare;
  readonly #request: SeriesRequest;

  constructor(share: LinkShare, request: SeriesRequest) {
    this.#share = share;
    this.#request = request;
    this.number = request.next;
    this.handle = share.add(this);
  }

  advance(): void {
    this.number++;
  }

  close(forget: boolean): void {
    this.#share.tell<ToSeries>(this.handle, { is: "close", forget });
    this.#share.remove(this.handle);
  }

  onNotice({ error }: Closed): void {
    this.#request.onReplaced(errorFrom(error));
  }
}

export class RemoteTransaction implements ShardTransaction {
  readonly handle: number;
  readonly #share: LinkShare;

  constructor(share: LinkShare) {
    this.#share = share;
    this.handle = share.add({});
  }

  fail(error: WaybillError): void {
    this.#share.tell<ToTransaction>(this.handle, { is: "fail", error: plainError(error) });
  }

  commit(reply: Reply<undefined>, series?: RemoteSeries): void {
    this.prepare(undefined, reply, series);
  }

  /** Without an id, it commits. */
  prepare(xid: string | undefined, reply: Reply<undefined>, series?: RemoteSeries): void {
    const notice: ToTransaction = { is: "commit", xid, series: series?.handle ?? NONE, number: series?.number ?? 0 };
    this.#share.ask(this.handle, notice, reply);
    this.#share.remove(this.handle);
  }

  putOnHold(reply: Reply<TransactionHold | undefined>): void {
    this.#share.ask<ToTransaction, TransactionHold | undefined>(this.handle, { is: "hold" }, reply);
    this.#share.remove(this.handle);
  }

  rollBack(claimed: "fail" | "mark"): void {
    this.#share.tell<ToTransaction>(this.handle, { is: "rollBack", claimed });
    this.#share.remove(this.handle);
  }
}
