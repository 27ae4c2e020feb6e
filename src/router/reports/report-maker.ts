// Makes the first report that is due and puts it on its queue, or on the dead message queue if that cannot take it.

import { Writer } from "../../amqp/writer.ts";
import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { TEMPORARY_PREFIX } from "../../base/name-pattern.ts";
import { bodyKindOf, dataIn, wholeCharacters, writeBodyStart } from "../../message/body-data.ts";
import { writeEdited } from "../../message/edit.ts";
import { Envelope, Property } from "../../message/envelope.ts";
import { dataWanted, MessageFlag, ReportOption } from "../../message/mq/constants.ts";
import { type MqDescriptor, readDescriptor } from "../../message/mq/descriptor.ts";
import { optionsOfReport, type Report, ReportWriter } from "../../message/mq/report.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Table } from "../../store/table.ts";
import { noteFacts, summarise, withOverrides } from "../arrival.ts";
import type { Catalogue } from "../catalogue.ts";
import type { RouterContext } from "../context.ts";
import { asDeadMessage, deathEdits, undeliverable } from "../death.ts";
import { type Due, JsonNote, type Wish } from "../facts.ts";
import { JoinedData } from "../groups/joined-data.ts";
import { chainOf, type Measured, wholeKindOf } from "../groups/measure.ts";
import { cutShort, joinSegments } from "../groups/parcel.ts";
import type { Queue } from "../queue.ts";

export interface ReportsHost extends RouterContext {
  readonly catalogue: Catalogue;
}

/** For a report of expiry that is to inherit a lifetime, of which none is left. */
const LAST_MINUTE_MS = 60_000;

/** What follows the bytes in `out`, and what the report's data comes to. */
interface Body extends Pick<Measured, "dataBytes" | "kind" | "chain"> {
  readonly rest?: Table | undefined;
  readonly firstOfRest?: number;
}

const out = new Writer();
const dead = new Writer();
const original = new Envelope();
const made = new Envelope();
const row = new Row();
const firstPiece = new Row();
const other = new Row();
const reportRow = new Row();

export class ReportMaker {
  readonly #host: ReportsHost;
  readonly #writer: ReportWriter;
  readonly #idPrefix: string;
  #count = 0;
  /** The data of a report on a whole, while it is being joined. */
  #joining: { readonly data: JoinedData; readonly pieces: Table } | undefined;

  constructor(host: ReportsHost) {
    this.#host = host;
    this.#writer = new ReportWriter(host.brokerName);
    this.#idPrefix = `ID:${host.uniqueName()}-`;
  }

  /** Returns how many rows it has removed from the table. If none, it calls back when it is worth another try. */
  make(table: Table, resume: Task): number {
    const { bodies, tables } = this.#host.store;
    table.seek(0, row);
    const due = JsonNote.of<Due>(row.note!).value;
    const head = tables.headOf(row, firstPiece);
    if (!bodies.locate(head)) {
      bodies.fetch(head === row ? table : tables.piecesOf(row), head.sequence, resume);
      return 0;
    }
    const message = original.read(bodies.bytes, bodies.start, bodies.end);
    const descriptor = readDescriptor(message)!;
    const { rows = 1 } = due;
    out.release();
    const body =
      rows === 1 ? this.#writeOne(message, descriptor, due) : this.#writeWhole(table, message, descriptor, due, resume);
    if (body === undefined) return 0;
    const isPlain =
      descriptor.flags === 0 &&
      !message.has(Property.groupId) &&
      (descriptor.report & ReportOption.passDiscardAndExpiry) === 0;
    this.#put(due.facts.wish!, body, isPlain && body.rest === undefined);
    if (this.#joining !== undefined) tables.releasePieces(this.#joining.pieces);
    this.#joining = undefined;
    for (let i = 0; i < rows && table.seek(0, other); i++) tables.remove(table, other);
    return rows;
  }

  #writeOne(message: Envelope, descriptor: MqDescriptor, due: Due): Body {
    const { place, wish } = due.facts;
    const data = dataIn(message);
    const { dataBytes = data.length } = due.facts;
    const chain = chainOf(message, descriptor);
    const { headerBytes } = chain;
    const asked = dataWanted(wish!.options, due.kind)!;
    const hasWholeBody = asked > 0 && headerBytes + asked >= dataBytes;
    this.#writeHead(message, descriptor, due, place?.segment?.length ?? dataBytes - headerBytes, hasWholeBody);
    if (hasWholeBody) {
      out.append(message.bytes, message.bodyStart, message.end);
      const rest = row.has(RowFlag.pieces) ? this.#host.store.tables.piecesOf(row) : undefined;
      return { dataBytes, chain, kind: wholeKindOf(message, bodyKindOf(message)), rest, firstOfRest: 1 };
    }
    // An excerpt of a segment is placed by its offset, so it keeps every byte.
    const isText = asked > 0 && place?.segment === undefined && bodyKindOf(message) === "text";
    const length = isText ? wholeCharacters(data, headerBytes + asked) : Math.min(data.length, headerBytes + asked);
    writeBodyStart(out, isText ? "text" : "data", length);
    out.append(data, 0, length);
    return { dataBytes: length, chain, kind: "data" };
  }

