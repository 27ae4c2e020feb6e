// A sender's numbering across shards: a series of the same name on each that it uses.
// A number took effect if it did on any of them.

import { WaybillError } from "../../base/errors.ts";
import type { History, Reply, SeriesRequest, ShardSeries } from "../../router/shard.ts";
import type { DestinationPlacement } from "../distributed/membership.ts";
import type { ClusterView } from "../node/view.ts";
import type { Participant, SpreadSeries } from "../transactions/coordination.ts";
import { firstError, gather } from "./calls.ts";
import { isAtHand, nearestShard } from "./context.ts";
import type { Hold } from "./hold.ts";

export class FrontSeries implements SpreadSeries {
  history: History | undefined;
  number: number;
  readonly #participant: Participant;
  readonly #hold: Hold;
  readonly #request: SeriesRequest;
  readonly #byShard = new Map<string, ShardSeries | Reply<ShardSeries>[]>();
  readonly #parts: ShardSeries[] = [];
  /** Set once another link has its name, which it must not then take back on a further shard. */
  #replacement: WaybillError | undefined;
  /** Set once it is closed. */
  #forgets: boolean | undefined;

  constructor(participant: Participant, hold: Hold, request: SeriesRequest) {
    this.#participant = participant;
    this.#hold = hold;
    const onReplaced = (error: WaybillError): void => {
      if (this.#replacement !== undefined) return;
      this.#replacement = error;
      request.onReplaced(error);
    };
    this.#request = { ...request, onReplaced };
    this.number = request.next;
  }

  /** `shards` are all that may know its name. */
  open(shards: readonly string[], reply: Reply<FrontSeries | undefined>): void {
    const ask = (shard: string, done: Reply<ShardSeries | undefined>): void =>
      this.#participant.clientOn(shard).openSeries(this.#request, (part) => {
        if (part !== undefined && !(part instanceof WaybillError)) this.#keep(shard, part);
        done(part);
      });
    gather(shards, ask, (parts) => {
      const error = firstError(parts);
      if (error !== undefined) this.close(false);
      this.history = mergeHistories(this.#parts.flatMap(({ history }) => history ?? []));
      reply(error ?? (this.#parts.length > 0 ? this : undefined));
    });
  }

  on(shard: string, reply: Reply<ShardSeries>): void {
    const known = this.#byShard.get(shard) ?? this.#replacement;
    if (known !== undefined) {
      if (Array.isArray(known)) known.push(reply);
      else reply(known);
      return;
    }
    const waiting = [reply];
    const next = this.number;
    this.#byShard.set(shard, waiting);
    this.#participant.clientOn(shard).openSeries({ ...this.#request, next, resumes: false }, (part) => {
      this.#byShard.delete(shard);
      if (!(part instanceof WaybillError)) {
        for (let number = next; number < this.number; number++) part!.advance();
        this.#keep(shard, part!);
      }
      for (const waiter of waiting) waiter(part!);
    });
  }

  advance(): void {
    if (this.#hold.isEmpty) this.#advance();
    else this.#hold.inTurn(this.#advance);
  }

  close(forget: boolean): void {
    this.#hold.inTurn(() => {
      this.#forgets = forget;
      for (const part of this.#parts) part.close(forget);
    });
  }

  readonly #advance = (): void => {
    this.number++;
    for (let i = 0; i < this.#parts.length; i++) this.#parts[i]!.advance();
  };

  #keep(shard: string, part: ShardSeries): void {
    this.#byShard.set(shard, part);
    this.#parts.push(part);
    if (this.#forgets !== undefined) part.close(this.#forgets);
  }
}

/** A shard that is down is waited for only if the sender may have used it. */
export function shardsToAsk(
  view: ClusterView,
  request: SeriesRequest,
  placement: DestinationPlacement | undefined,
): string[] {
  const all = [...view.shards.keys()];
  const members = placement?.members.map(({ shard }) => shard);
  if (request.resumes || request.next > 1) {
    const wasMember = (shard: string) => placement!.former?.includes(shard) && view.shards.get(shard)!.log !== "local";
    return all.filter(
      (shard) => members === undefined || members.includes(shard) || wasMember(shard) || isAtHand(view, shard),
    );
  }
  const likely = (members ?? (request.address === undefined ? all : [])).filter((shard) => isAtHand(view, shard));
  return likely.length > 0 ? likely : [members?.[0] ?? nearestShard(view)];
}

function mergeHistories(histories: readonly History[]): History | undefined {
  if (histories.length <= 1) return histories[0];
  const runs: [first: number, last: number][] = [];
  for (const { last, gaps } of histories) {
    for (let i = 0; i <= gaps.length; i += 2) runs.push([(gaps[i - 1] ?? 0) + 1, (gaps[i] ?? last + 1) - 1]);
  }
  const gaps: number[] = [];
  let reached = 0;
  for (const [first, last] of runs.filter(([first, last]) => first <= last).sort(([a], [b]) => a - b)) {
    if (first > reached + 1) gaps.push(reached + 1, first - 1);
    reached = Math.max(reached, last);
  }
  const doubts = histories.flatMap(({ doubtfulBelow }) => doubtfulBelow ?? []);
  return { last: reached, gaps, doubtfulBelow: doubts.length > 0 ? Math.max(...doubts) : undefined };
}
