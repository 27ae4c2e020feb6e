// One connection's client of a shard on another node, with its series and transactions.

import type { Task } from "../../../base/clock.ts";
import { WaybillError } from "../../../base/errors.ts";
import type { EarlierTemporary } from "../../../router/client.ts";
import type { Hold, TransactionHold } from "../../../router/holds.ts";
import type { HeldSeriesRequest } from "../../../router/series.ts";
import {
  type Address,
  type ClientDetails,
  type ConsumerRequest,
  type ConsumerSink,
  type DestinationKind,
  type History,
  InDoubt,
  type Lifetime,
  type ProducerListener,
  type ProducerRequest,
  type Reply,
  type ShardProducer,
  type ShardTransaction,
  type SubscriptionDetails,
  type SubscriptionName,
  type Temporary,
} from "../../../router/shard.ts";
import type { Resumed, Resumption, TenureClient, TenureSeries } from "../tenure.ts";
import { errorFrom, type Party } from "../wire/exchange.ts";
import { type Closed, type ConsumerOpened, NONE, type ProducerOpened, type ToClient } from "../wire/vocabulary.ts";
import { RemoteConsumer } from "./consumer.ts";
import type { LinkShare } from "./link-share.ts";
import { RemoteProducer } from "./producer.ts";
import { RemoteSeries, RemoteTransaction } from "./transaction.ts";

export class RemoteClient implements TenureClient, Party<Closed> {
  readonly handle: number;
  readonly #share: LinkShare;
  readonly #details: ClientDetails;
  #flushes = 0;

  constructor(share: LinkShare, details: ClientDetails) {
    this.#share = share;
    this.#details = details;
    this.handle = share.add(this);
  }

  openSeries(request: HeldSeriesRequest, reply: Reply<TenureSeries | undefined>): void {
    const series = new RemoteSeries(this.#share, request);
    this.#open<{ history?: History } | undefined>({ is: "series", handle: series.handle, request }, reply, (opened) => {
      series.history = opened?.history;
      if (opened === undefined) this.#share.remove(series.handle);
      reply(opened && series);
    });
  }

  openProducer(
    { series, ...request }: ProducerRequest & { readonly series?: RemoteSeries | undefined },
    listener: ProducerListener,
    reply: Reply<ShardProducer>,
  ): void {
    const producer = new RemoteProducer(this.#share, series, listener);
    const notice = { is: "producer", handle: producer.handle, request, series: series?.handle ?? NONE } as const;
    this.#open<ProducerOpened>(notice, reply, (opened) => reply(producer.onOpened(opened)));
  }

  openConsumer(request: ConsumerRequest, from: Resumption, sink: ConsumerSink, reply: Reply<Resumed>): void {
    const consumer = new RemoteConsumer(this.#share, sink, from.nextTag, this.#onLate);
    this.#open<ConsumerOpened>({ is: "consumer", handle: consumer.handle, request, from }, reply, (opened) =>
      reply({ consumer: consumer.onOpened(opened), gone: opened.gone }),
    );
  }

  putOnHold(consumer: RemoteConsumer, reply: Reply<Hold | undefined>): void {
    consumer.putOnHold(reply);
  }

  putWorkOnHold(transaction: RemoteTransaction, reply: Reply<TransactionHold | undefined>): void {
    transaction.putOnHold(reply);
  }

  takeWorkOffHold(hold: TransactionHold, reply: Reply<ShardTransaction | undefined>): void {
    const transaction = new RemoteTransaction(this.#share);
    this.#open<boolean>({ is: "resume", handle: transaction.handle, hold }, reply, (isResumed) => {
      if (!isResumed) this.#share.remove(transaction.handle);
      reply(isResumed ? transaction : undefined);
    });
  }

  createTemporary(
    kind: DestinationKind,
    lifetime: Lifetime,
    reply: Reply<Temporary>,
    earlier?: EarlierTemporary,
  ): void {
    const handle = this.#share.add({});
    const letGo = (): void => {
      this.#share.tell(handle, { is: "close" });
      this.#share.remove(handle);
    };
    this.#open<string>({ is: "temporary", handle, kind, lifetime, earlier }, reply, (made) =>
      reply({ name: made, letGo }),
    );
  }

  checkBars(address: Address, reply: Reply<undefined>): void {
    this.#ask({ is: "checkBars", address }, reply);
  }

  findSubscription(name: SubscriptionName, reply: Reply<SubscriptionDetails>): void {
    this.#ask({ is: "findSubscription", name }, reply);
  }

  unsubscribe(name: SubscriptionName, reply: Reply<undefined>): void {
    this.#ask({ is: "unsubscribe", name }, reply);
  }

  begin(): ShardTransaction {
    const transaction = new RemoteTransaction(this.#share);
    this.#share.tell<ToClient>(this.handle, { is: "begin", handle: transaction.handle });
    return transaction;
  }

  flush(done: Task): void {
    this.#flushes++;
    this.#ask({ is: "flush" }, () => {
      if (this.#flushes-- > 0) done();
    });
  }

  close(): void {
    this.#share.tell<ToClient>(this.handle, { is: "close" });
    this.#share.remove(this.handle);
  }

  onNotice({ error }: Closed): void {
    this.#details.onReplaced(errorFrom(error));
  }

  /** A settlement that seemed in time here was not, and the flush that is waiting would confirm it. */
  readonly #onLate = (): void => {
    if (this.#flushes <= 0) return;
    this.#flushes = 0;
    this.#details.onReplaced(new InDoubt("A message was acknowledged just as its ackDeadline ran out."));
  };

  #ask<Answer>(notice: ToClient, reply: Reply<Answer>): void {
    this.#share.ask(this.handle, notice, reply);
  }

  #open<Answer>(notice: ToClient & { handle: number }, refused: Reply<never>, opened: (answer: Answer) => void): void {
    this.#ask<Answer>(notice, (answer) => {
      if (!(answer instanceof WaybillError)) return opened(answer);
      this.#share.remove(notice.handle);
      refused(answer);
    });
  }
}
