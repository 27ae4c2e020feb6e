// Cuts a message that is too large for its queue into segments as it arrives. They wait in a table of their own.

import { scalar, type Value } from "../../amqp/values.ts";
import { Writer } from "../../amqp/writer.ts";
import { ByteBuffer } from "../../base/byte-buffer.ts";
import { MIB } from "../../base/bytes.ts";
import { continueChecksum } from "../../base/checksum.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { PIECE_BYTES } from "../../message/assembler.ts";
import { type BodyKind, DataWalker, writeBodyStart } from "../../message/body-data.ts";
import { type Edits, writeEdited } from "../../message/edit.ts";
import { Envelope } from "../../message/envelope.ts";
import { JmsAnnotation } from "../../message/jms-annotations.ts";
import { DUPLICATE_ID, duplicateIdOf, groupOf, JMS_BYTES, jmsTypeOf } from "../../message/jms-fields.ts";
import { EXCERPT_BYTES, MessageFlag, MqProperty, Reason, withoutExcerpts } from "../../message/mq/constants.ts";
import {
  groupIdBytes,
  groupIdText,
  integerValue,
  isInGroup,
  type MqDescriptor,
  readDescriptor,
} from "../../message/mq/descriptor.ts";
import type { HeaderChain } from "../../message/mq/header-chain.ts";
import { reportEdits } from "../../message/mq/properties.ts";
import { Row } from "../../store/row.ts";
import type { Table } from "../../store/table.ts";
import { noteFacts, summarise } from "../arrival.ts";
import type { RouterContext } from "../context.ts";
import type { Destination } from "../destination.ts";
import type { Routing } from "../shard.ts";
import { chainOf, WHOLE, WHOLE_KEY, wholeKindOf } from "./measure.ts";

const GRAIN = 16;
const MOST_SEGMENTS = 100_000;
/** Each segment repeats the message's properties. */
const MOST_HEAD_BYTES = 64 * MIB;

const out = new Writer();
const envelope = new Envelope();
const row = new Row();

export class Splitter {
  readonly #segments: Table;
  readonly #context: RouterContext;
  readonly #destination: Pick<Destination, "address" | "policy">;
  readonly #routing: Routing | undefined;
  readonly #head: Envelope;
  readonly #descriptor: MqDescriptor;
  readonly #chain: HeaderChain;
  readonly #walker: DataWalker;
  readonly #origin: string;
  #headBytes = 0;
  #offset: number;
  // The segment that is under way. Its head is written last, with the beginning of its data.
  readonly #beginning = new ByteBuffer();
  readonly #unwritten = new ByteBuffer();
  #rest: Table | undefined;
  #length = 0;
  #checksum = 0;

  /** The envelope holds the message or its first piece, whose body is then to be given to `add`. */
  constructor(
    context: RouterContext,
    destination: Pick<Destination, "address" | "policy">,
    message: Envelope,
    descriptor: MqDescriptor,
    routing: Routing | undefined,
  ) {
    const head = Buffer.from(message.bytes.subarray(message.start, message.bodyStart));
    this.#context = context;
    this.#destination = destination;
    this.#routing = routing;
    this.#head = new Envelope().read(head, 0, head.length);
    this.#descriptor = descriptor;
    this.#chain = chainOf(message, descriptor);
    this.#walker = new DataWalker(message);
    this.#origin = context.uniqueName();
    this.#offset = descriptor.offset;
    this.#segments = context.store.tables.createPieces();
  }

  /** Throws if the message cannot be split. */
  add(bytes: Buffer, start: number, end: number): void {
    this.#walker.walk(bytes, start, end, this.#take);
  }

  finish(): Table {
    this.#close(true);
    return this.#segments;
  }

  discard(): void {
    this.#clear();
    this.#context.store.tables.releasePieces(this.#segments);
  }

