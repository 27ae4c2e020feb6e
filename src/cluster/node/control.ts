// What an operator can ask of the cluster. A request goes into the database, and the nodes that it concerns act on it.

import type { Clock } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { within } from "../../base/within.ts";
import type { Reply } from "../../router/shard.ts";
import { unavailable } from "../database/kept-session.ts";
import { chooseOwner, objection } from "./choices.ts";
import type { Membership } from "./membership.ts";
import { place } from "./place.ts";
import { describeNode, describeShard, holderOf, type ReportingNode, type Shard } from "./records.ts";
import { refusalOfFormat } from "./versions.ts";
import type { ClusterControl } from "./view.ts";

const PATIENCE_MS = 60_000;
const LOOK_EVERY_MS = 50;

export class Control implements ClusterControl {
  readonly #membership: Membership;
  readonly #clock: Clock;

  constructor(membership: Membership, clock: Clock) {
    this.#membership = membership;
    this.#clock = clock;
  }

  migrate(name: string, target: string, reply: Reply<undefined>): void {
    this.#carryOut(`Shard ${quote(name)} has not yet reached node ${quote(target)}`, reply, async () => {
      const node = this.#node(target);
      const why = objection(node, this.#shard(name));
      if (why !== undefined) throw refusal(`Node ${target} cannot take shard ${name}: ${why}. Choose another node.`);
      await place(this.#membership, name, (shard) => ({
        ...shard.placement,
        preferred: target,
        target: holderOf(shard, this.#membership.census)?.name === target ? undefined : target,
        failedOn: [],
        problem: undefined,
        isStuck: undefined,
      }));
      return () => {
        const shard = this.#shard(name);
        const { state, owner } = describeShard(shard, this.#membership.census);
        if (state === "serving" && owner === target) return true;
        if (state !== "serving" && !shard.placement.isStuck && !shard.placement.failedOn.includes(node.incarnation)) {
          return false;
        }
        const where = owner === undefined ? "is down" : `is on node ${owner}`;
        throw refusal(
          `Shard ${name} did not open on node ${target}, and ${where}. ${shard.placement.problem ?? "See that node's log."}`,
        );
      };
    });
  }

  drain(name: string, reply: Reply<undefined>): void {
    this.#carryOut(`Node ${quote(name)} has not yet handed over all its shards`, reply, async () => {
      const node = this.#node(name);
      const { census } = this.#membership;
      if (node.lease === undefined) throw refusal(`Node ${name} is down, and has nothing to hand over.`);
      const own = census.shards.filter((shard) => holderOf(shard, census) === node && shard.placement.log !== "local");
      const stranded = own.find((shard) => chooseOwner(shard, census, name) === undefined);
      if (stranded !== undefined) {
        throw refusal(`No other node can take shard ${stranded.name}. Start or resume one, or just stop this node.`);
      }
      await this.#membership.call((database) => database.setDraining(name, true));
      return () =>
        this.#membership.census.shards.every((shard) => {
          const { owner, state, log } = describeShard(shard, this.#membership.census);
          const wasOwn = own.some((each) => each.name === shard.name);
          return log === "local" || (owner !== name && (!wasOwn || state === "serving"));
        });
    });
  }

  resume(name: string, reply: Reply<undefined>): void {
    this.#carryOut("The database has not answered", reply, async () => {
      this.#node(name);
      await this.#membership.call((database) => database.setDraining(name, false));
    });
  }

  remove(name: string, reply: Reply<undefined>): void {
    this.#carryOut("The database has not answered", reply, async () => {
      if (this.#node(name).lease !== undefined) throw refusal(`Node ${name} is running. Stop it first.`);
      await this.#membership.call((database) => database.remove(name));
    });
  }

  upgradeFormat(format: number, reply: Reply<undefined>): void {
    this.#carryOut("The database has not answered", reply, async () => {
      const { census } = this.#membership;
      const why = refusalOfFormat(format, census.format, census.nodes.map(describeNode));
      if (why !== undefined) throw why;
      await this.#membership.call((database) => database.raiseFormat(format));
    });
  }

  /** `request` may give a test of whether all has come about. */
  #carryOut(late: string, reply: Reply<undefined>, request: () => Promise<unknown>): void {
    const membership = this.#membership;
    let isOver = false;
    const work = async (): Promise<undefined> => {
      await membership.nextCensus();
      const isDone = isOver ? undefined : await request();
      await membership.nextCensus();
      while (!isOver && typeof isDone === "function" && !isDone())
        await new Promise<void>((wake) => this.#clock.after(LOOK_EVERY_MS, wake));
    };
    const answer = (result: WaybillError | undefined): void => {
      isOver = true;
      this.#clock.defer(() => reply(result));
    };
    within(this.#clock, PATIENCE_MS, work(), unavailable(`${late} after ${PATIENCE_MS / 1000} s`)).then(answer, answer);
  }

  #node(name: string): ReportingNode {
    return named("node", name, this.#membership.census.nodes);
  }

  #shard(name: string): Shard {
    return named("shard", name, this.#membership.census.shards);
  }
}

function named<Item extends { name: string }>(noun: string, name: string, items: readonly Item[]): Item {
  const found = items.find((item) => item.name === name);
  if (found !== undefined) return found;
  const names = items.map((item) => item.name).join(", ");
  throw new WaybillError("NOT_FOUND", `There is no ${noun} ${quote(name)}. The cluster has: ${names}.`);
}

function refusal(message: string): WaybillError {
  return new WaybillError("REFUSED", message);
}
