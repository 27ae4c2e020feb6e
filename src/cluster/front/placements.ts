// The cluster's catalogue: which shards have each destination. A new one goes where it is first used.
// Invariant: a fact that is marked as absent anywhere is not used before the mark is gone, so reaping it races with nothing.

import { WaybillError } from "../../base/errors.ts";
import {
  isPattern,
  METRICS_PREFIX,
  RESERVED_PREFIX,
  subjectOfMetrics,
  TEMPORARY_PREFIX,
} from "../../base/name-pattern.ts";
import { quote } from "../../base/text.ts";
import type { Amendment } from "../../router/amendments.ts";
import type { Catalogue } from "../../router/catalogue.ts";
import { DEAD_MESSAGE_QUEUE } from "../../router/death.ts";
import { addressOf, Policies, type Policy } from "../../router/policy.ts";
import type { Address, DestinationKind, Reply } from "../../router/shard.ts";
import type { MirroredSpace } from "../database/registry.ts";
import { type DestinationPlacement, isDistributed, placedOn, weightIn } from "../distributed/membership.ts";
import { orFail, update } from "./calls.ts";
import { type FrontOptions, nearestShard } from "./context.ts";
import type { Place } from "./place.ts";

export interface Named {
  readonly kind: DestinationKind;
  readonly name: string;
}

export interface Located extends Named {
  readonly placement: DestinationPlacement;
}

export function namedBy(address: string): Named {
  const kind = address.startsWith(addressOf("queue", "")) ? "queue" : "topic";
  return { kind, name: address.slice(addressOf(kind, "").length) };
}

/** The topic on which its members publish their figures. */
export function metricsTopicOf({ kind, name }: Named): string {
  return addressOf("topic", `${METRICS_PREFIX}destination.${kind}.${name}`);
}

export class Placements {
  readonly space: MirroredSpace<DestinationPlacement>;
  readonly #options: FrontOptions;

  constructor(options: FrontOptions) {
    this.#options = options;
    this.space = options.registry.space("placements");
  }

  policyOf({ kind, name }: Named): Policy {
    const amended = () => this.#options.registry.space<Amendment>("destinations").peek(addressOf(kind, name));
    return this.#catalogue?.policyOf(kind, name) ?? { ...this.#policies.of(kind, name), ...amended()?.value.settings };
  }

