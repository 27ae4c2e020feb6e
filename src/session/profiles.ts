// Connection profiles: what a connection factory would set, for clients that have none of ours.

import type { Balancing } from "../router/shard.ts";

export interface Profile extends Balancing {
  readonly users: readonly string[];
  /** In lower case. */
  readonly hosts: readonly string[];
  readonly clientIdPolicy: "restricted" | "unrestricted";
  readonly subscriptionSharing: "exclusive" | "sharable";
  readonly unitOfOrder?: string | undefined;
}

/** As a profile's unit of order, this stands for a new name in each session. */
export const UNIT_PER_SESSION = ".System";

export function chooseProfile(
  profiles: readonly Profile[],
  user: string,
  host: string | undefined,
): Profile | undefined {
  const wanted = host?.toLowerCase();
  return profiles.find(({ users, hosts }) => users.includes(user) || (wanted !== undefined && hosts.includes(wanted)));
}
