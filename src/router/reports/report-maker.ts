// Makes the report that is due on a stored message, or on all the segments of a whole.

import { Writer } from "../../amqp/writer.ts";
import { EMPTY } from "../../base/bytes.ts";
import type { Task } from "../../base/clock.ts";
import { bodyKindOf, dataBytesOf, dataIn, wholeCharacters, writeBodyStart } from "../../message/body-data.ts";
import { Envelope, Property } from "../../message/envelope.ts";
import { dataWanted, MessageFlag, ReportOption } from "../../message/mq/constants.ts";
import { MqDescriptor, readDescriptor } from "../../message/mq/descriptor.ts";
import type { HeaderChain } from "../../message/mq/header-chain.ts";
import { ReportWriter } from "../../message/mq/report.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Table } from "../../store/table.ts";
import { type Due, JsonNote, type Wish } from "../facts.ts";
import { JoinedData } from "../groups/joined-data.ts";
import { chainOf } from "../groups/measure.ts";
import { cutShort, joinSegments } from "../groups/parcel.ts";
import { type Body, post, type ReportsHost } from "./report-post.ts";

/** For a report of expiry that is to inherit a lifetime, of which none is left. */
const LAST_MINUTE_MS = 60_000;

/** The data of a report on a whole, while it is being copied into pieces. */
interface Joining {
  readonly data: JoinedData;
  readonly pieces: Table;
  readonly isText: boolean;
  readonly dataBytes: number;
  readonly originalLength: number;
}

const original = new Envelope();
const bare = new MqDescriptor();
const firstPiece = new Row();
const other = new Row();

export class ReportMaker {
  readonly #host: ReportsHost;
  readonly #writer: ReportWriter;
  readonly #out = new Writer();
  /** The latest report, whose bytes are in `#out`. */
  readonly #report = new Envelope();
  /** Set if that can be rewritten for the next message on which the very same is due, as it is all through a run. */
  #stencil: { readonly due: Due; readonly body: Body } | undefined;
  #joining: Joining | undefined;

  constructor(host: ReportsHost) {
    this.#host = host;
    this.#writer = new ReportWriter(host.brokerName, host.uniqueName());
  }

  /** Returns how many rows, from this one on, it has dealt with. If none, it calls back when it is worth another try. */
  make(table: Table, row: Row, resume: Task): number {
    const { bodies, tables } = this.#host.store;
    const due = JsonNote.of<Due>(row.note!).value;
    const head = tables.headOf(row, firstPiece);
    if (!bodies.locate(head)) {
      bodies.fetch(head === row ? table : tables.piecesOf(row), head.sequence, resume);
      return 0;
    }
    const wish = due.facts.wish!;
    const message = original.read(bodies.bytes, bodies.start, bodies.end);
    if (this.#stencil?.due === due && this.#rewrite(message, wish.options)) {
      post(this.#host, this.#report, wish, this.#stencil.body);
      return 1;
    }
    bare.report = wish.options;
    const descriptor = wish.isBare ? bare : readDescriptor(message)!;
    this.#stencil = undefined;
    this.#out.release();
    if (due.rows === undefined) {
      const body = this.#writeOne(row, message, descriptor, due);
      if (variesOnlyInFields(due)) this.#stencil = { due, body };
      this.#post(wish, body);
      return 1;
    }
    this.#joining ??= this.#beginJoining(table, row, message, due);
    const joining = this.#joining;
    if (!joining.data.isDone) {
      this.#join(joining, message.durable, resume);
      return 0;
    }
    this.#joining = undefined;
    joining.data.close();
    this.#post(wish, this.#writeWhole(row, message, descriptor, due, joining));
    tables.releasePieces(joining.pieces);
    return due.rows;
  }

  #post(wish: Wish, body: Body): void {
    post(this.#host, this.#report.read(this.#out.bytes, 0, this.#out.length), wish, body);
  }

  #rewrite(message: Envelope, options: number): boolean {
    if (message.has(Property.groupId)) return false;
    const now = Math.floor(this.#host.turnClock.now());
    return this.#writer.rewriteHead(this.#report, message, options, now, dataBytesOf(message));
  }

  #writeOne(row: Row, message: Envelope, descriptor: MqDescriptor, due: Due): Body {
    const out = this.#out;
    const { place, wish, dataBytes = dataBytesOf(message) } = due.facts;
    const chain = chainOf(message, descriptor);
    const asked = dataWanted(wish!.options, due.kind)!;
    const wanted = chain.headerBytes + asked;
    const hasWholeBody = asked > 0 && wanted >= dataBytes;
    const originalLength = place?.segment?.length ?? dataBytes - chain.headerBytes;
    this.#writeHead(row, message, descriptor, due, originalLength, hasWholeBody);
    if (hasWholeBody) {
      out.append(message.bytes, message.bodyStart, message.end);
      return bodyOf(dataBytes, chain, row.has(RowFlag.pieces) ? this.#host.store.tables.piecesOf(row) : undefined, 1);
    }
    const data = wanted === 0 ? EMPTY : dataIn(message);
    // An excerpt of a segment is placed by its offset, so it keeps every byte.
    const isText = asked > 0 && place?.segment === undefined && bodyKindOf(message) === "text";
    const length = isText ? wholeCharacters(data, wanted) : Math.min(data.length, wanted);
    writeBodyStart(out, isText ? "text" : "data", length);
    out.append(data, 0, length);
    return bodyOf(length, chain, undefined, 0);
  }

  #beginJoining(table: Table, row: Row, first: Envelope, due: Due): Joining {
    const { store } = this.#host;
    const segments = Array.from({ length: due.rows! }, (_, i) => {
      table.find(row.sequence + i, other);
      return { sequence: other.sequence, segment: JsonNote.of<Due>(other.note!).value.facts.place!.segment! };
    });
    const parcel = joinSegments(segments);
    const wanted = segments[0]!.segment.headerBytes + dataWanted(due.facts.wish!.options, due.kind)!;
    const { kind, dataBytes } = cutShort(parcel, first, wanted);
    const data = new JoinedData(store, table, parcel.sources, dataBytes);
    const pieces = store.tables.createPieces();
    return { data, pieces, isText: kind === "text" && wanted > 0, dataBytes, originalLength: parcel.joined!.length };
  }

