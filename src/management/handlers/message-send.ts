// An operator's own sends.

import { Descriptor } from "../../amqp/descriptors.ts";
import { map, scalar, symbol, type Value } from "../../amqp/values.ts";
import { Writer } from "../../amqp/writer.ts";
import type { Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { RESERVED_PREFIX } from "../../base/name-pattern.ts";
import { quote } from "../../base/text.ts";
import { promised } from "../../cluster/promised.ts";
import { Assembler, type PieceSink } from "../../message/assembler.ts";
import { header } from "../../message/edit.ts";
import { PROPERTY_COUNT, Property } from "../../message/envelope.ts";
import { JmsAnnotation } from "../../message/jms-annotations.ts";
import type { Client } from "../../router/client.ts";
import type { ClientDetails, Shard, ShardClient, ShardProducer } from "../../router/shard.ts";
import type { Call, Caller, Checked } from "../host.ts";
import { addressFrom } from "../places.ts";
import type { OutputOf } from "../table/index.ts";

const PATIENCE_MS = 30_000;

/** Gives the work a connection of its own, under which it shows in lists and traces. */
export async function asOperator<T>({ router, caller }: Call, work: (client: Client) => Promise<T>): Promise<T> {
  return withClient(router.admit(detailsOf(caller)), work);
}

function detailsOf({ user, peer }: Caller): ClientDetails {
  const identity = { user: { name: user, admin: true }, peer, clientId: `${RESERVED_PREFIX}operator` };
  return { ...identity, rivals: "allow", unrestricted: true, sharable: false, onReplaced() {} };
}

async function withClient<C extends ShardClient, T>(client: C, work: (client: C) => Promise<T>): Promise<T> {
  try {
    return await work(client);
  } finally {
    client.close();
  }
}

export async function sendTestMessage(input: Checked<"message.send">, call: Call): Promise<OutputOf<"message.send">> {
  const { router } = call;
  const address = addressFrom(input.address, undefined, false);
  const id = `ID:${router.uniqueName()}`;
  const bytes = encode(input, id, router.clock.now());
  let producer: ShardProducer | undefined;
  let timer: Timer | undefined;
  let fail!: (error: WaybillError) => void;
  const details = { ...detailsOf(call.caller), onReplaced: (error: WaybillError) => fail(error) };
  const shard: Shard = call.cluster?.front ?? router;
  await withClient(await promised<ShardClient>((reply) => shard.connect(details, reply)), (client) =>
    new Promise<void>((resolve, reject) => {
      fail = reject;
      const message = "The message has not been confirmed yet, and may still arrive. See `waybill why`.";
      timer = router.clock.after(PATIENCE_MS, () => reject(new WaybillError("TIMEOUT", message)));
      const onOutcome = (_: number, error?: WaybillError) => (error ? reject(error) : resolve());
      const listener = { onOutcome, onRelief() {}, onClosed() {} };
      client.openProducer({ address, defaultUnit: undefined }, listener, (opened) => {
        if (opened instanceof WaybillError) return reject(opened);
        producer = opened;
        const sink: PieceSink = {
          onFirstPiece: (message) => opened.addFirstPiece(message, undefined),
          onPiece: (piece, start, end) => opened.addPiece(piece, start, end),
          onMessage: (message) => opened.send(message, 0, undefined, undefined),
        };
        const limits = { maxBodyBytes: router.limits.maxMessageSize, arrivingBytes: 0 };
        try {
          new Assembler(sink, limits).write(bytes, 0, bytes.length, false);
        } catch (error) {
          reject(error);
        }
      });
    }).finally(() => {
      timer?.cancel();
      producer?.close();
    }),
  );
  return { done: `Sent the message ${id} to ${quote(input.address)}.`, id };
}

function encode({ body, properties, delay }: Checked<"message.send">, id: string, now: number): Buffer {
  const out = new Writer();
  const section = (descriptor: number, value: Value): void => {
    out.descriptor(descriptor);
    out.value(value);
  };
  const fields = new Array<Value>(PROPERTY_COUNT).fill(null);
  fields[Property.messageId] = id;
  fields[Property.creationTime] = scalar("timestamp", BigInt(Math.floor(now)));
  header.write(out, { durable: true });
  if (delay) {
    section(
      Descriptor["message-annotations"],
      map([[symbol(JmsAnnotation.deliveryDelay), scalar("long", BigInt(delay))]]),
    );
  }
  section(Descriptor.properties, fields);
  section(
    Descriptor["application-properties"],
    map(Object.entries(properties).map(([key, value]) => [key, typed(value)])),
  );
  section(Descriptor["amqp-value"], body);
  return out.take();
}

function typed(value: string | number | boolean): Value {
  if (typeof value !== "number") return value;
  if (!Number.isSafeInteger(value)) return scalar("double", value);
  return (value | 0) === value ? scalar("int", value) : scalar("long", BigInt(value));
}