  scopeOf(named: Named): Place["scope"] {
    const { name } = named;
    if (name === DEAD_MESSAGE_QUEUE || isPattern(name)) return "everywhere";
    if (name.startsWith(RESERVED_PREFIX) || this.#catalogue?.isDetoured(named)) return "here";
    // What has been placed stays so, or its messages would be out of most nodes' reach.
    return this.space.peek(addressOf(named.kind, name)) || !this.policyOf(named).localOnly ? "placed" : "here";
  }

  /** From this node's copy. Undefined for one that has never been used. */
  find(named: Named): DestinationPlacement | undefined {
    const { view } = this.#options;
    const scope = this.scopeOf(named);
    if (scope === "placed") return this.space.peek(addressOf(named.kind, named.name))?.value;
    if (scope === "everywhere") return placedOn([...view.shards.keys()].sort());
    if (!named.name.startsWith(METRICS_PREFIX)) return placedOn([view.homeShard]);
    // A destination's own figures come from a shard that has it.
    const subject = subjectOfMetrics(named.name);
    const members = (subject && this.space.peek(addressOf(subject.kind, subject.name))?.value.members) ?? [];
    return placedOn([members[0]?.shard ?? nearestShard(view)]);
  }

  /** The kind of the destination that exists by this name, as far as this node has heard. */
  kindOf({ kind, name }: Address): DestinationKind | undefined {
    if (isPattern(name) || name.startsWith(METRICS_PREFIX)) return kind ?? "topic";
    return (kind === undefined ? (["queue", "topic"] as const) : [kind]).find((kind) => {
      const placement = this.space.peek(addressOf(kind, name))?.value;
      if (placement !== undefined && !isAbsent(placement)) return true;
      return this.#catalogue ? this.#catalogue.find({ kind, name }) : this.#policies.declares(kind, name);
    });
  }

  /** Places it if need be, and if the settings and the client's rights allow. `newKind` is for a bare, unknown name. */
  locate(address: Address, newKind: DestinationKind | undefined, reply: Reply<Located>): void {
    const { name } = address;
    const proceed = (): void => {
      const known = this.kindOf(address);
      const kind = known ?? address.kind ?? newKind ?? this.#policies.kindOfNew(name);
      const refusal = known === undefined ? this.#refusalOfNew({ ...address, kind }) : undefined;
      const found = (placement: DestinationPlacement) => reply({ kind, name, placement });
      if (refusal !== undefined) reply(refusal);
      else if (this.scopeOf({ kind, name }) === "placed") this.use({ kind, name }, undefined, orFail(reply, found));
      else found(this.find({ kind, name })!);
    };
    if (this.kindOf(address) !== undefined) proceed();
    else this.#options.registry.catchUp(orFail(reply, proceed));
  }

  /** Makes sure of its fact. One that is missing is made anew, as `earlier` if that is given. */
  use(named: Named, earlier: DestinationPlacement | undefined, reply: Reply<DestinationPlacement>): void {
    const used = (placement = earlier ?? this.#firstPlacement(named)) =>
      placement instanceof WaybillError || !placement.absentFrom ? placement : { ...placement, absentFrom: undefined };
    this.change(named, used, reply as Reply<DestinationPlacement | undefined>);
  }

  change(
    { kind, name }: Named,
    change: (placement: DestinationPlacement | undefined) => DestinationPlacement | undefined | WaybillError,
    reply?: Reply<DestinationPlacement | undefined>,
  ): void {
    const key = addressOf(kind, name);
    update(this.space, key, this.space.peek(key), change, reply);
  }

  /** It lasts until `removeTemporary`, or for as long as this node. */
  addTemporary({ kind, name }: Named, shard: string, reply: Reply<unknown>): void {
    this.space.claim(addressOf(kind, name), placedOn([shard]), reply, { onLost() {} });
  }

  removeTemporary({ kind, name }: Named): void {
    this.space.release(addressOf(kind, name));
  }

  get #catalogue(): Catalogue | undefined {
    return this.#options.view.local.values().next().value?.router.catalogue;
  }

  get #policies(): Policies {
    const { destinations, delivery } = this.#options.settings;
    return this.#catalogue?.policies ?? new Policies(destinations, delivery);
  }

  /** The shard would refuse it too, but by then it would have cost a fact. */
  #refusalOfNew(address: Address): WaybillError | undefined {
    const catalogue = this.#catalogue;
    return catalogue?.isDetoured(address)
      ? undefined
      : (catalogue?.refusalOf(address) ?? catalogue?.refusalOfNew(address));
  }

  #firstPlacement(named: Named): DestinationPlacement | WaybillError {
    const { view } = this.#options;
    const policy = this.policyOf(named);
    if (named.name.startsWith(TEMPORARY_PREFIX)) {
      const message = `There is no ${named.kind} ${quote(named.name)}. A temporary destination ends with the connection that made it.`;
      return new WaybillError("NOT_FOUND", message);
    }
    const known = [...view.shards.keys()].sort();
    const shards = isDistributed(policy)
      ? known.filter((shard) => weightIn(policy, shard) !== undefined)
      : known.filter((shard) => shard === (policy.shard ?? nearestShard(view)));
    if (shards.length > 0) return placedOn(shards, policy);
    const remedy = `Start its node, or change the ${isDistributed(policy) ? "members" : "shard"} in its settings`;
    const message = `${quote(named.name)} belongs on no shard of this cluster, which has ${known.join(", ")}. ${remedy}.`;
    return new WaybillError("NOT_FOUND", message);
  }
}

export function isAbsent({ members, absentFrom }: DestinationPlacement): boolean {
  return members.every(({ shard }) => absentFrom?.includes(shard));
}
