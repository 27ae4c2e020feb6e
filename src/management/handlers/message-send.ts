// An operator's own sends.

import { Descriptor } from "../../amqp/descriptors.ts";
import { map, scalar, symbol, type Value } from "../../amqp/values.ts";
import { Writer } from "../../amqp/writer.ts";
import { WaybillError } from "../../base/errors.ts";
import { RESERVED_PREFIX } from "../../base/name-pattern.ts";
import { quote } from "../../base/text.ts";
import { Assembler, type PieceSink } from "../../message/assembler.ts";
import { header } from "../../message/edit.ts";
import { PROPERTY_COUNT, Property } from "../../message/envelope.ts";
import type { Client } from "../../router/client.ts";
import type { ShardProducer } from "../../router/shard.ts";
import type { Call, Checked } from "../host.ts";
import { addressFrom } from "../places.ts";
import type { OutputOf } from "../table/index.ts";

/** Gives the work a connection of its own, under which it shows in lists and traces. */
export async function asOperator<T>({ router, caller }: Call, work: (client: Client) => Promise<T>): Promise<T> {
  const client = router.admit({
    user: { name: caller.user, admin: true },
    peer: caller.peer,
    clientId: `${RESERVED_PREFIX}operator`,
    rivals: "allow",
    unrestricted: true,
    sharable: false,
    onReplaced() {},
  });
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
  await asOperator(call, (client) =>
    new Promise<void>((resolve, reject) => {
      const onOutcome = (_: number, error?: WaybillError) => (error ? reject(error) : resolve());
      const listener = { onOutcome, onRelief() {}, onClosed() {} };
      client.openProducer({ address, defaultUnit: undefined }, listener, (opened) => {
        if (opened instanceof WaybillError) throw opened;
        producer = opened;
        const sink: PieceSink = {
          onFirstPiece: (message) => opened.addFirstPiece(message, undefined),
          onPiece: (piece, start, end) => opened.addPiece(piece, start, end),
          onMessage: (message) => opened.send(message, 0, undefined, undefined),
        };
        const limits = { maxBodyBytes: router.limits.maxMessageSize, arrivingBytes: 0 };
        new Assembler(sink, limits).write(bytes, 0, bytes.length, false);
      });
    }).finally(() => producer?.close()),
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
    section(Descriptor["message-annotations"], map([[symbol("x-opt-delivery-delay"), scalar("long", BigInt(delay))]]));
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
