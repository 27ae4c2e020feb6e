// An operator who keeps adding, reweighing and removing members, through any node and whatever else goes on.

import { choiceFor } from "../../../../src/cluster/distributed/membership.ts";
import type { Named } from "../../../../src/cluster/front/placements.ts";
import type { ClusterSimulation } from "./simulation.ts";

const EXPECTED_REFUSALS = ["IN_USE", "NOT_FOUND", "CLUSTER_UNAVAILABLE"];

export class MemberChanger {
  readonly name: string;
  readonly #simulation: ClusterSimulation;
  readonly #named: Named;
  #count: number | undefined;

  constructor(simulation: ClusterSimulation, named: Named) {
    this.name = `the change of ${named.name}'s members`;
    this.#simulation = simulation;
    this.#named = named;
  }

  get isBusy(): boolean {
    const placement = this.#placement();
    const isToGo = ({ shard }) => choiceFor(placement, shard) === "remove";
    return placement !== undefined && (placement.step !== undefined || placement.members.some(isToGo));
  }

  step(): void {
    const simulation = this.#simulation;
    const { cluster, random } = simulation;
    const count = this.#placement()?.members.length;
    simulation.reach("a member that has drained and gone", count < this.#count);
    simulation.reach("a member that has joined", count > this.#count);
    this.#count = count;
    if (simulation.isCalm || cluster.running.length === 0 || !random.chance(0.025)) return;
    const { members } = random.pick(cluster.running).core.cluster.front;
    const shard = random.pick(cluster.nodes).name;
    const choice = random.pick([1, 3, "drain", "remove", "remove"]);
    simulation.note(`an operator chooses ${choice} for ${shard} of ${this.#named.name}`);
    members
      .find(this.#named)
      .then((located) => members.choose(located, shard, choice))
      .catch((error) => simulation.check(EXPECTED_REFUSALS.includes(error.code), `a change failed: ${error.stack}`));
  }

  #placement() {
    return this.#simulation.cluster.running[0]?.core.cluster.front.placements.find(this.#named);
  }
}
