// What the router remembers of a message that asks for reports, stands in a group or is a segment, so that it need
// not read the message again. These shapes are part of the store's format.

import type { BodyKind } from "../message/body-data.ts";
import { type ReportKind, ReportLevels } from "../message/mq/constants.ts";
import type { Note, Row } from "../store/row.ts";
import type { Address } from "./shard.ts";

export interface Wish {
  readonly options: number;
  /** As the sender was allowed to use it. */
  readonly replyTo: Address;
  /** The message has no other field of IBM MQ's that a report would copy. */
  readonly isBare: boolean;
}

export interface Segment {
  readonly offset: number;
  /** What it covers. For a report that is its original's length. */
  readonly length: number;
  readonly isLast: boolean;
  /** Its data is IBM MQ headers, and then this much. */
  readonly headerBytes: number;
  readonly carriedBytes: number;
  /** Tells a repeat from another message's segment. */
  readonly checksum: number;
  /** Of the whole. */
  readonly kind: BodyKind;
  readonly characterSet?: string | undefined;
  readonly encoding?: number | undefined;
  /** Only those with the same are joined: the message that the broker split, or else the user-id. */
  readonly origin?: string | undefined;
}

export interface Place {
  readonly groupId: string;
  readonly number: number;
  readonly inGroup: boolean;
  readonly endsGroup?: boolean | undefined;
  readonly segment?: Segment | undefined;
  /** Set for a report. */
  readonly feedback?: number | undefined;
  /** Set if IBM MQ's flags, and not just a plain group-id, put it here. */
  readonly arrivedAt?: number | undefined;
  /** Its group-id only names the message that it belongs to, and asks for no order. */
  readonly isLoose?: boolean | undefined;
}

/** What was whole when a consumer began to take it, so that the rest is not left to wait for what has gone. */
export const Released = { segments: 1, group: 2, run: 4 } as const;

/** Of a message in an outbox. */
export interface Journey {
  /** Where it was sent, in an outbox that serves many addresses. */
  readonly to?: Address | undefined;
  /** As the sender was allowed to use it. */
  readonly replyTo?: Address | undefined;
  /** How often it has been forwarded so far. */
  readonly hops?: number | undefined;
}

export interface Facts {
  readonly journey?: Journey | undefined;
  readonly wish?: Wish | undefined;
  readonly place?: Place | undefined;
  /** Set for a message in pieces. */
  readonly dataBytes?: number | undefined;
  readonly released?: number | undefined;
}

/** The note of a message on which a report is due. */
export interface Due {
  readonly facts: Facts;
  readonly kind: ReportKind;
  readonly feedback: number;
  readonly comment?: string | undefined;
  /** For one report on a whole: how many rows, from this one on, are its segments. */
  readonly rows?: number | undefined;
}

/** A note that is written as JSON, once and only if it is stored. */
export class JsonNote<T> implements Note {
  /** A start finds long runs of rows with the same note, which then share it again. */
  static #latestRead: JsonNote<unknown> | undefined;
  readonly value: T;
  #text: string | undefined;

  constructor(value: T) {
    this.value = value;
  }

  /** The note itself, unless it has just been read from the store. */
  static of<T>(note: Note): JsonNote<T> {
    if (note instanceof JsonNote) return note;
    if (JsonNote.#latestRead?.text !== note.text) {
      JsonNote.#latestRead = new JsonNote(JSON.parse(note.text));
      JsonNote.#latestRead.#text = note.text;
    }
    return JsonNote.#latestRead as JsonNote<T>;
  }

  get text(): string {
    this.#text ??= JSON.stringify(this.value);
    return this.#text;
  }
}

const NO_FACTS: Facts = {};

export function factsOf({ note }: Row): Facts {
  return note === undefined ? NO_FACTS : JsonNote.of<Facts>(note).value;
}

export function isLoose(row: Row): boolean {
  return factsOf(row).place?.isLoose === true;
}

export function wants(message: Row, kind: ReportKind): boolean {
  return message.note !== undefined && ((factsOf(message).wish?.options ?? 0) & ReportLevels[kind][0]) !== 0;
}
