// Client ids across the cluster. A fact names each node that has a connection with the id, and that node judges rivals.
// Invariant: a claim writes its own fact before it looks for rivals' facts, so of two claims at least one sees the other.

import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { ClientIds } from "../../router/client-ids.ts";
import type { ClientDetails, Reply } from "../../router/shard.ts";
import type { Fact, Space, Tie } from "../database/registry.ts";
import { firstError, gather, orFail } from "./calls.ts";
import type { FrontOptions } from "./context.ts";

const RETRY_MS = 100;
/** Longer than it takes to find that a node has failed. */
const PATIENCE_MS = 15_000;
/** A connection that does not want its id to itself is not kept out for long by the lack of a database. */
const TOLERANT_PATIENCE_MS = 1000;

type Rival = Pick<ClientDetails, "clientId" | "rivals" | "user">;

export class ClusterClientIds {
  readonly #options: FrontOptions;
  readonly #space: Space<true>;
  /** This node's connections, by the key of the fact that stands for them. */
  readonly #claimants = new Map<string, Set<ClientDetails>>();
  readonly #here = new ClientIds();

  constructor(options: FrontOptions, flush: (done: Task) => void) {
    this.#options = options;
    this.#space = options.registry.space("client-ids");
    options.peers.answer<Rival>("client-id", (rival, reply) => {
      const probe = { ...rival, unrestricted: false, sharable: false, onReplaced() {} };
      const refusal = this.#here.claim(probe);
      this.release(probe);
      // The shards must have heard that a replaced connection has gone, before its successor asks for its subscriptions.
      if (refusal === undefined) flush(() => reply(true));
      else reply(refusal);
    });
  }

  claim(client: ClientDetails, reply: Reply<undefined>): void {
    const { clock, peers } = this.#options;
    const { clientId, rivals, user } = client;
    const refusal = this.#here.claim(client);
    if (refusal !== undefined || client.unrestricted) {
      reply(refusal);
      return;
    }
    const isSole = rivals !== "allow";
    let isAnswered = false;
    let isContested = false;
    const answer = (error: WaybillError | undefined): void => {
      if (isAnswered) return;
      isAnswered = true;
      timer.cancel();
      if (error !== undefined) this.release(client);
      reply(error);
    };
    const giveUp = (error: WaybillError): void => answer(isSole || isContested ? error : undefined);
    const timer = clock.after(isSole ? PATIENCE_MS : TOLERANT_PATIENCE_MS, () => giveUp(undecided(clientId)));
    const tie = { onLost: () => isSole && this.#here.evict(clientId) };
    const key = this.#keyOf(client);
    this.#claimants.set(key, (this.#claimants.get(key) ?? new Set()).add(client));
    const judge = orFail(giveUp, (node: string | undefined) => {
      if (isAnswered) return;
      isContested = node !== undefined;
      if (node === undefined) return answer(undefined);
      peers.ask(node, "client-id", { clientId, rivals, user }, (verdict) => {
        if (verdict instanceof WaybillError && verdict.code === "CLIENT_ID_IN_USE") answer(verdict);
        else clock.after(verdict instanceof WaybillError ? RETRY_MS : RETRY_MS / 10, attempt);
      });
    });
    const attempt = (): void => {
      if (!isAnswered && this.#claimants.get(key)?.has(client)) this.#findRival(client, tie, judge);
    };
    attempt();
  }

  release(client: ClientDetails): void {
    this.#here.release(client);
    const key = this.#keyOf(client);
    const claimants = this.#claimants.get(key);
    if (!claimants?.delete(client) || claimants.size > 0) return;
    this.#claimants.delete(key);
    this.#space.release(key);
  }

  /** Writes the client's fact, and names another node whose fact stands in its way. It takes one trip to the database. */
  #findRival(client: ClientDetails, tie: Tie, reply: Reply<string | undefined>): void {
    const { clientId, rivals } = client;
    const space = this.#space;
    type Step = (done: Reply<(Fact<true> | undefined)[]>) => void;
    const write: Step = (done) =>
      space.claim(
        this.#keyOf(client),
        true,
        orFail(done, ({ fact }) => done([fact])),
        tie,
      );
    const look: Step =
      rivals === "allow"
        ? (done) =>
            space.read(
              soleKey(clientId),
              orFail(done, (fact) => done([fact])),
            )
        : // One of the two may be this node's own.
          (done) => space.list({ prefix: sharedPrefix(clientId), limit: 2 }, done);
    gather(
      [write, look],
      (step, done: Parameters<Step>[0]) => step(done),
      (found) => {
        const isRival = (fact: Fact<true> | undefined) => fact !== undefined && fact.holder !== this.#options.view.self;
        reply(firstError(found) ?? (found as (Fact<true> | undefined)[][]).flat().find(isRival)?.holder);
      },
    );
  }

  #keyOf({ clientId, rivals }: ClientDetails): string {
    return rivals === "allow" ? sharedPrefix(clientId) + this.#options.view.self : soleKey(clientId);
  }
}

function soleKey(clientId: string): string {
  return `sole ${JSON.stringify(clientId)}`;
}

function sharedPrefix(clientId: string): string {
  return `shared ${JSON.stringify(clientId)} `;
}

function undecided(clientId: string): WaybillError {
  const message = `The cluster cannot tell just now whether the client id ${quote(clientId)} is in use. Connect again shortly.`;
  return new WaybillError("CLUSTER_UNAVAILABLE", message);
}