  /** It always calls back, since the head may have left memory meanwhile. */
  #join({ data, pieces }: Joining, durable: boolean, resume: Task): void {
    const { store, clock } = this.#host;
    const out = this.#out;
    while (!data.isDone && !store.congested) {
      const isFilled = data.fill(out, resume);
      if (out.length > 0) store.tables.addPiece(pieces, durable, out.bytes, 0, out.length);
      out.release();
      if (!isFilled) return;
    }
    clock.defer(resume);
  }

  #writeWhole(row: Row, first: Envelope, descriptor: MqDescriptor, due: Due, joining: Joining): Body {
    const { pieces, isText, dataBytes, originalLength } = joining;
    descriptor.flags |= MessageFlag.lastSegment;
    this.#writeHead(row, first, descriptor, due, originalLength, false);
    writeBodyStart(this.#out, isText ? "text" : "data", dataBytes);
    return bodyOf(dataBytes, chainOf(first, descriptor), dataBytes > 0 ? pieces : undefined, 0);
  }

  #writeHead(
    { expiresAt }: Row,
    message: Envelope,
    descriptor: MqDescriptor,
    { kind, feedback, comment }: Due,
    originalLength: number,
    hasWholeBody: boolean,
  ): void {
    const now = Math.floor(this.#host.turnClock.now());
    const inherits = expiresAt !== 0 && (descriptor.report & ReportOption.passDiscardAndExpiry) !== 0;
    const ttl = !inherits ? 0 : kind === "expiry" ? LAST_MINUTE_MS : Math.max(1, expiresAt - now);
    const report = { feedback, comment, now, ttl, originalLength, hasWholeBody };
    this.#writer.writeHead(this.#out, message, descriptor, report);
  }
}

/** Whether its reports have no data, no lifetime and no place in a group. */
function variesOnlyInFields({ facts: { wish, place, dataBytes }, kind }: Due): boolean {
  const { isBare, options } = wish!;
  if (!isBare || place !== undefined || dataBytes !== undefined) return false;
  return dataWanted(options, kind) === 0 && (options & ReportOption.passDiscardAndExpiry) === 0;
}

function bodyOf(dataBytes: number, chain: HeaderChain, rest: Table | undefined, firstOfRest: number): Body {
  return { kind: "data", checksum: 0, dataBytes, chain, rest, firstOfRest };
}
