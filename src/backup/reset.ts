// Takes one kind of data out of the tables of a stopped broker.

import type { Definition } from "../router/definitions.ts";
import { rowsOf } from "../store/salvage/inspect.ts";
import type { Snapshot } from "../store/snapshot.ts";

export type ResetPart = "messages" | "subscriptions" | "settings";

type Types = readonly Definition["type"][];

/** A queue is emptied rather than dropped, so that its numbering goes on. */
const EFFECTS: Record<ResetPart, { readonly emptied: Types; readonly dropped: Types }> = {
  messages: { emptied: ["queue", "subscription"], dropped: ["prepared", "staged", "reports-due", "group-progress"] },
  subscriptions: { emptied: [], dropped: ["subscription"] },
  settings: { emptied: [], dropped: ["amendments"] },
};

export function leaveOut({ tables }: Snapshot, part: ResetPart): void {
  const { emptied, dropped } = EFFECTS[part];
  for (const table of tables.values()) {
    const { type } = JSON.parse(table.definition || "{}") as Definition;
    if (dropped.includes(type)) tables.delete(table.id);
    if (emptied.includes(type)) for (const { sequence } of rowsOf(table)) table.delete(sequence);
  }
}
