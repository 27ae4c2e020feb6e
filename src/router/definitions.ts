// What each of the router's tables is, as the journal keeps it. These shapes are part of the store's format.

import { quote } from "../base/text.ts";
import { corruption } from "../store/batch-format.ts";
import type { Table } from "../store/table.ts";
import type { Tables } from "../store/tables.ts";
import type { Taking } from "./groups/get-mode.ts";
import type { Settlement } from "./shard.ts";

const SUBSCRIPTION_ID_LENGTH = 12;
/** How long a temporary destination or passing subscription that a planned move has brought waits for its client. */
export const UNCLAIMED_MS = 30_000;

export interface SubscriptionDefinition {
  readonly type: "subscription";
  /** Unique among the subscriptions that exist; empty for one that nobody can join. */
  readonly key: string;
  /** Empty if it is to belong to the first user who opens it. */
  readonly user: string;
  /** A name or a pattern. */
  readonly topic: string;
  readonly selector?: string | undefined;
  /** The client id whose messages are left out. */
  readonly exceptFrom?: string | undefined;
  readonly shared: boolean;
  /** Tells it from an earlier one with the same key. */
  readonly serial: string;
  /** In a cluster, the own shard of the node that it was made through. A pattern hears local-only topics only there. */
  readonly home?: string | undefined;
  /** It is not durable, and is stored only to be carried through a planned move. */
  readonly isPassing?: true | undefined;
}

/** Queues are named by their definitions, since the id of a dropped table is used again. */
export interface PreparedDefinition {
  readonly type: "prepared";
  readonly xid: string;
  readonly user: string;
  /** The key of the series, and the number, that its commit is recorded under. */
  readonly numbered?: readonly [string, number] | undefined;
  readonly sends: readonly { readonly queue: string; readonly table: number }[];
  readonly claims: readonly {
    readonly queue: string;
    readonly settlements: readonly (readonly [number, Settlement, Taking?])[];
  }[];
  /** Each duplicate-detection id, with the table and sequence of the rows that it stands for. */
  readonly ids: readonly (readonly [string, readonly (readonly [number, number])[]])[];
}

/** A shard has one of each. */
export type SoleTable =
  | "duplicate-ids"
  | "senders"
  | "group-progress"
  | "reports-due"
  | "amendments"
  | "ages"
  | "owners"
  | "handovers"
  | "forwarders"
  | "bridges"
  | "forwarding";

export type Definition =
  | { readonly type: "queue"; readonly name: string }
  | SubscriptionDefinition
  | PreparedDefinition
  /** The sends of one transaction to one queue. */
  | { readonly type: "staged" }
  | { readonly type: SoleTable };

export function define(definition: Definition): string {
  return JSON.stringify(definition);
}

/** What operators, and its dead messages, call a subscription. */
export function subscriptionIdOf({ serial }: Pick<SubscriptionDefinition, "serial">): string {
  return serial.slice(0, SUBSCRIPTION_ID_LENGTH);
}

const TEXT_FIELDS = new Map([
  ["queue", ["name"]],
  ["subscription", ["key", "user", "topic", "serial"]],
  ["prepared", ["xid", "user"]],
]);

/** Undefined if it makes no sense. A checksum shows only that it is what was written. */
export function readDefinition(text: string): Definition | undefined {
  try {
    const found = JSON.parse(text);
    const fields = ["type", ...(TEXT_FIELDS.get(found.type) ?? [])];
    return fields.every((field) => typeof found[field] === "string") ? found : undefined;
  } catch {
    return undefined;
  }
}

export function definitionOf({ definition: text }: Table): Definition {
  const definition = readDefinition(text);
  if (definition === undefined) throw corruption("a table", `has the senseless definition ${quote(text)}`);
  return definition;
}

/** The tables that a start found, with what each is. */
export class FoundTables {
  readonly #found: (readonly [Table, Definition])[];

  constructor(tables: Iterable<Table>) {
    this.#found = [...tables]
      .filter(({ definition }) => definition !== "")
      .map((table) => [table, definitionOf(table)]);
  }

  /** Creates it if it was not found. */
  sole(type: SoleTable, tables: Tables): Table {
    return this.#found.find(([, definition]) => definition.type === type)?.[0] ?? tables.create(define({ type }), true);
  }

  ofType<T extends Definition["type"]>(type: T): (readonly [Table, Extract<Definition, { type: T }>])[] {
    return this.#found.filter((entry): entry is [Table, Extract<Definition, { type: T }>] => entry[1].type === type);
  }
}
