// A sender's numbered sends or commits, and which of them took effect.
// Invariant: one series is open under a name, so what a new one learns of its predecessor is final.

import { NUMBERS_REMEMBERED } from "../amqp/extensions.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Note } from "../store/row.ts";
import { packGaps, unpackGaps } from "./gap-bits.ts";
import type { Entry, Ledger } from "./ledger.ts";
import type { History, SeriesRequest, ShardSeries } from "./shard.ts";

const MOST_LISTED = 64;

export interface HeldSeriesRequest extends SeriesRequest {
  /** Marks the series as one node's, which may go on with it after a move unless another has opened it since. */
  readonly holder?: string | undefined;
  readonly continues?: boolean | undefined;
  /** The highest number that an earlier owner was given. */
  readonly lastOffered?: number | undefined;
}

/** Which numbers took effect. Stored as the last, the gaps or their bits, and then any holder. */
class Tally implements Note {
  last = 0;
  gaps: number[] = [];
  holder: string | undefined;
  /** Infinite from when it is read from the disk until its sender says how far it had come. */
  doubtfulBelow: number | undefined;
  /** The ledger keeps a closed series for a day, and must not keep its connection with it. */
  open: Series | undefined;

  static of(entry: Entry): Tally {
    if (entry.note instanceof Tally) return entry.note;
    const tally = new Tally();
    const stored = JSON.parse(entry.note.text);
    if (typeof stored.at(-1) === "string") tally.holder = stored.pop();
    const [last, ...gaps] = stored;
    tally.last = last;
    tally.doubtfulBelow = Number.POSITIVE_INFINITY;
    tally.gaps = gaps[0]?.bits === undefined ? gaps : unpackGaps(last, gaps[0].bits);
    entry.note = tally;
    return tally;
  }

  get text(): string {
    const gaps = this.gaps.length > MOST_LISTED ? [{ bits: packGaps(this.last, this.gaps) }] : this.gaps;
    return JSON.stringify([this.last, ...gaps, ...(this.holder === undefined ? [] : [this.holder])]);
  }

  record(number: number): void {
    const { gaps, last } = this;
    if (number <= last) {
      this.#fill(number);
      return;
    }
    if (number > last + 1) gaps.push(last + 1, number - 1);
    if (gaps.length > 0 && gaps[1]! <= number - NUMBERS_REMEMBERED) gaps.splice(0, 2);
    this.last = number;
  }

  /** A commit across shards may be decided after later ones. */
  #fill(number: number): void {
    const { gaps } = this;
    const at = gaps.findIndex((first, i) => i % 2 === 0 && first <= number && number <= gaps[i + 1]!);
    if (at < 0) return;
    const [first, last] = [gaps[at]!, gaps[at + 1]!];
    gaps.splice(at, 2, ...(first < number ? [first, number - 1] : []), ...(number < last ? [number + 1, last] : []));
  }
}

export class Series implements ShardSeries {
  /** Of the next send or commit. */
  number: number;
  /** Why nothing more may take effect under it. What is still on its way from another node must not. */
  refusal: WaybillError | undefined;
  readonly #ledger: Ledger;
  readonly #entry: Entry;
  readonly #tally: Tally;
  readonly #wasKnown: boolean;
  readonly #lastOffered: number;
  readonly #onReplaced: SeriesRequest["onReplaced"];

  /** It is on disk after the next flush. */
  static open(ledger: Ledger, user: string, request: HeldSeriesRequest): Series | WaybillError | undefined {
    const name = JSON.stringify([user, request.name]);
    const earlier = ledger.find(name);
    if (request.continues && (earlier === undefined || Tally.of(earlier).holder !== request.holder)) return undefined;
    const tally = earlier && Tally.of(earlier);
    // Before the rival gives way: in a cluster, the request of an older link can arrive after a newer one's.
    if (tally !== undefined && !request.continues && request.next <= tally.last) {
      const message = `The sender ${quote(request.name)} has reached ${tally.last}. Go on from a higher number.`;
      return new WaybillError("USAGE", message);
    }
    if (tally?.open !== undefined) tally.open.#giveWay(request.name);
    const found = ledger.take(name);
    if (found === undefined && request.resumes) return undefined;
    return new Series(ledger, found ?? ledger.add(name, new Tally()), request, found !== undefined);
  }

  /** For a commit that was prepared under this key and number, whether or not its series is still open. */
  static recordDecided(ledger: Ledger, key: string, number: number): void {
    const entry = ledger.find(key);
    if (entry === undefined) return;
    Tally.of(entry).record(number);
    ledger.save(entry);
  }

  private constructor(ledger: Ledger, entry: Entry, request: HeldSeriesRequest, wasKnown: boolean) {
    this.number = request.next;
    this.#ledger = ledger;
    this.#entry = entry;
    this.#tally = Tally.of(entry);
    this.#wasKnown = wasKnown;
    this.#lastOffered = request.lastOffered ?? -1;
    this.#onReplaced = request.onReplaced;
    if (this.#tally.doubtfulBelow === Number.POSITIVE_INFINITY)
      this.#tally.doubtfulBelow = Math.max(request.next, this.#lastOffered + 1);
    this.#tally.open = this;
    this.#tally.holder = request.holder;
    // What it is about to tell must still be true after a crash.
    ledger.save(entry);
  }

  get key(): string {
    return this.#entry.name;
  }

  /** It is a node's, which asks the shard's next owner what became of its work. */
  get followsShard(): boolean {
    return this.#tally.holder !== undefined;
  }

  /** An earlier owner may have delivered the present send. If it was not to be stored, nothing here would show that. */
  get isRepeat(): boolean {
    return this.number <= this.#lastOffered;
  }

  get history(): History | undefined {
    const { last, gaps, doubtfulBelow } = this.#tally;
    return this.#wasKnown ? { last, gaps: [...gaps], doubtfulBelow } : undefined;
  }

  /** The present number has taken effect, in this very change. */
  record(persistent: boolean): void {
    this.#tally.record(this.number);
    if (persistent) this.#ledger.save(this.#entry);
  }

  advance(): void {
    this.number++;
  }

  close(forget: boolean): void {
    if (this.#tally.open !== this) return;
    this.#tally.open = undefined;
    if (forget) this.#ledger.erase(this.#entry);
    else this.#ledger.letGo(this.#entry);
  }

  #giveWay(name: string): void {
    this.#tally.open = undefined;
    this.refusal = new WaybillError("IN_USE", `A new link has taken over the sender ${quote(name)}.`);
    this.#onReplaced(this.refusal);
  }
}
