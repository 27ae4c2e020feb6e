// Only the shard that stored a message remembers its duplicate id. These are the questions put to those shards, their
// answers, and how long a shard that has ceased to be a member is still asked.

import type { Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Router } from "../../router/router.ts";
import { InDoubt, type Reply } from "../../router/shard.ts";
import type { FrontOptions } from "../front/context.ts";
import type { Place } from "../front/place.ts";
import type { Placements } from "../front/placements.ts";
import { PATIENCE_MS } from "../link/follow/course.ts";
import type { DestinationPlacement } from "./membership.ts";

const ASK_AGAIN_MS = 50;
/** A router that stops answers nothing more. */
const SILENCE_MS = 1000;

interface Question {
  readonly address: string;
  readonly shard: string;
  /** Of the members, as the asker knows them. */
  readonly change: number;
  readonly keys: readonly string[];
}

/** The keys that the shard has, or null if it cannot say just now. */
type Answer = string[] | null;

export function keepersOf({ members, remembering = [] }: DestinationPlacement): string[] {
  return [...new Set([...members.map(({ shard }) => shard), ...remembering])];
}

export function answerAboutIds({ peers, view }: FrontOptions, placements: Placements): void {
  peers.answer<Question>("known-ids", ({ address, shard, change, keys }, reply) => {
    const router = view.local.get(shard)?.router;
    // An asker that has missed a change may be leaving out a member.
    if (router === undefined || change < (placements.space.peek(address)?.value.change ?? 0)) return reply(null);
    // The router's clock stands still once another node may have the shard.
    router.clock.defer(() => {
      const known = keys.filter((key) => router.duplicates.has(key));
      if (router.transactions.hasPreparedId(keys)) reply(null);
      else if (known.length === 0) reply(known);
      else router.flush(() => reply(known));
    });
  });
}

/** Gives the keys whose messages the shard has stored. It waits for a shard that is away, as a send does. */
export function askAboutIds(
  { view, peers, clock }: FrontOptions,
  place: Place,
  shard: string,
  keys: readonly string[],
  reply: Reply<readonly string[]>,
): void {
  const deadline = clock.elapsed() + PATIENCE_MS;
  let timer: Timer | undefined;
  let isOver = false;
  const end: typeof reply = (result) => {
    isOver = true;
    reply(result);
  };
  const onAnswer = (answer: Answer | WaybillError): void => {
    if (isOver) return;
    timer?.cancel();
    if (answer === null || answer instanceof WaybillError) timer = clock.after(ASK_AGAIN_MS, ask);
    else end(answer);
  };
  const ask = (): void => {
    const { address, placement } = place;
    const owner = view.shards.get(shard)?.owner;
    const question: Question = { address, shard, change: placement.change ?? 0, keys };
    if (!keepersOf(placement).includes(shard)) end([]);
    else if (clock.elapsed() >= deadline) end(unanswered(place, shard));
    else if (owner === undefined) onAnswer(null);
    else {
      timer = clock.after(SILENCE_MS, ask);
      peers.ask<Answer>(owner, "known-ids", question, onAnswer);
    }
  };
  ask();
}

/** Tells when a shard has forgotten every id that it had at the first asking. No two clocks need agree for that. */
export class Forgetting {
  readonly #marks = new WeakMap<Router, Map<string, { readonly occasion: number; readonly mark: number }>>();

  /** Another `occasion` starts the wait for that address afresh. */
  isOver(router: Router, address: string, occasion: number): boolean {
    const marks = this.#marks.get(router) ?? new Map();
    const known = marks.get(address);
    const mark = known?.occasion === occasion ? known.mark : router.duplicates.mark;
    const isOver = router.duplicates.hasForgottenUpTo(mark);
    if (isOver) marks.delete(address);
    else this.#marks.set(router, marks.set(address, { occasion, mark }));
    return isOver;
  }
}

function unanswered({ name }: Place, shard: string): InDoubt {
  const problem = `For ${PATIENCE_MS / 1000} s the shard ${quote(shard)} could not say whether a message to ${quote(name)} is a duplicate.`;
  return new InDoubt(`${problem} See "waybill cluster status" and "waybill transaction list".`);
}
