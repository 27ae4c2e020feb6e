// Where a destination's members are, and the steps by which that changes. These shapes are stored in the database.
//
//   announced  Each node attaches its consumers to those that join, and from now on looks up the route of each unit.
//   recording  Members store routes for the units that they hold. Those that join are given the subscriptions.
//   switched   The new members are in force. Each node sees its earlier sends arrive.
//   settling   Hashed units keep their stored routes until none differs from the hash.
//
// So no message goes where a subscriber would miss it, and no unit moves while it has messages.

import { memberOf, type Pause, type Policy } from "../../router/policy.ts";

export interface DestinationMember {
  readonly shard: string;
  readonly weight: number;
  /** "joining" and "leaving" last until the change is switched. A draining one gets only the units that it has. */
  readonly state: "joining" | "active" | "leaving" | "draining";
  readonly nextWeight?: number | undefined;
  readonly paused?: readonly Pause[] | undefined;
}

/** What an operator has asked for one shard: a weight, or an end. It outranks the settings. */
export type Choice = number | "drain" | "remove" | "discard";

export interface DestinationPlacement {
  readonly members: readonly DestinationMember[];
  readonly routing: Policy["unitRouting"];
  /** Every unit that has messages has a stored route. */
  readonly isRecorded: boolean;
  readonly chosen?: readonly (readonly [shard: string, choice: Choice])[] | undefined;
  readonly step?: "announced" | "recording" | "switched" | "settling" | undefined;
  /** Counts the changes, so that an answer to one is not taken for an answer to the next. */
  readonly change?: number | undefined;
  /** The nodes or, while recording, the shards that have yet to do their part. */
  readonly waitsFor?: readonly string[] | undefined;
  /** The shards that were members once, and so know what became of numbered sends. */
  readonly former?: readonly string[] | undefined;
  /** Those of them that may still remember duplicate ids. */
  readonly remembering?: readonly string[] | undefined;
  /** The shards on which it does not exist just now. It is forgotten once that has long been true of all. */
  readonly absentFrom?: readonly string[] | undefined;
}

export function isDistributed({ distributed, members }: Policy): boolean {
  return distributed ?? members.length > 0;
}

/** The weight that the settings give a shard's member, or undefined if they give it none. */
export function weightIn(policy: Policy, shard: string): number | undefined {
  if (policy.members.length === 0) return 1;
  return policy.members.map(memberOf).find((member) => member?.shard === shard)?.weight;
}

/** With one member nobody looks routes up, so new units get none. */
function usesRoutes(members: readonly unknown[]): boolean {
  return members.length > 1;
}

export function placedOn(shards: readonly string[], policy?: Policy): DestinationPlacement {
  const weightOf = (shard: string) => (policy && isDistributed(policy) && weightIn(policy, shard)) || 1;
  const routing = policy?.unitRouting ?? "stored";
  return {
    members: shards.map((shard) => ({ shard, weight: weightOf(shard), state: "active" })),
    routing,
    isRecorded: routing === "stored" && usesRoutes(shards),
  };
}

export function memberOn({ members }: DestinationPlacement, shard: string): DestinationMember | undefined {
  return members.find((member) => member.shard === shard);
}

export function choiceFor({ chosen }: DestinationPlacement, shard: string): Choice | undefined {
  return chosen?.find(([name]) => name === shard)?.[1];
}

export function withChoice(placement: DestinationPlacement, shard: string, choice: Choice): DestinationPlacement {
  return { ...placement, chosen: [...(placement.chosen ?? []).filter(([name]) => name !== shard), [shard, choice]] };
}

export function isStaying({ state }: DestinationMember): boolean {
  return state === "active" || state === "joining";
}

/** What should become of a shard's member, or of its lack of one. */
export function wantedOn(placement: DestinationPlacement, policy: Policy, shard: string): Choice {
  const chosen = choiceFor(placement, shard);
  if (chosen !== undefined) return chosen;
  if (isDistributed(policy)) return weightIn(policy, shard) ?? "remove";
  return placement.members.find(isStaying)?.shard === shard ? 1 : "remove";
}

