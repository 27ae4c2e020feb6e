// Client ids across the cluster. A fact names a node that has a connection with the id, and that node judges rivals.

import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { ClientIds } from "../../router/client-ids.ts";
import type { ClientDetails, Reply } from "../../router/shard.ts";
import type { Space } from "../database/registry.ts";
import { orFail } from "./calls.ts";
import type { FrontOptions } from "./context.ts";

const RETRY_MS = 100;
/** Longer than it takes to find that a node has failed. */
const PATIENCE_MS = 15_000;
/** A connection that does not want its id to itself is not kept out for long by the lack of a database. */
const TOLERANT_PATIENCE_MS = 1000;

type Rival = Pick<ClientDetails, "clientId" | "rivals" | "user">;

export class ClusterClientIds {
  readonly #options: FrontOptions;
  readonly #space: Space<{ readonly isSole: boolean }>;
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
    const { clock, peers, view } = this.#options;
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
    const attempt = (): void => {
      const onClaimed = orFail<{ fact: { holder: string | undefined; value: { isSole: boolean } } }>(
        giveUp,
        ({ fact }) => {
          isContested = fact.holder !== view.self && (isSole || fact.value.isSole);
          if (!isContested) return answer(undefined);
          peers.ask(fact.holder!, "client-id", { clientId, rivals, user }, (verdict) => {
            if (verdict instanceof WaybillError && verdict.code === "CLIENT_ID_IN_USE") answer(verdict);
            else clock.after(verdict instanceof WaybillError ? RETRY_MS : RETRY_MS / 10, attempt);
          });
        },
      );
      if (!isAnswered) this.#space.claim(clientId, { isSole }, onClaimed, tie);
    };
    attempt();
  }

  release(client: ClientDetails): void {
    this.#here.release(client);
    if (!client.unrestricted && !this.#here.isHeld(client.clientId)) this.#space.release(client.clientId);
  }
}

function undecided(clientId: string): WaybillError {
  const message = `The cluster cannot tell just now whether the client id ${quote(clientId)} is in use. Connect again shortly.`;
  return new WaybillError("CLUSTER_UNAVAILABLE", message);
}
