// Changes a shard's placement, however many others are at it and however long the database is away.

import type { Membership } from "./membership.ts";
import type { Shard, ShardAssignment } from "./records.ts";

/**
 * `edit` is asked anew after each attempt that lost or went unanswered, and gives up by returning nothing.
 * With `newOwner` the epoch rises.
 */
export async function place(
  membership: Membership,
  name: string,
  edit: (shard: Shard) => ShardAssignment | undefined,
  newOwner?: string,
): Promise<Shard | undefined> {
  for (;;) {
    const shard = membership.census.shards.find((each) => each.name === name);
    const placement = shard && edit(shard);
    if (placement === undefined) return undefined;
    const placed = await membership
      .call((database) => database.place(name, shard!.version, placement, newOwner))
      .catch(() => undefined);
    // The next edit starts from the census, so that must hold this one.
    await membership.nextCensus();
    if (placed !== undefined) return placed;
  }
}
