// A sender's numbered sends or commits, and which of them took effect.
// Invariant: one series is open under a name, so what a new one learns of its predecessor is final.

import { NUMBERS_REMEMBERED } from "../amqp/extensions.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Note } from "../store/row.ts";
import type { Entry, Ledger } from "./ledger.ts";
import type { History, SeriesRequest, ShardSeries } from "./shard.ts";

export class Series implements ShardSeries, Note {
  readonly history: History | undefined;
  readonly #ledger: Ledger;
  readonly #entry: Entry;
  /** Set while it is open. The ledger keeps a closed one for a day, and must not keep its connection with it. */
  #onReplaced: SeriesRequest["onReplaced"] | undefined;
  readonly #gaps: number[];
  #last: number;
  #number: number;

  /** It is on disk after the next flush. */
  static open(ledger: Ledger, user: string, request: SeriesRequest): Series | WaybillError | undefined {
    const name = JSON.stringify([user, request.name]);
    const earlier = ledger.take(name)?.note;
    if (earlier instanceof Series) {
      const onReplaced = earlier.#onReplaced;
      earlier.#onReplaced = undefined;
      onReplaced?.(new WaybillError("IN_USE", `A new link has taken over the sender ${quote(request.name)}.`));
    }
    const found = ledger.take(name);
    if (found === undefined && request.resumes) return undefined;
    const [last = 0, ...gaps]: number[] = found === undefined ? [] : JSON.parse(found.note.text);
    if (found === undefined || request.next > last) {
      return new Series(ledger, found ?? name, request, found && { last, gaps });
    }
    ledger.letGo(found);
    return new WaybillError(
      "USAGE",
      `The sender ${quote(request.name)} has reached ${last}. Go on from a higher number.`,
    );
  }

  private constructor(ledger: Ledger, entry: Entry | string, request: SeriesRequest, history: History | undefined) {
    this.history = history;
    this.#ledger = ledger;
    this.#entry = typeof entry === "string" ? ledger.add(entry, this) : Object.assign(entry, { note: this });
    this.#onReplaced = request.onReplaced;
    this.#gaps = [...(history?.gaps ?? [])];
    this.#last = history?.last ?? 0;
    this.#number = request.next;
    // What it is about to tell must still be true after a crash.
    ledger.save(this.#entry);
  }

  get text(): string {
    return `[${[this.#last, ...this.#gaps].join()}]`;
  }

  /** The present number has taken effect, in this very change. */
  record(persistent: boolean): void {
    const gaps = this.#gaps;
    const number = this.#number;
    if (number > this.#last + 1) gaps.push(this.#last + 1, number - 1);
    if (gaps.length > 0 && gaps[1]! <= number - NUMBERS_REMEMBERED) gaps.splice(0, 2);
    this.#last = number;
    if (persistent) this.#ledger.save(this.#entry);
  }

  advance(): void {
    this.#number++;
  }

  close(forget: boolean): void {
    if (this.#onReplaced === undefined) return;
    this.#onReplaced = undefined;
    if (forget) this.#ledger.erase(this.#entry);
    else this.#ledger.letGo(this.#entry);
  }
}
