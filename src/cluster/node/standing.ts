// Whether this node is to stand down, because its peers cannot reach it although the database can.

import type { Clock } from "../../base/clock.ts";
import type { Logger } from "../../base/logger.ts";
import { chooseCutOff } from "./choices.ts";
import type { Membership } from "./membership.ts";

/** Long enough for a broken link to be dialled again, and for the lease of a peer that has died to grow stale. */
const CUT_OFF_AFTER_MS = 2500;

export interface StandingOptions {
  readonly self: string;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly membership: Membership;
}

export class Standing {
  isCutOff = false;
  readonly #options: StandingOptions;
  /** The incarnation of each node to which the link is down. */
  readonly #broken = new Map<string, number | undefined>();
  #chosenSince: number | undefined;

  constructor(options: StandingOptions) {
    this.#options = options;
  }

  get unreachable(): string[] {
    const isBroken = (name: string, incarnation: number) => this.#broken.get(name) === incarnation;
    const { nodes } = this.#options.membership.census;
    return nodes.filter(({ name, incarnation, lease }) => lease && isBroken(name, incarnation)).map(({ name }) => name);
  }

  reportLink(node: string, isUp: boolean): void {
    const { membership } = this.#options;
    const incarnation = membership.census.nodes.find(({ name }) => name === node)?.incarnation;
    if (isUp ? !this.#broken.delete(node) : this.#broken.get(node) === incarnation) return;
    if (!isUp) this.#broken.set(node, incarnation);
    // A peer that has died is thus seen to have, at once.
    membership.refresh();
  }

  review(): void {
    const { self, clock, logger, membership } = this.#options;
    const isChosen = chooseCutOff(membership.census).has(self);
    this.#chosenSince = isChosen ? Math.max(this.#chosenSince ?? clock.elapsed(), membership.validSince) : undefined;
    const isCutOff = isChosen && (this.isCutOff || clock.elapsed() - this.#chosenSince! >= CUT_OFF_AFTER_MS);
    if (isCutOff === this.isCutOff) return;
    this.isCutOff = isCutOff;
    membership.refresh();
    if (isCutOff) {
      const remedy = "Check the network between the nodes, and each one's cluster.host and cluster.advertisedHost.";
      const message = `This node is cut off from its peers, so it gives up its shards and clients. ${remedy}`;
      logger.error({ event: "node.cut-off", unreachable: this.unreachable }, message);
    } else logger.info({ event: "node.reconnected" }, "This node is no longer cut off from its peers.");
  }
}
