// A bridge runs on one shard, and fails over with it. It uses that shard's router directly, so whichever of its ends are
// in the cluster must be on that shard alone. One that is new is placed there.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Site } from "../../forwarding/bridges/bridge.ts";
import { DEAD_MESSAGE_QUEUE } from "../../router/death.ts";
import type { Address } from "../../router/shard.ts";
import type { Registry } from "../database/registry.ts";
import { type DestinationPlacement, isDistributed, placedOn } from "../distributed/membership.ts";
import { promised } from "../promised.ts";
import { type Named, namedBy, type Placements } from "./placements.ts";

export function bridgeSiteOn(shard: string, placements: Placements, registry: Registry): Site {
  function requireHere({ name }: Named, { members }: DestinationPlacement): void {
    if (members.length === 1 && members[0]!.shard === shard) return;
    const remedy =
      members.length === 1 ? "Give the bridge that shard" : "Give the bridge a URL of the cluster in its place";
    const problem = `${quote(name)} is on ${members.map((member) => quote(member.shard)).join(" and ")}`;
    throw new WaybillError("REFUSED", `${problem}, and the bridge runs on the shard ${quote(shard)}. ${remedy}.`);
  }

  async function claim(address: Address): Promise<void> {
    await promised((reply) => registry.catchUp(reply));
    const named = { kind: placements.kindOf(address) ?? address.kind ?? "queue", name: address.name };
    const scope = placements.scopeOf(named);
    if (scope === "here" || named.name === DEAD_MESSAGE_QUEUE) return;
    if (scope === "everywhere") {
      const problem = `${quote(named.name)} can match topics on every shard.`;
      throw new WaybillError("REFUSED", `${problem} Give the bridge a URL of the cluster in its place.`);
    }
    const policy = placements.policyOf(named);
    const ifNew = isDistributed(policy) || policy.shard !== undefined ? undefined : placedOn([shard]);
    requireHere(named, await promised<DestinationPlacement>((reply) => placements.use(named, ifNew, reply)));
  }

  return { shard, claim, watch: (onMoved) => placements.space.watch((key) => onMoved(namedBy(key).name)) };
}
