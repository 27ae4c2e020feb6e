// Turns the MQMDE of what comes from a peer that knows no segments back into the message's own fields.

import { ProtocolError } from "../../amqp/conditions.ts";
import { Writer } from "../../amqp/writer.ts";
import { WaybillError } from "../../base/errors.ts";
import { BodyCheck } from "../../message/body-check.ts";
import { dataIn } from "../../message/body-data.ts";
import { writeEdited } from "../../message/edit.ts";
import { Envelope } from "../../message/envelope.ts";
import { MqProperty } from "../../message/mq/constants.ts";
import { readDescriptor } from "../../message/mq/descriptor.ts";
import { EXTENSION_FORMAT } from "../../message/mq/header-chain.ts";
import { writeVersion2Head } from "../../message/mq/version-1.ts";
import type { ShardProducer } from "../../router/shard.ts";

const WITHOUT_FLAGS = new Map([[MqProperty.flags, undefined]]);

const scratch = new Writer();
const unflagged = new Envelope();
const out = new Writer();
const converted = new Envelope();

/** A message in pieces keeps its MQMDE, which says the same. */
export function takingExtensions(producer: ShardProducer): ShardProducer {
  return {
    kind: producer.kind,
    wantsReplyTo: true,
    addFirstPiece: (message, routing) => producer.addFirstPiece(message, routing),
    addPiece: (bytes, start, end) => producer.addPiece(bytes, start, end),
    discardPieces: () => producer.discardPieces(),
    send: (message, token, routing, transaction) => producer.send(asVersion2(message), token, routing, transaction),
    creditLimit: () => producer.creditLimit(),
    mayContinue: () => producer.mayContinue(),
    close: () => producer.close(),
  };
}

/** Throws MESSAGE_INVALID. */
function asVersion2(sent: Envelope): Envelope {
  if (sent.bodyStart === sent.end || readDescriptor(sent)?.format !== EXTENSION_FORMAT) return sent;
  // Such a peer's flags say nothing, and beside them the MQMDE would pass for data.
  scratch.release();
  writeEdited(scratch, sent, { applicationProperties: WITHOUT_FLAGS });
  const message = unflagged.read(scratch.bytes, 0, scratch.length);
  const data = dataIn(message);
  out.release();
  const skipped = writeVersion2Head(out, message, data.length);
  if (skipped === undefined) return sent;
  out.append(data, skipped);
  try {
    new BodyCheck().follow(out.bytes, converted.read(out.bytes, 0, out.length).bodyStart, out.length, true);
  } catch (error) {
    throw error instanceof ProtocolError ? new WaybillError("MESSAGE_INVALID", error.message) : error;
  }
  return converted;
}
