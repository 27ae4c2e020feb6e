// What an operator can see of a destination's members, and do to them, through any node.

import { WaybillError } from "../../base/errors.ts";
import { TEMPORARY_PREFIX } from "../../base/name-pattern.ts";
import { quote } from "../../base/text.ts";
import { figuresOf } from "../../router/operator/figures.ts";
import type { Pause } from "../../router/policy.ts";
import type { Address, Reply } from "../../router/shard.ts";
import { gather } from "../front/calls.ts";
import { type FrontOptions, isAtHand, runningNodes } from "../front/context.ts";
import type { Located, Named, Placements } from "../front/placements.ts";
import { promised } from "../promised.ts";
import {
  type Choice,
  type DestinationMember,
  type DestinationPlacement,
  isDistributed,
  isInForce,
  isStaying,
  memberOn,
  steered,
  wantedOn,
  withChoice,
  withMember,
  without,
} from "./membership.ts";

/** How long an answer waits for a change to come about. */
const PATIENCE_MS = 5000;
const LOOK_AGAIN_MS = 50;

export interface MemberFigures {
  readonly messages: number;
  readonly bytes: number;
  readonly unsettled: number;
  readonly consumers: number;
  readonly producers: number;
  readonly inPerSecond: number;
  readonly outPerSecond: number;
}

export interface MemberReport extends Partial<MemberFigures> {
  readonly shard: string;
  readonly node: string | undefined;
  readonly weight: number;
  readonly state: "joining" | "active" | "draining" | "removing";
  readonly available: boolean;
  readonly paused: Pause[];
  readonly waitsFor: string | undefined;
}

const NOTHING = { messages: 0, bytes: 0, unsettled: 0, consumers: 0, producers: 0, inPerSecond: 0, outPerSecond: 0 };

export class Members {
  readonly #options: FrontOptions;
  readonly #placements: Placements;

  constructor(options: FrontOptions, placements: Placements) {
    this.#options = options;
    this.#placements = placements;
    options.peers.answer<Named & { shard: string }>("member-figures", (asked, reply) => {
      const router = options.view.local.get(asked.shard)?.router;
      const destination = router?.catalogue.find(asked);
      if (destination === undefined) return reply(router === undefined ? null : NOTHING);
      const { messages, bytes, unsettled, consumers } = figuresOf(destination);
      const { inPerSecond, outPerSecond } = destination.traffic;
      reply({
        messages,
        bytes,
        unsettled,
        consumers,
        producers: destination.producers.size,
        inPerSecond,
        outPerSecond,
      });
    });
  }