  #writeWhole(table: Table, message: Envelope, descriptor: MqDescriptor, due: Due, resume: Task): Body | undefined {
    const { store, clock } = this.#host;
    const segments = Array.from({ length: due.rows! }, (_, i) => {
      table.find(row.sequence + i, other);
      return { sequence: other.sequence, segment: JsonNote.of<Due>(other.note!).value.facts.place!.segment! };
    });
    const parcel = joinSegments(segments);
    const asked = segments[0]!.segment.headerBytes + dataWanted(due.facts.wish!.options, due.kind)!;
    const { kind, dataBytes } =
      asked === 0 ? ({ kind: "data", dataBytes: 0 } as const) : cutShort(parcel, message, asked);
    this.#joining ??= {
      data: new JoinedData(store, table, parcel.sources, dataBytes),
      pieces: store.tables.createPieces(),
    };
    const { data, pieces } = this.#joining;
    const { durable } = message;
    if (!data.isDone) {
      while (!data.isDone && !store.congested) {
        const isFilled = data.fill(out, resume);
        if (out.length > 0) store.tables.addPiece(pieces, durable, out.bytes, 0, out.length);
        out.release();
        if (!isFilled) return undefined;
      }
      // Its head may have left memory meanwhile.
      clock.defer(resume);
      return undefined;
    }
    data.close();
    descriptor.flags |= MessageFlag.lastSegment;
    this.#writeHead(message, descriptor, due, parcel.joined!.length, false);
    const bodyKind = kind === "encoded" ? "data" : kind;
    writeBodyStart(out, bodyKind, dataBytes);
    return {
      dataBytes,
      chain: chainOf(message, descriptor),
      kind: bodyKind,
      rest: dataBytes > 0 ? pieces : undefined,
      firstOfRest: 0,
    };
  }

  #writeHead(
    message: Envelope,
    descriptor: MqDescriptor,
    due: Due,
    originalLength: number,
    hasWholeBody: boolean,
  ): void {
    const now = Math.floor(this.#host.clock.now());
    const inherits = row.expiresAt !== 0 && (descriptor.report & ReportOption.passDiscardAndExpiry) !== 0;
    const ttl = !inherits ? 0 : due.kind === "expiry" ? LAST_MINUTE_MS : Math.max(1, row.expiresAt - now);
    const messageId = this.#idPrefix + ++this.#count;
    const report: Report = {
      feedback: due.feedback,
      comment: due.comment,
      messageId,
      now,
      ttl,
      originalLength,
      hasWholeBody,
    };
    this.#writer.writeHead(out, message, descriptor, report);
  }

  /** The report is in `out`. A plain one has no facts that are worth reading back. */
  #put({ replyTo, options }: Wish, body: Body, isPlain: boolean): void {
    const host = this.#host;
    const { tables } = host.store;
    const { rest, firstOfRest = 0 } = body;
    const destination = host.catalogue.resolve(replyTo);
    let message = made.read(out.bytes, 0, out.length);
    let queues: readonly Queue[] = [];
    let refusal: WaybillError | undefined;
    if (destination instanceof WaybillError) {
      refusal = destination;
    } else {
      // Its pieces are the original's, and are no more durable than that.
      if (rest === undefined) message = withOverrides(message, destination, undefined, undefined);
      queues = destination.route(message, undefined);
      refusal = destination.refusalOf(body.dataBytes);
      for (const queue of queues) refusal ??= queue.refusalOf(1, out.length + (rest?.bytes ?? 0));
      summarise(message, destination.policy, host.clock, reportRow);
    }

    if (refusal === undefined) {
      if (!isPlain)
        noteFacts(message, readDescriptor(message), { ...body, checksum: 0 }, undefined, host.clock, reportRow);
    } else if (
      optionsOfReport(options) !== 0 ||
      (refusal === destination && replyTo.name.startsWith(TEMPORARY_PREFIX))
    ) {
      // With a temporary destination, whoever wanted to know has gone.
      host.countDiscards("undeliverable-report", 1);
      return;
    } else {
      const death = undeliverable("The report could not be put.", refusal.message);
      dead.release();
      writeEdited(dead, message, {
        ...deathEdits(host, message, death, { address: replyTo.name }, 0),
        withoutBody: false,
      });
      message = made.read(dead.bytes, 0, dead.length);
      queues = [host.catalogue.deadMessages];
      summarise(message, queues[0]!.policy, host.clock, reportRow);
      asDeadMessage(reportRow, false);
    }
    if (queues.length === 0) {
      host.countDiscards("no-subscriber", 1);
      return;
    }
    const persistent = message.durable && (rest !== undefined || queues.some(({ table }) => table.durable));
    tables.writeMessage(reportRow, persistent, message.bytes.subarray(0, message.end), rest, firstOfRest, () => {
      if (queues.length > 1) reportRow.flags |= RowFlag.shared;
      // Nobody may see it before its event is durable.
      for (const queue of queues) queue.add(reportRow, true);
    });
  }
}
