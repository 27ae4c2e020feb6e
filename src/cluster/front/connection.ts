// What the links of one connection share.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Address, Balancing, ClientDetails } from "../../router/shard.ts";
import { type Candidate, chooseMember, NO_WISH } from "../distributed/choice.ts";
import type { IdClaims } from "../distributed/id-claims.ts";
import type { Routes } from "../distributed/routes.ts";
import type { Participant } from "../transactions/coordination.ts";
import type { FrontOptions } from "./context.ts";
import type { Hold } from "./hold.ts";
import type { Place } from "./place.ts";
import type { Placements } from "./placements.ts";
import type { Places } from "./places.ts";

export interface Connection extends Participant {
  readonly options: FrontOptions;
  readonly details: ClientDetails;
  readonly placements: Placements;
  readonly places: Places;
  readonly routes: Routes;
  readonly idClaims: IdClaims;
  readonly balancing: Balancing;
  readonly hold: Hold;
  readonly isClosed: boolean;
  /** Its outlets and consumers. One that is still being opened when the connection is dropped has no other owner. */
  readonly links: Set<{ close(unsettled: "mark"): void }>;
}

/** How long a member that could not be reached is left alone. */
export const RETRY_MS = 1000;

export function connectionEnded(): WaybillError {
  return new WaybillError("CLOSED", "The connection has ended. Connect again.");
}

/** Whether the error speaks of one shard, so that other members may still serve. */
export function isOfOneShard({ code }: WaybillError): boolean {
  return code === "CLUSTER_UNAVAILABLE" || code === "STORE_FULL";
}

/** The member that an address names, or undefined if it names none. */
export function memberNamed(place: Place, { member }: Address, own: string): Candidate | WaybillError | undefined {
  if (member === undefined) return undefined;
  const { candidates } = place;
  const wish = { ...NO_WISH, operation: "receive-locally", serverAffinity: true } as const;
  const named = chooseMember(candidates, { ...wish, direct: member === "." ? own : member });
  const found = named ?? (member === "." ? chooseMember(candidates, wish) : undefined);
  if (found !== undefined) return found;
  const where = member === "." ? "on this node" : quote(member);
  const shards = candidates.map(({ shard }) => shard).join(", ");
  return new WaybillError("NOT_FOUND", `${quote(place.name)} has no member ${where}. Name one of ${shards}.`);
}
