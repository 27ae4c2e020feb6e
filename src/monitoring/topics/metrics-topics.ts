// Publishes to the `mq.metrics` topics. A topic exists, and costs anything, only while it has a subscription.

import { Descriptor } from "../../amqp/descriptors.ts";
import { map, scalar, symbol, type Value } from "../../amqp/values.ts";
import { Writer } from "../../amqp/writer.ts";
import { notAllowed, WaybillError } from "../../base/errors.ts";
import { hostAndPort } from "../../base/host-and-port.ts";
import { isPattern, METRICS_PREFIX } from "../../base/name-pattern.ts";
import { Slice } from "../../base/slice.ts";
import { quote } from "../../base/text.ts";
import { PIECE_BYTES } from "../../message/assembler.ts";
import { header } from "../../message/edit.ts";
import { Envelope, Property } from "../../message/envelope.ts";
import { JmsAnnotation, JmsType } from "../../message/jms-annotations.ts";
import { summarise } from "../../router/arrival.ts";
import type { OwnTopics } from "../../router/client.ts";
import type { Destination } from "../../router/destination.ts";
import type { Queue } from "../../router/queue.ts";
import type { Address } from "../../router/shard.ts";
import { Row, RowFlag } from "../../store/row.ts";
import { long, type Sources, samplerOf, TOPIC_NAMES } from "./samples.ts";

const LONGEST_TTL = 2 ** 32 - 1;

export interface MetricsTopicsOptions {
  readonly enabled: boolean;
  readonly interval: number;
  readonly persistent: boolean;
  readonly timeToLive: number;
  /** Where Open MQ's clients find this broker, if they can. */
  portMapper(): { readonly host: string; readonly port: number } | undefined;
}

export class MetricsTopics implements OwnTopics {
  readonly #sources: Sources;
  readonly #options: MetricsTopicsOptions;
  /** Those that have a timer. */
  readonly #running = new Set<Destination>();
  /** Those whose message is being written. */
  readonly #busy = new Set<Destination | Queue>();

  constructor(sources: Sources, options: MetricsTopicsOptions) {
    this.#sources = sources;
    this.#options = options;
    if (!options.enabled) return;
    // Durable subscriptions have brought theirs back.
    for (const topic of sources.router.catalogue.destinations("topic")) {
      if (topic.name.startsWith(METRICS_PREFIX)) this.#keepPublishing(topic);
    }
  }

  open({ name, kind = "topic", barred }: Address): Destination | WaybillError {
    const { catalogue } = this.#sources.router;
    if (barred?.topic !== undefined) return notAllowed(barred.topic.explanation);
    if (!this.#options.enabled) {
      return new WaybillError("NOT_FOUND", "The metrics topics are off. Switch on metrics.topics.enabled.");
    }
    if (kind === "topic" && !isPattern(name) && samplerOf(name) !== undefined) {
      return catalogue.find({ name, kind }) ?? catalogue.create(kind, name);
    }
    return new WaybillError("NOT_FOUND", `There is no ${kind} ${quote(name)}. Use one of the topics ${TOPIC_NAMES}.`);
  }

  onSubscribed(topic: Destination, subscription: Queue): void {
    this.#keepPublishing(topic);
    // Later, since the consumer has yet to hear that it is attached.
    this.#sources.router.clock.nextTurn(() => this.#sample(topic, subscription));
  }

  #keepPublishing(topic: Destination): void {
    if (this.#running.has(topic)) return;
    this.#running.add(topic);
    this.#sources.router.clock.after(this.#options.interval, () => {
      this.#running.delete(topic);
      if (topic.feeds.size === 0) return;
      this.#keepPublishing(topic);
      this.#sample(topic, undefined);
    });
  }

  /** For every subscription, or only for one. */
  #sample(topic: Destination, only: Queue | undefined): void {
    const { clock } = this.#sources.router;
    const entries = samplerOf(topic.name)?.(this.#sources)?.[Symbol.iterator]();
    if (entries === undefined || this.#busy.has(only ?? topic)) return;
    this.#busy.add(only ?? topic);
    const out = new Writer();
    this.#writeHead(out, topic.name);
    out.descriptor(Descriptor["amqp-value"]);
    const start = out.beginCompound("map");
    let count = 0;
    const writeSome = (): void => {
      for (const slice = new Slice(clock); slice.step(); count += 2) {
        const { done, value } = entries.next();
        if (done) {
          out.endCompound(start, count);
          this.#busy.delete(only ?? topic);
          this.#publish(out.view(), topic, only);
          out.release();
          return;
        }
        for (const part of value) out.value(part);
      }
      clock.nextTurn(writeSome);
    };
    writeSome();
  }

  #writeHead(out: Writer, type: string): void {
    const { clock, brokerName, uniqueName } = this.#sources.router;
    const { persistent, timeToLive } = this.#options;
    const now = Math.floor(clock.now());
    const time = (ms: number): Value => scalar("timestamp", BigInt(ms));
    const section = (code: number, value: Value): void => {
      out.descriptor(code);
      out.value(value);
    };
    const fields = new Array<Value>(Property.creationTime + 1).fill(null);
    fields[Property.messageId] = `ID:${uniqueName()}`;
    fields[Property.to] = type;
    fields[Property.absoluteExpiryTime] = timeToLive > 0 ? time(now + timeToLive) : null;
    fields[Property.creationTime] = time(now);
    header.write(out, {
      durable: persistent,
      ttl: timeToLive > 0 && timeToLive <= LONGEST_TTL ? timeToLive : undefined,
    });
    section(Descriptor["message-annotations"], map([[symbol(JmsAnnotation.type), scalar("byte", JmsType.map)]]));
    section(Descriptor.properties, fields);
    const mapper = this.#options.portMapper();
    const origin = mapper && {
      brokerHost: mapper.host,
      brokerPort: scalar("int", mapper.port),
      brokerAddress: `mq://${hostAndPort(mapper.host, mapper.port)}/`,
    };
    const properties = { type, timestamp: long(now), brokerName, ...origin };
    section(Descriptor["application-properties"], map(Object.entries(properties)));
  }

  #publish(bytes: Buffer, topic: Destination, only: Queue | undefined): void {
    const { store, clock, traffic } = this.#sources.router;
    const { tables } = store;
    const first = bytes.subarray(0, PIECE_BYTES);
    const message = new Envelope().read(first, 0, first.length);
    const queues = topic
      .route(message, undefined)
      .filter((queue) => (only ?? queue) === queue && !queue.refusalOf(1, bytes.length));
    if (queues.length === 0 || store.pressure.refusal || topic.refusalOf(0)) return;

    const persistent = message.durable && queues.some(({ table }) => table.durable);
    const rest = bytes.length > PIECE_BYTES ? tables.createPieces() : undefined;
    for (let at = PIECE_BYTES; at < bytes.length; at += PIECE_BYTES) {
      tables.addPiece(rest!, persistent, bytes, at, Math.min(bytes.length, at + PIECE_BYTES));
    }
    const row = new Row();
    summarise(message, topic.policy, clock, row);
    tables.writeMessage(row, persistent, first, rest, 0, () => {
      if (queues.length > 1) row.flags |= RowFlag.shared;
      for (const queue of queues) queue.add(row);
    });
    if (rest !== undefined) tables.releasePieces(rest);
    for (const counts of [traffic, topic.traffic]) counts.countIn(bytes.length);
  }
}