  get #headerBytes(): number {
    return this.#segments.count === 0 ? this.#chain.headerBytes : 0;
  }

  readonly #take = (bytes: Buffer, start: number, end: number): void => {
    const limit = this.#destination.policy.maxMessageSize;
    for (let at = start; at < end; ) {
      // Up to the limit it may still be the only or the last segment, which need not be a multiple of the grain.
      const stop = Math.min(end, at + limit - this.#length);
      this.#append(bytes, at, stop);
      at = stop;
      if (at < end) this.#cut();
    }
  };

  #append(bytes: Buffer, start: number, end: number): void {
    const unwritten = this.#unwritten;
    const beginningBytes = Math.max(PIECE_BYTES, this.#headerBytes + EXCERPT_BYTES);
    unwritten.append(bytes, start, end);
    this.#length += end - start;
    // A cut may yet move the last few bytes to the next segment.
    if (unwritten.length >= beginningBytes + GRAIN) this.#store(unwritten.length - GRAIN);
  }

  /** Moves the first of the unwritten bytes into the segment. */
  #store(count: number): void {
    const { tables } = this.#context.store;
    const { bytes, length } = this.#unwritten;
    this.#checksum = continueChecksum(this.#checksum, bytes.subarray(0, count));
    if (this.#beginning.length === 0) {
      this.#beginning.append(bytes, 0, count);
    } else if (count > 0) {
      this.#rest ??= tables.createPieces();
      tables.addPiece(this.#rest, this.#head.durable, bytes, 0, count);
    }
    bytes.copyWithin(0, count, length);
    this.#unwritten.length -= count;
  }

  #cut(): void {
    const dataBytes = this.#length - this.#headerBytes;
    if (dataBytes < GRAIN || this.#segments.count + 1 >= MOST_SEGMENTS || this.#headBytes > MOST_HEAD_BYTES) {
      const { address, policy } = this.#destination;
      const problem = `The message cannot be split into segments of ${policy.maxMessageSize} bytes for ${quote(address)}: they would be too ${dataBytes < GRAIN ? "small" : "many"}.`;
      throw new WaybillError("LIMIT_EXCEEDED", `${problem} Raise its maxMessageSize.`, {
        reason: Reason.tooBigForQueue,
      });
    }
    this.#close(false, dataBytes % GRAIN);
  }

  #close(isLast: boolean, carriedOver = 0): void {
    const { clock, store } = this.#context;
    const dataBytes = this.#length - carriedOver;
    const chain = { ...this.#chain, headerBytes: this.#headerBytes };
    const isOnly = isLast && this.#segments.count === 0;
    const isOfWhole = !this.#descriptor.has(MessageFlag.segment);
    const kind = isOfWhole ? this.#walker.kind : wholeKindOf(this.#head, this.#walker.kind);
    this.#store(this.#unwritten.length - carriedOver);

    out.release();
    writeEdited(out, this.#head, isOnly ? {} : this.#edits(isLast, dataBytes - chain.headerBytes, kind));
    this.#headBytes += out.length;
    writeBodyStart(out, isOnly ? this.#walker.kind : "data", dataBytes);
    out.append(this.#beginning.view());
    const message = envelope.read(out.bytes, 0, out.length);
    const measured = { kind, chain, dataBytes, checksum: this.#checksum, origin: isOfWhole ? this.#origin : undefined };
    summarise(message, this.#destination.policy, clock, row);
    noteFacts(message, readDescriptor(message), measured, this.#routing, clock, row);
    store.tables.writeMessage(row, message.durable, out.view(), this.#rest, 0, () =>
      store.tables.add(this.#segments, row),
    );

    const left = this.#unwritten.take();
    this.#clear();
    this.#unwritten.append(left);
    this.#length = carriedOver;
    this.#offset += dataBytes - chain.headerBytes;
  }

  #edits(isLast: boolean, length: number, kind: BodyKind): Edits {
    const head = this.#head;
    const descriptor = this.#descriptor;
    const isSegment = descriptor.has(MessageFlag.segment);
    const inGroup = isInGroup(head, descriptor);
    const endsWhole = isLast && (!isSegment || descriptor.has(MessageFlag.lastSegment));
    const flags = (descriptor.flags & ~MessageFlag.lastSegment) | MessageFlag.segment;
    const properties = new Map<string, Value | undefined>()
      .set(
        MqProperty.flags,
        integerValue(flags | (endsWhole ? MessageFlag.lastSegment : 0) | (inGroup ? MessageFlag.inGroup : 0)),
      )
      .set(MqProperty.sequenceNumber, integerValue(descriptor.sequenceNumber || 1))
      .set(MqProperty.offset, integerValue(this.#offset))
      .set(MqProperty.originalLength, integerValue(length));

    const plainId = groupOf(head);
    const keepsId = plainId !== undefined && (isSegment || inGroup);
    const id = descriptor.groupId ?? groupIdBytes(keepsId ? plainId : `ID:${this.#origin}`);
    properties.set(MqProperty.groupId, id);

    const options = this.#offset < EXCERPT_BYTES ? descriptor.report : withoutExcerpts(descriptor.report);
    for (const [name, value] of reportEdits(descriptor.report, options)) properties.set(name, value);
    if (this.#segments.count > 0 && this.#chain.headerBytes > 0) {
      const { format, encoding, characterSet } = this.#chain;
      properties.set(MqProperty.format, format).set(MqProperty.characterSet, characterSet);
      properties.set(MqProperty.encoding, encoding === undefined ? undefined : scalar("int", encoding));
    }
    // Another broker would take the later segments for repeats of the first.
    const duplicateId = this.#segments.count > 0 ? duplicateIdOf(head, false, this.#offset) : undefined;
    if (duplicateId !== undefined) properties.set(DUPLICATE_ID, duplicateId);
    const whole = head.annotation(WHOLE_KEY);
    const annotations = new Map<string, Value>()
      .set(WHOLE, isSegment && whole !== undefined ? whole : [kind, jmsTypeOf(head) ?? null])
      .set(JmsAnnotation.type, JMS_BYTES);
    return { annotations, applicationProperties: properties, groupId: plainId ?? groupIdText(id) };
  }

  #clear(): void {
    if (this.#rest !== undefined) this.#context.store.tables.releasePieces(this.#rest);
    this.#rest = undefined;
    this.#beginning.release();
    this.#unwritten.release();
    this.#checksum = 0;
  }
}
