// POST /send: one message, answered once it is as safe as it asked to be.

import type { Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { InDoubt, type ProducerListener } from "../../session/session.ts";
import type { SessionProducer } from "../../session/session-producer.ts";
import { ABSENT, HeaderList, MAX_HEADERS, Word } from "../text/header-list.ts";
import { toJmsAddress } from "../text/jms-address.ts";
import { Header, SortedHeaders } from "../text/standard-headers.ts";
import { TextSender, UNKNOWN_LENGTH } from "../text/text-sender.ts";
import { answerJson, badRequest } from "./answers.ts";
import type { Caller, Work } from "./caller.ts";
import type { Exchange } from "./exchange.ts";
import { HEADERS_HEADER, parseHeadersJson } from "./headers-json.ts";
import type { Query } from "./request-target.ts";

const DUPLICATE_ID = new Word("_AMQ_DUPL_ID");
const LONGEST_WAIT_FOR_ROOM_MS = 30_000;
const TOKEN = 0;

const headers = new HeaderList();
const sorted = new SortedHeaders();

export class Send implements ProducerListener, Work {
  readonly #caller: Caller;
  readonly #exchange: Exchange;
  readonly #address: string;
  readonly #query: Query;
  readonly #sender: TextSender;
  #producer: SessionProducer | undefined;
  #messageId = "";
  #phase: "waiting" | "reading" | "storing" | "over" = "waiting";
  #patience: Timer | undefined;

  constructor(caller: Caller, exchange: Exchange, address: string, query: Query) {
    this.#caller = caller;
    this.#exchange = exchange;
    this.#address = address;
    this.#query = query;
    this.#sender = new TextSender(caller.session.maxBodyBytes);
  }

  start(): void {
    const caller = this.#caller;
    caller.work.add(this);
    this.#exchange.onOver = () => this.#end();
    caller.session.openProducer({ address: this.#address, kind: undefined }, caller, this, (producer) => {
      if (producer instanceof WaybillError) return this.cancel(producer);
      if (this.#phase === "over") return producer.close();
      this.#producer = producer;
      this.onRelief();
    });
  }

  onRelief(): void {
    const producer = this.#producer!;
    if (this.#phase === "reading" && producer.mayContinue()) this.#exchange.resume();
    if (this.#phase !== "waiting") return;
    if (producer.mayContinue() && producer.creditLimit() > 0) {
      this.#patience?.cancel();
      this.#guarded(() => this.#begin(producer));
      return;
    }
    this.#patience ??= this.#caller.clock.after(LONGEST_WAIT_FOR_ROOM_MS, () => {
      const message = `There was no room for the message within ${LONGEST_WAIT_FOR_ROOM_MS} ms. Consume messages, and send it again.`;
      this.cancel(new WaybillError("LIMIT_EXCEEDED", message));
    });
  }

  onOutcome(_: number, error: WaybillError | undefined): void {
    if (this.#phase === "over") return;
    this.#end();
    if (error === undefined) answerJson(this.#exchange, 200, JSON.stringify({ messageId: this.#messageId }));
    else this.#caller.refuse(this.#exchange, error);
  }

  onClosed(error: WaybillError): void {
    this.cancel(error);
  }

  /** A message that is being stored is answered for what becomes of it. */
  cancel(error: WaybillError): void {
    if (this.#phase !== "storing") this.onOutcome(TOKEN, error);
    else if (error instanceof InDoubt) this.#exchange.abort();
    else this.#closeProducer();
  }

  #begin(producer: SessionProducer): void {
    const exchange = this.#exchange;
    const { ids, clock } = this.#caller;
    this.#gatherHeaders();
    const replyTo = headers.get(Header.replyTo);
    const to = toJmsAddress(this.#address);
    const posting = {
      headers,
      sorted,
      to,
      replyTo: replyTo ? toJmsAddress(replyTo) : undefined,
      ids,
      now: clock.now(),
    };
    const isChunked = exchange.header("transfer-encoding") !== undefined;
    const length = isChunked ? UNKNOWN_LENGTH : Number(exchange.header("content-length") ?? 0);
    this.#phase = "reading";
    this.#sender.begin(producer, posting, length, false, TOKEN);
    exchange.readBody(
      (bytes) =>
        this.#guarded(() => {
          this.#sender.add(bytes, 0, bytes.length);
          if (!producer.mayContinue()) exchange.pause();
        }),
      () =>
        this.#guarded(() => {
          this.#phase = "storing";
          this.#sender.finish();
        }),
    );
  }

  #gatherHeaders(): void {
    const exchange = this.#exchange;
    const json = exchange.header(HEADERS_HEADER.toLowerCase());
    const given = json === undefined ? this.#query : [...this.#query, ...parseHeadersJson(json)];
    if (given.length > MAX_HEADERS)
      throw badRequest(`The message has over ${MAX_HEADERS} headers. Put such data in the body.`);
    headers.clear();
    for (const name of [Header.contentType, Header.contentEncoding]) {
      const value = exchange.header(name.text);
      if (value) headers.add(name, value);
    }
    const key = exchange.header("idempotency-key");
    if (key) headers.add(DUPLICATE_ID, key);
    for (const [name, value] of given) {
      headers.appendText(name);
      headers.endName();
      headers.appendText(value);
      headers.endValue();
    }
    if (headers.find(Header.transaction) !== ABSENT)
      throw badRequest("HTTP has no transactions. Use STOMP or AMQP for them.");
    // A repeated request gets the same answer as the first, whose message is the one that was kept.
    const duplicateId = headers.get(DUPLICATE_ID);
    this.#messageId =
      headers.get(Header.ownMessageId) ??
      headers.get(Header.messageId) ??
      (duplicateId ? `ID:${this.#caller.session.user.name}-${duplicateId}` : this.#caller.ids.next());
    headers.add(Header.messageId, this.#messageId);
    sorted.sort(headers);
  }

  #guarded(step: () => void): void {
    try {
      if (this.#phase !== "over") step();
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      this.onOutcome(TOKEN, error);
    }
  }

  #end(): void {
    if (this.#phase === "waiting" || this.#phase === "reading") this.#sender.abort();
    this.#phase = "over";
    this.#patience?.cancel();
    this.#closeProducer();
  }

  #closeProducer(): void {
    this.#producer?.close();
    this.#producer = undefined;
    this.#caller.work.delete(this);
  }
}
