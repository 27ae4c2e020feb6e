// Turns the MQMDE of what comes from a peer that knows no segments back into the message's own fields.
// The result is the peer's word, so it passes through an assembler of its own, which checks it.

import { Writer } from "../../amqp/writer.ts";
import { EMPTY } from "../../base/bytes.ts";
import { Assembler, type AssemblyLimits, type PieceSink } from "../../message/assembler.ts";
import { dataBytesOf, dataIn } from "../../message/body-data.ts";
import { writeEdited } from "../../message/edit.ts";
import { Envelope } from "../../message/envelope.ts";
import { MqProperty } from "../../message/mq/constants.ts";
import { readDescriptor } from "../../message/mq/descriptor.ts";
import { EXTENSION_FORMAT } from "../../message/mq/header-chain.ts";
import { writeVersion2Head } from "../../message/mq/version-1.ts";
import type { Routing, ShardProducer } from "../../router/shard.ts";

const WITHOUT_FLAGS = new Map([[MqProperty.flags, undefined]]);

const scratch = new Writer();
const unflagged = new Envelope();
const out = new Writer();

/** Its methods throw MESSAGE_INVALID, after which `discardPieces` is to be called. */
export class TakingExtensions implements ShardProducer {
  readonly kind = undefined;
  readonly wantsReplyTo = true;
  readonly #producer: ShardProducer;
  readonly #assembler: Assembler;
  /** What becomes of the pieces of the message that is under way, if it has any. */
  #pieces: "converted" | "unchanged" | undefined;
  #routing: Routing | undefined;
  #token = 0;

  constructor(producer: ShardProducer, limits: AssemblyLimits) {
    const sink: PieceSink = {
      onFirstPiece: (message) => producer.addFirstPiece(message, this.#routing),
      onPiece: (bytes, start, end) => producer.addPiece(bytes, start, end),
      onMessage: (message) => producer.send(message, this.#token, this.#routing, undefined),
    };
    this.#producer = producer;
    this.#assembler = new Assembler(sink, limits);
  }

  addFirstPiece(message: Envelope, routing: Routing | undefined): void {
    this.#routing = routing;
    this.#pieces = writeAsVersion2(message) ? "converted" : "unchanged";
    if (this.#pieces === "converted") this.#assembler.write(out.bytes, 0, out.length, true);
    else this.#producer.addFirstPiece(message, routing);
  }

  addPiece(bytes: Buffer, start: number, end: number): void {
    if (this.#pieces === "converted") this.#assembler.write(bytes, start, end, true);
    else this.#producer.addPiece(bytes, start, end);
  }

  discardPieces(): void {
    this.#pieces = undefined;
    this.#assembler.reset();
    this.#producer.discardPieces();
  }

  /** Nothing comes back in a transaction. */
  send(message: Envelope, token: number, routing: Routing | undefined): void {
    const pieces = this.#pieces;
    this.#pieces = undefined;
    this.#routing = routing;
    this.#token = token;
    if (pieces === "converted") this.#assembler.write(EMPTY, 0, 0, false);
    else if (pieces === undefined && writeAsVersion2(message)) this.#assembler.write(out.bytes, 0, out.length, false);
    else this.#producer.send(message, token, routing, undefined);
  }

  creditLimit(): number {
    return this.#producer.creditLimit();
  }

  mayContinue(): boolean {
    return this.#producer.mayContinue();
  }

  close(): void {
    this.#producer.close();
  }
}

/** Writes the message, or its first piece, to `out`. Returns false if it has no MQMDE. */
function writeAsVersion2(sent: Envelope): boolean {
  if (sent.bodyStart === sent.end || readDescriptor(sent)?.format !== EXTENSION_FORMAT) return false;
  // Such a peer's flags say nothing, and beside them the MQMDE would pass for data.
  scratch.release();
  writeEdited(scratch, sent, { applicationProperties: WITHOUT_FLAGS });
  const message = unflagged.read(scratch.bytes, 0, scratch.length);
  out.release();
  const skipped = writeVersion2Head(out, message, dataBytesOf(message));
  if (skipped !== undefined) out.append(dataIn(message), skipped);
  return skipped !== undefined;
}