/** Announces what brings the shard's member to this. Gives the same placement if nothing is needed, or possible. */
export function steered(
  placement: DestinationPlacement,
  shard: string,
  wanted: Choice,
  nodes: readonly string[],
): DestinationPlacement {
  const member = memberOn(placement, shard);
  if (typeof wanted !== "number") {
    const isLast = !placement.members.some((other) => other !== member && isStaying(other));
    if (member === undefined || !isStaying(member) || isLast) return placement;
    const state = member.state === "active" ? "leaving" : "draining";
    return announced(withMember(placement, { ...member, state }), nodes);
  }
  if (member !== undefined && isStaying(member) && (member.nextWeight ?? member.weight) === wanted) return placement;
  const state = member?.state === "active" || member?.state === "leaving" ? "active" : "joining";
  return announced(withMember(placement, { shard, weight: wanted, ...member, state, nextWeight: wanted }), nodes);
}

export function withMember(placement: DestinationPlacement, member: DestinationMember): DestinationPlacement {
  const members = placement.members.map((other) => (other.shard === member.shard ? member : other));
  return { ...placement, members: members.includes(member) ? members : [...members, member] };
}

export function announced(placement: DestinationPlacement, nodes: readonly string[]): DestinationPlacement {
  return { ...placement, step: "announced", change: (placement.change ?? 0) + 1, waitsFor: nodes };
}

/** Strikes these off the list of who is awaited, and takes the next step if that leaves nobody. */
export function answered(
  placement: DestinationPlacement,
  done: readonly string[],
  nodes: readonly string[],
): DestinationPlacement {
  const { step, members, isRecorded, routing } = placement;
  const waitsFor = placement.waitsFor!.filter((name) => !done.includes(name));
  if (waitsFor.length > 0) return { ...placement, waitsFor };
  if (step === "announced") {
    const recording = members.filter(({ state }) => state === "joining" || !isRecorded).map(({ shard }) => shard);
    return answered({ ...placement, step: "recording", waitsFor: recording }, [], nodes);
  }
  if (step === "switched") return { ...placement, step: routing === "hash" ? "settling" : undefined, waitsFor };
  const switched = members.map(
    (member): DestinationMember => ({
      ...member,
      state: isStaying(member) ? "active" : "draining",
      weight: member.nextWeight ?? member.weight,
      nextWeight: undefined,
    }),
  );
  return { ...placement, members: switched, isRecorded: usesRoutes(switched), step: "switched", waitsFor: nodes };
}

export function settled(placement: DestinationPlacement): DestinationPlacement {
  return { ...placement, step: undefined, isRecorded: false };
}

/** For a member that has drained. Its shard is still asked about what was sent to it. */
export function retired(placement: DestinationPlacement, shard: string): DestinationPlacement {
  const rest = without(placement, shard);
  return { ...rest, former: [...(rest.former ?? []), shard], remembering: [...(rest.remembering ?? []), shard] };
}

/** Nothing waits for the shard any longer. */
export function without(placement: DestinationPlacement, shard: string): DestinationPlacement {
  const members = placement.members.filter((member) => member.shard !== shard);
  const isRecorded = placement.isRecorded && usesRoutes(members);
  return { ...withIdsForgotten(placement, shard), members, isRecorded, former: except(placement.former, shard) };
}

export function withIdsForgotten(placement: DestinationPlacement, shard: string): DestinationPlacement {
  return { ...placement, remembering: except(placement.remembering, shard) };
}

function except(shards: readonly string[] = [], shard: string): string[] | undefined {
  const others = shards.filter((other) => other !== shard);
  return others.length > 0 ? others : undefined;
}

/** Whether no node can still be sending by the members as they were before the last change. */
export function isInForce({ step }: DestinationPlacement): boolean {
  return step === undefined || step === "settling";
}
