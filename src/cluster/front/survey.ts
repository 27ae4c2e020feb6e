// What a sender may learn of the whole cluster's destinations.

import { matchesPattern } from "../../base/name-pattern.ts";
import type { Address, Reply, Survey } from "../../router/shard.ts";
import { hasConsumers } from "../../router/survey.ts";
import { gather, orFail } from "./calls.ts";
import { type FrontOptions, runningNodes } from "./context.ts";
import { isAbsent, namedBy, type Placements } from "./placements.ts";

const REQUEST = "have-consumers";

export class ClusterSurvey implements Survey {
  readonly #options: FrontOptions;
  readonly #placements: Placements;

  constructor(options: FrontOptions, placements: Placements) {
    this.#options = options;
    this.#placements = placements;
    options.peers.answer<Address[]>(REQUEST, (addresses, reply) => {
      const catalogues = this.#catalogues();
      reply(addresses.map((address) => catalogues.some((catalogue) => hasConsumers(catalogue, address))));
    });
  }

  /** A topic that is declared, or local to this node, has no placement. */
  findTopics(pattern: string, reply: Reply<string[]>): void {
    const list = (): void => {
      const placed = [...this.#placements.space.entries()].flatMap(({ key, value }) => {
        const named = namedBy(key);
        return named.kind === "topic" && !isAbsent(value) && matchesPattern(pattern, named.name) ? [named] : [];
      });
      const here = this.#catalogues().flatMap((catalogue) => catalogue.topics.topicsMatching(pattern));
      reply([...new Set([...placed, ...here].map(({ name }) => name))]);
    };
    this.#options.registry.catchUp(orFail(reply, list));
  }

  /** The shards of a node that cannot be asked deliver nothing meanwhile. */
  haveConsumers(addresses: readonly Address[], reply: (answers: boolean[]) => void): void {
    const { view, peers } = this.#options;
    const isShared = addresses.map(({ name, kind = "queue" }) => this.#placements.scopeOf({ name, kind }) !== "here");
    const ask = (node: string, done: (answers: boolean[]) => void): void =>
      peers.ask<boolean[]>(node, REQUEST, addresses, (answers) =>
        done(Array.isArray(answers) ? answers.map((has, i) => has && (isShared[i]! || node === view.self)) : []),
      );
    gather(runningNodes(view), ask, (all) => reply(addresses.map((_, i) => all.some((answers) => answers[i]))));
  }

  #catalogues() {
    return [...this.#options.view.local.values()].map(({ router }) => router.catalogue);
  }
}
