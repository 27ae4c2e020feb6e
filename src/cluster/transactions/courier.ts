// Empties one transit queue into its destination, as a client of the cluster would: each batch is taken and sent in
// one transaction, so a message arrives once and in order whatever fails.

import { MIB } from "../../base/bytes.ts";
import { coalesce, type Task, type Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { TEMPORARY_PREFIX } from "../../base/name-pattern.ts";
import { Assembler } from "../../message/assembler.ts";
import type { Envelope } from "../../message/envelope.ts";
import type { Destination } from "../../router/destination.ts";
import type { Router } from "../../router/router.ts";
import type {
  Address,
  ConsumerSink,
  Piece,
  ProducerListener,
  Routing,
  ShardConsumer,
  ShardProducer,
} from "../../router/shard.ts";
import { replyToOf } from "../../session/session-producer.ts";
import { orFail } from "../front/calls.ts";
import type { FrontClient } from "../front/client.ts";
import type { Front } from "../front/front.ts";
import type { FrontTransaction } from "../front/transaction.ts";

const LARGEST_BATCH = 2000;
const BATCH_BYTES = 4 * MIB;
const IDLE_MS = 5000;
/** These say nothing against the message itself. */
const PASSING: readonly WaybillError["code"][] = [
  "CLUSTER_UNAVAILABLE",
  "CLOSED",
  "DELETED",
  "STORE_FULL",
  "TRANSACTION_TIMEOUT",
];
const NO_SUBSCRIPTION = { name: "", global: false, durable: false, shared: false };

export interface CourierOptions {
  readonly front: Front;
  readonly shard: string;
  readonly router: Router;
  readonly transit: Destination;
  readonly target: Address;
  /** It has fallen idle, or must start afresh. */
  onEnded(): void;
}

export class Courier implements ConsumerSink, ProducerListener {
  readonly #options: CourierOptions;
  readonly #assembler: Assembler;
  readonly #concludeSoon: Task;
  #client: FrontClient | undefined;
  #consumer: ShardConsumer | undefined;
  /** Or why its destination takes nothing at all. */
  #producer: ShardProducer | WaybillError | undefined;
  #transaction: FrontTransaction | undefined;
  /** The tags of the batch. A send's token is its place here. */
  #tags: number[] = [];
  #bytes = 0;
  #answered = 0;
  #refused: { readonly place: number; readonly error: WaybillError } | undefined;
  #batchSize = LARGEST_BATCH;
  #isMidMessage = false;
  #isCommitting = false;
  #isStopped = false;
  #idle: Timer | undefined;

  constructor(options: CourierOptions) {
    const producer = (): ShardProducer => this.#producer as ShardProducer;
    this.#options = options;
    this.#concludeSoon = coalesce(options.router.clock, () => this.#conclude());
    this.#assembler = new Assembler(
      {
        onFirstPiece: (message) => producer().addFirstPiece(message, routingOf(message)),
        onPiece: (bytes, start, end) => producer().addPiece(bytes, start, end),
        onMessage: (message) => producer().send(message, this.#tags.length - 1, routingOf(message), this.#transaction),
      },
      { maxBodyBytes: Number.POSITIVE_INFINITY, arrivingBytes: 0 },
    );
  }

  start(): void {
    const { front, shard, transit, target } = this.#options;
    const stop = (): void => this.stop();
    const user = { name: "waybill", admin: true };
    const details = { user, clientId: transit.address, service: "cluster", unrestricted: true, sharable: false };
    const source = { address: { kind: "queue", name: transit.name }, subscription: NO_SUBSCRIPTION } as const;
    const consume = (consumer: ShardConsumer): void => {
      this.#consumer = consumer;
      if (this.#isStopped) consumer.close("release");
      else this.#goOn();
    };
    const connected = (client: FrontClient): void => {
      this.#client = client;
      client.openProducer({ address: target, defaultUnit: undefined, isRelaying: true }, this, (producer) => {
        const isRefused = producer instanceof WaybillError;
        this.#producer = producer;
        if (this.#isStopped && !isRefused) producer.close();
        if (this.#isStopped || (isRefused && PASSING.includes(producer.code))) return stop();
        const request = { ...source, newKind: undefined, selector: undefined, browse: false, noLocal: false };
        client.clientOn(shard).openConsumer(request, this, orFail(stop, consume));
      });
    };
    front.connect(
      { ...details, rivals: "allow", onReplaced: stop },
      orFail(stop, (client) => connected(client as FrontClient)),
    );
  }

  stop(): void {
    if (this.#isStopped) return;
    this.#isStopped = true;
    this.#idle?.cancel();
    this.#assembler.reset();
    if (!this.#isCommitting) this.#transaction?.rollBack("mark");
    if (!(this.#producer instanceof WaybillError)) this.#producer?.close();
    this.#consumer?.close("release");
    this.#client?.close();
    this.#options.onEnded();
  }

  canTake(): boolean {
    const producer = this.#producer!;
    if (producer instanceof WaybillError) return true;
    const hasRoom = this.#tags.length < this.#batchSize && this.#bytes < BATCH_BYTES && this.#refused === undefined;
    return !this.#isCommitting && (this.#isMidMessage || hasRoom) && producer.mayContinue();
  }

  take({ tag, bytes, start, end, isLast }: Piece): void {
    this.#idle?.cancel();
    this.#idle = undefined;
    if (this.#producer instanceof WaybillError) {
      if (isLast) this.#giveUp(tag, this.#producer);
      this.#options.router.clock.defer(() => this.#isMidMessage || this.stop());
      this.#isMidMessage = !isLast;
      return;
    }
    this.#transaction ??= this.#client!.begin() as FrontTransaction;
    if (!this.#isMidMessage) this.#tags.push(tag);
    this.#isMidMessage = !isLast;
    this.#bytes += end - start;
    try {
      this.#assembler.write(bytes, start, end, !isLast);
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      this.#giveUp(tag, error);
      this.stop();
    }
  }

  onOutcome(place: number, error: WaybillError | undefined): void {
    if (this.#isStopped) return;
    this.#answered++;
    if (error !== undefined && place < (this.#refused?.place ?? LARGEST_BATCH)) this.#refused = { place, error };
    // The next of its unit may then join the batch.
    if (error === undefined) this.#enlist(this.#tags[place]!);
    this.#concludeSoon();
  }

  onRelief(): void {
    this.#consumer?.resume();
  }

  onEmpty(): void {}

  onClosed(): void {
    this.stop();
  }

  #enlist(tag: number): void {
    this.#consumer!.settleIn(this.#transaction!.on(this.#options.shard), tag, { kind: "accept" }, false);
  }

  #conclude(): void {
    const tags = this.#tags;
    if (
      this.#isStopped ||
      this.#isCommitting ||
      this.#isMidMessage ||
      tags.length === 0 ||
      this.#answered < tags.length
    )
      return;
    const refused = this.#refused;
    if (refused === undefined) {
      this.#isCommitting = true;
      this.#transaction!.commit((error) => {
        this.#batchSize = error ? Math.ceil(tags.length / 2) : Math.min(LARGEST_BATCH, 2 * this.#batchSize);
        if (error !== undefined && tags.length === 1) this.stop();
        else this.#goOn();
      });
    } else if (PASSING.includes(refused.error.code)) {
      this.stop();
    } else {
      // Only the first of a batch is surely refused for its own sake.
      if (refused.place === 0) this.#giveUp(tags[0]!, refused.error);
      this.#batchSize = Math.max(1, refused.place);
      this.#transaction!.rollBack("mark");
      for (const tag of tags) this.#consumer!.settle(tag, { kind: "return", failed: false });
      this.#goOn();
    }
  }

  #goOn(): void {
    if (this.#isStopped) return;
    this.#transaction = undefined;
    this.#tags = [];
    this.#bytes = 0;
    this.#answered = 0;
    this.#refused = undefined;
    this.#isCommitting = false;
    this.#idle = this.#options.router.clock.after(IDLE_MS, () => this.stop());
    this.#consumer!.resume();
  }

  /** With a temporary destination, whoever wanted to know has gone. */
  #giveUp(tag: number, { code, message }: WaybillError): void {
    const { router, target } = this.#options;
    const isUnwanted = code === "NOT_FOUND" && target.name.startsWith(TEMPORARY_PREFIX);
    if (isUnwanted) router.countDiscards("undeliverable-report", 1);
    this.#consumer!.settle(tag, isUnwanted ? { kind: "accept" } : { kind: "reject", reason: message });
  }
}

/** A message that an operator has moved still gets the reports that it asked for. */
function routingOf(message: Envelope): Routing {
  return { to: undefined, replyTo: replyToOf(message) };
}