  /** One that is declared and has never been used is placed by this. */
  async find(address: Address): Promise<Located> {
    await promised((reply) => this.#options.registry.catchUp(reply));
    if (this.#placements.kindOf(address) === undefined) {
      const message = `There is no ${address.kind ?? "destination"} ${quote(address.name)}. Check the name.`;
      throw new WaybillError("NOT_FOUND", message);
    }
    return promised((reply) => this.#placements.locate(address, undefined, reply));
  }

  async list({ kind, name, placement }: Located): Promise<MemberReport[]> {
    const { view, peers } = this.#options;
    const policy = this.#placements.policyOf({ kind, name });
    const report = (member: DestinationMember, done: (report: MemberReport) => void): void => {
      const { shard, weight, nextWeight, paused = [] } = member;
      const node = view.shards.get(shard)?.owner;
      const wanted = wantedOn(placement, policy, shard);
      const leaving = wanted === "remove" || wanted === "discard" ? "removing" : "draining";
      const state = member.state === "active" || member.state === "joining" ? member.state : leaving;
      const known = { shard, node, weight: nextWeight ?? weight, state } as const;
      const answer = (figures: MemberFigures | WaybillError | null): void => {
        const found = figures instanceof WaybillError ? null : figures;
        const waitsFor = state === "active" ? undefined : awaitedBy(placement, state, found?.messages);
        done({ ...known, paused: [...paused], available: found !== null, waitsFor, ...found });
      };
      if (node === undefined || !isAtHand(view, shard)) answer(null);
      else peers.ask(node, "member-figures", { kind, name, shard }, answer);
    };
    return new Promise((resolve) => gather(placement.members, report, resolve));
  }

  /** Resolves to the member once the change is in force, or has taken too long. Undefined if it is gone. */
  async choose(located: Located, shard: string, choice: Choice): Promise<MemberReport | undefined> {
    const { view, clock } = this.#options;
    const isAdded = typeof choice === "number";
    if (isAdded && !view.shards.has(shard)) {
      const message = `The cluster has no shard ${quote(shard)}. Name one of ${[...view.shards.keys()].join(", ")}.`;
      throw new WaybillError("NOT_FOUND", message);
    }
    const isByHand = !isDistributed(this.#placements.policyOf(located));
    await this.#change(located, (placement) => {
      const refusal = isAdded ? undefined : this.refusalToEnd({ ...located, placement }, shard, choice);
      if (refusal !== undefined) return refusal;
      let next = withChoice(placement, shard, choice);
      // The settings would have only one of them stay.
      for (const other of isByHand ? placement.members : []) {
        if (other.shard !== shard && isStaying(other))
          next = withChoice(next, other.shard, other.nextWeight ?? other.weight);
      }
      if (choice === "discard" && (!isAtHand(view, shard) || memberOn(next, shard) === undefined))
        return without(next, shard);
      return steered(next, shard, choice, runningNodes(view));
    });
    const deadline = clock.elapsed() + PATIENCE_MS;
    for (;;) {
      const placement = this.#placements.find(located) ?? located.placement;
      const report =
        isInForce(placement) || clock.elapsed() >= deadline ? await this.list({ ...located, placement }) : undefined;
      const member = report?.find((one) => one.shard === shard);
      const isGoing = member?.state === "removing" && (member.messages === 0 || choice === "discard");
      if (report !== undefined && !(isGoing && clock.elapsed() < deadline)) return member;
      await new Promise<void>((resolve) => clock.after(LOOK_AGAIN_MS, resolve));
    }
  }

  refusalToEnd({ name, placement }: Located, shard: string, choice: Choice): WaybillError | undefined {
    if (choice === "discard" && placement.former?.includes(shard) && memberOn(placement, shard) === undefined)
      return undefined;
    if (memberOn(placement, shard) === undefined) return noSuchMember(name, placement, shard);
    if (placement.members.some((other) => other.shard !== shard && isStaying(other))) return undefined;
    const message = `${quote(shard)} is the last member of ${quote(name)} that takes messages. Add another first.`;
    return new WaybillError("IN_USE", message);
  }

  /** Resolves to what is paused now. */
  async pause(
    located: Located,
    shard: string,
    change: (paused: readonly Pause[]) => Pause[],
  ): Promise<readonly Pause[]> {
    const placement = await this.#change(located, (now) => {
      const member = memberOn(now, shard);
      if (member === undefined) return noSuchMember(located.name, now, shard);
      return withMember(now, { ...member, paused: change(member.paused ?? []) });
    });
    return memberOn(placement, shard)!.paused!;
  }

  #change(
    located: Located,
    change: (placement: DestinationPlacement) => DestinationPlacement | WaybillError,
  ): Promise<DestinationPlacement> {
    if (this.#placements.scopeOf(located) !== "placed" || located.name.startsWith(TEMPORARY_PREFIX)) {
      const message = `The members of ${quote(located.name)} cannot be changed: it is temporary, local or the broker's own.`;
      throw new WaybillError("NOT_SUPPORTED", message);
    }
    return promised((reply) =>
      this.#placements.change(
        located,
        (now = located.placement) => change(now),
        reply as Reply<DestinationPlacement | undefined>,
      ),
    );
  }
}

function awaitedBy(
  { step, waitsFor = [] }: DestinationPlacement,
  state: MemberReport["state"],
  messages: number | undefined,
) {
  if (waitsFor.length > 0) return `${step === "recording" ? "shard" : "node"} ${waitsFor.join(", ")}`;
  if (messages === undefined) return "its shard";
  if (messages > 0) return "consumers";
  return state === "removing" ? "its units of order to move" : undefined;
}

function noSuchMember(name: string, { members }: DestinationPlacement, shard: string): WaybillError {
  const shards = members.map((member) => member.shard).join(", ");
  return new WaybillError("NOT_FOUND", `${quote(name)} has no member ${quote(shard)}. Name one of ${shards}.`);
}
