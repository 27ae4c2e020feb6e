// Says what is wrong with a store in terms of queues and messages, and shapes the sound part so that a broker starts on it.

import { quote } from "../base/text.ts";
import { BodyCheck } from "../message/body-check.ts";
import { Envelope, Property } from "../message/envelope.ts";
import { headerText } from "../protocols/text/value-text.ts";
import { define, definitionOf, readDefinition } from "../router/definitions.ts";
import type { LogContents, ReadableLog } from "../store/log.ts";
import type { Row } from "../store/row.ts";
import { type BodyJudge, inspect, type Loss, rowsOf } from "../store/salvage/inspect.ts";
import { tableOf, UNKNOWN } from "../store/salvage/loose-tables.ts";
import type { Snapshot } from "../store/snapshot.ts";
import type { Table } from "../store/table.ts";
import type { Contents } from "./archive.ts";
import { contentsOf } from "./take.ts";

/** Under `mq.`, so that only administrators can read what may have come from any queue. */
const SALVAGE_PREFIX = "mq.salvaged.";

export interface Findings {
  /** Each names a place and what is wrong there. Empty for a sound store. */
  readonly damage: readonly string[];
  /** What can be kept. */
  readonly sound: Contents;
  readonly lost: readonly { readonly from: string; messages: number; bytes: number; readonly ids: string[] }[];
  /** New queues, for whole messages whose own queue is not known any more. */
  readonly rehomed: readonly { readonly queue: string; readonly messages: number }[];
  /** Some records could not be read, so more may be missing than `lost` says, and consumed messages may be back. */
  readonly lostRecords: boolean;
}

const envelope = new Envelope();
const bodyCheck = new BodyCheck();

const judge: BodyJudge = {
  isMessage(bytes, start, end) {
    try {
      bodyCheck.reset();
      bodyCheck.follow(bytes, envelope.read(bytes, start, end).bodyStart, end, true);
      return true;
    } catch {
      return false;
    }
  },
  idOf(bytes, start, end) {
    try {
      const id = envelope.read(bytes, start, end).property(Property.messageId);
      return id === null ? undefined : headerText(id);
    } catch {
      return undefined;
    }
  },
};

export async function examine(log: ReadableLog, contents: LogContents): Promise<[Findings, Snapshot]> {
  const { sound, losses, damage, lostRecords } = await inspect(log, contents, judge);
  const senseless = [...sound.tables.values()].filter(
    (table) => !isKnown(table) && ![UNKNOWN, ""].includes(table.definition),
  );
  damage.push(...senseless.map(({ definition }) => `a table has the senseless definition ${quote(definition)}`));
  const rehomed = rehome(sound.tables);
  return [{ damage, sound: await contentsOf(sound), lost: summarise(losses), rehomed, lostRecords }, sound];
}

function isKnown({ definition }: Table): boolean {
  return definition !== "" && readDefinition(definition) !== undefined;
}

/** Where the record of a drop is lost, a table has a namesake. The later one keeps the name. */
function rehome(tables: Map<number, Table>): Findings["rehomed"] {
  const known = [...tables.values()].filter(isKnown);
  const byIdentity = new Map(known.map((table) => [identityOf(table), table]));
  const rehomed = [];
  let number = 0;
  for (const table of [...tables.values()]) {
    if (table.definition === "" || (isKnown(table) && byIdentity.get(identityOf(table)) === table)) continue;
    let queue: string;
    do queue = SALVAGE_PREFIX + ++number;
    while (byIdentity.has(define({ type: "queue", name: queue })));
    const home = tableOf(table.id, define({ type: "queue", name: queue }), plainMessagesOf(table));
    tables.delete(table.id);
    if (home.count === 0) number--;
    else rehomed.push({ queue, messages: tables.set(home.id, home).get(home.id)!.count });
  }
  return rehomed;
}

/** A note means something only to the kind of table that wrote it. */
function* plainMessagesOf(table: Table): Generator<Row> {
  for (const row of rowsOf(table)) {
    row.note = undefined;
    if (row.segment !== 0) yield row;
  }
}

function identityOf(table: Table): string {
  const definition = definitionOf(table);
  if (definition.type === "subscription") return `subscription ${definition.key}`;
  if (definition.type === "prepared") return `prepared ${definition.xid}`;
  return definition.type === "staged" ? `staged ${table.id}` : table.definition;
}

function summarise(losses: readonly Loss[]): Findings["lost"] {
  const byTable = new Map<Table, Findings["lost"][number]>();
  for (const { table, size, id } of losses) {
    const lost = byTable.get(table) ?? { from: ownerOf(table), messages: 0, bytes: 0, ids: [] };
    byTable.set(table, lost);
    lost.messages++;
    lost.bytes += size;
    if (id !== undefined) lost.ids.push(id);
  }
  return [...byTable.values()];
}

function ownerOf({ definition: text }: Table): string {
  const definition = readDefinition(text);
  if (definition === undefined) return "a queue whose name is lost";
  if (definition.type === "queue") return `queue ${quote(definition.name)}`;
  if (definition.type === "staged") return "a prepared transaction";
  if (definition.type !== "subscription") return `the broker's ${definition.type} table`;
  return `subscription ${quote(subscriptionNameIn(definition.key))} to topic ${quote(definition.topic)}`;
}

/** A subscription that nobody can join has an empty key. */
function subscriptionNameIn(key: string): string {
  try {
    return String(JSON.parse(key).name ?? "");
  } catch {
    return key;
  }
}
