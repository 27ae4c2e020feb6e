// A producer that another node has opened here. The link is always read, so a shard that is behind slows that node
// by keeping back its reports of progress.

import { readU32, readU48, writeU32 } from "../../../base/bytes.ts";
import { WaybillError } from "../../../base/errors.ts";
import { Envelope } from "../../../message/envelope.ts";
import type { Series } from "../../../router/series.ts";
import type { ProducerListener, Reply, Routing, ShardProducer } from "../../../router/shard.ts";
import type { LocalClient } from "../local-tenure.ts";
import { plainError, type Reporter, readJson } from "../wire/exchange.ts";
import {
  type FromProducer,
  Kind,
  NONE,
  type ProducerOpened,
  routingFrom,
  SEND_FIELD_BYTES,
  type ToClient,
  type ToProducer,
} from "../wire/vocabulary.ts";
import { Served } from "./served.ts";
import type { ServedSeries, ServedTransaction } from "./transaction.ts";

const envelope = new Envelope();

export class ServedProducer extends Served<ToProducer> implements ProducerListener, Reporter {
  isListed = false;
  /** Unset while a topic's publishers are held. */
  #producer: ShardProducer | undefined;
  #series: Series | undefined;
  #routing: Routing | undefined;
  // Since it last reported.
  #sends = 0;
  #bytes = 0;
  // The last record of confirms, which the next may extend.
  #runRecord = -1;
  #runCountAt = 0;
  #runFirstToken = 0;
  #runCount = 0;

  constructor(client: Served<never>, handle: number) {
    super(client.exchange, client, handle);
  }

  open(
    client: LocalClient,
    { request, series }: Extract<ToClient, { is: "producer" }>,
    reply: Reply<ProducerOpened>,
  ): void {
    this.#series = series === NONE ? undefined : this.find<ServedSeries>(series)?.series;
    client.openProducer({ ...request, series: this.#series }, this, (producer) => {
      if (producer instanceof WaybillError) {
        this.forget();
        return reply(producer);
      }
      this.#producer = producer;
      if (this.isGone) return this.release();
      reply({ kind: producer.kind, wantsReplyTo: producer.wantsReplyTo, limit: producer.creditLimit() });
    });
  }

  onRecord(kind: number, bytes: Buffer, start: number, end: number): void {
    if (kind === Kind.routing) {
      this.#routing = start === end ? undefined : routingFrom(readJson(bytes, start, end));
      return;
    }
    if (kind === Kind.send) this.#send(bytes, start, end);
    else if (kind === Kind.piece) this.#producer!.addPiece(bytes, start, end);
    else this.#producer!.addFirstPiece(envelope.read(bytes, start, end), this.#routing);
    this.#bytes += end - start;
    this.exchange.list(this);
  }

  onNotice({ is }: ToProducer): void {
    if (is === "close") this.dispose();
    else this.#producer!.discardPieces();
  }

  onOutcome(token: number, error: WaybillError | undefined): void {
    const { exchange } = this;
    if (error !== undefined) {
      exchange.tell<FromProducer>(this.handle, { is: "refused", token, error: plainError(error) });
      return;
    }
    if (token !== (this.#runFirstToken + this.#runCount) >>> 0 || !exchange.isLast(this.#runRecord)) {
      const at = exchange.begin(Kind.confirmed, this.handle, 8);
      this.#runCountAt = writeU32(exchange.pipe.out.bytes, at, token);
      this.#runRecord = exchange.written;
      this.#runFirstToken = token;
      this.#runCount = 0;
    }
    writeU32(exchange.pipe.out.bytes, this.#runCountAt, ++this.#runCount);
  }

  onRelief(): void {
    this.exchange.list(this);
  }

  report(): void {
    if (this.isGone || !this.#producer?.mayContinue()) return;
    const limit = this.#producer.creditLimit();
    const at = this.exchange.begin(Kind.progress, this.handle, 12);
    const { bytes } = this.exchange.pipe.out;
    writeU32(bytes, writeU32(bytes, writeU32(bytes, at, this.#sends), this.#bytes), limit);
    this.#sends = 0;
    this.#bytes = 0;
  }

  protected release(): void {
    this.#producer?.close();
  }

  #send(bytes: Buffer, start: number, end: number): void {
    const handle = readU32(bytes, start + 4);
    const transaction = handle === NONE ? undefined : this.find<ServedTransaction>(handle)!.transaction;
    if (this.#series !== undefined) this.#series.number = readU48(bytes, start + 8);
    const message = envelope.read(bytes, start + SEND_FIELD_BYTES, end);
    this.#producer!.send(message, readU32(bytes, start), this.#routing, transaction);
    this.#sends++;
  }
}
