// What the settings say of each destination: the defaults, then each pattern that matches, then its own entry.

import { isPattern, matchesPattern } from "../base/name-pattern.ts";
import type { Outbound } from "./outbound.ts";
import type { DestinationKind, GetOption } from "./shard.ts";

export type Pause = "production" | "insertion" | "consumption";

/** Bounds what a consumer that never settles can cost. */
const MAX_UNSETTLED = 250_000;
const NONE = Number.POSITIVE_INFINITY;

const DEFAULTS = {
  maxMessages: NONE,
  maxSize: NONE,
  quota: undefined as string | undefined,
  warnAtMessages: NONE,
  warnAtSize: NONE,
  clearAtMessages: undefined as number | undefined,
  clearAtSize: undefined as number | undefined,
  maxMessageSize: NONE,
  maxProducers: NONE,
  whenFull: "reject-newest" as "reject-newest" | "flow-control" | "remove-oldest" | "remove-low-priority",
  maxActiveConsumers: NONE,
  maxBackupConsumers: NONE,
  consumerFlowLimit: MAX_UNSETTLED,
  maxAttempts: NONE,
  redeliveryDelay: 0,
  redeliveryMultiplier: 2,
  maxRedeliveryDelay: 5 * 60_000,
  ackDeadline: 0,
  keepDead: true,
  keepExpired: false,
  unitOfOrder: undefined as string | undefined,
  unitPrefetch: undefined as number | undefined,
  whenUnitFails: "park" as "park" | "skip",
  get: undefined as readonly GetOption[] | undefined,
  truncate: undefined as number | undefined,
  orphanTimeout: 0,
  detectDuplicatesById: false,
  overridePriority: undefined as number | undefined,
  overrideTimeToLive: undefined as number | undefined,
  overrideDelay: undefined as number | undefined,
  overridePersistent: undefined as boolean | undefined,
  acceptForwarded: true,
  /** No setting of the destination's: it is there while the queue is an outbox. */
  outbound: undefined as Outbound | undefined,
  paused: [] as readonly Pause[],
  shard: undefined as string | undefined,
  distributed: undefined as boolean | undefined,
  members: [] as readonly string[],
  balancing: "round-robin" as "round-robin" | "random",
  unitRouting: "stored" as "stored" | "hash",
  topicPolicy: "replicated" as "replicated" | "partitioned",
  localOnly: false,
  localDeliveryPreferred: false,
};

/** Sizes are in bytes and times in milliseconds. */
export type Policy = Readonly<typeof DEFAULTS>;

export type PolicyChanges = { readonly [K in keyof Policy]?: Policy[K] | undefined };

export type DestinationEntry = PolicyChanges & {
  readonly name: string;
  readonly kind?: DestinationKind | undefined;
};

/** Nothing can die a second time. */
export const LAST_RESORT: Policy = { ...DEFAULTS, keepDead: false };

/** Begins the name of a queue whose messages are on their way to another shard. Its destination follows. */
export const TRANSIT_PREFIX = "mq.sys.transit.";
export const IN_TRANSIT: Policy = { ...DEFAULTS, maxAttempts: Number.POSITIVE_INFINITY, outbound: {} };

export class Policies {
  /** The destinations that are declared by their exact names. */
  readonly declared: readonly { readonly name: string; readonly kind: DestinationKind }[];
  readonly #delivery: { readonly maxAttempts: number };
  readonly #patterns: readonly DestinationEntry[];
  readonly #exact = new Map<string, DestinationEntry>();

  constructor(entries: readonly DestinationEntry[], delivery: { readonly maxAttempts: number }) {
    this.#delivery = delivery;
    this.#patterns = entries.filter(({ name }) => isPattern(name));
    const exact = entries
      .filter(({ name }) => !isPattern(name))
      .map((entry) => ({ ...entry, kind: entry.kind ?? "queue" }));
    for (const entry of exact) this.#exact.set(addressOf(entry.kind, entry.name), entry);
    this.declared = exact;
  }

  covers(kind: DestinationKind, name: string): boolean {
    return this.#entriesFor(kind, name).length > 0;
  }

  /** What a bare name stands for, if nothing has it yet. */
  kindOfNew(name: string): DestinationKind {
    return this.covers("topic", name) && !this.covers("queue", name) ? "topic" : "queue";
  }

  declares(kind: DestinationKind, name: string): boolean {
    return this.#exact.has(addressOf(kind, name));
  }

  /** A copy for its owner alone, since a change is made in place. */
  of(kind: DestinationKind, name: string): Policy {
    return { ...DEFAULTS, maxAttempts: this.#delivery.maxAttempts, ...this.statedFor(kind, name) };
  }

  /** Without the defaults. */
  statedFor(kind: DestinationKind, name: string): Partial<Policy> {
    const entries = this.#entriesFor(kind, name).flatMap(Object.entries);
    return Object.fromEntries(entries.filter(([key, value]) => value !== undefined && key in DEFAULTS));
  }

  #entriesFor(kind: DestinationKind, name: string): DestinationEntry[] {
    const matching = this.#patterns.filter(
      (entry) => (entry.kind ?? kind) === kind && matchesPattern(entry.name, name),
    );
    const own = this.#exact.get(addressOf(kind, name));
    return own === undefined ? matching : [...matching, own];
  }
}

/** Reads an item of `members`, such as `east` or `east=3`. */
export function memberOf(text: string): { readonly shard: string; readonly weight: number } | undefined {
  const [, shard, weight = 1] = /^([^=\s]+)(?:=([1-9]\d{0,2}|1000))?$/.exec(text) ?? [];
  return shard === undefined ? undefined : { shard, weight: Number(weight) };
}

export function addressOf(kind: DestinationKind, name: string): string {
  return `/${kind}/${name}`;
}

export function refusesSends(paused: readonly Pause[]): boolean {
  return paused.length > 0 && (paused.includes("production") || paused.includes("insertion"));
}
