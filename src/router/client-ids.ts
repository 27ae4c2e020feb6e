// Which connections use which client id, and whether one more may.

import { WaybillError } from "../base/errors.ts";
import { LONGEST_NAME } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import type { ClientDetails } from "./shard.ts";

export class ClientIds {
  readonly #holders = new Map<string, Set<ClientDetails>>();

  claim(client: ClientDetails): WaybillError | undefined {
    const { clientId, rivals, user } = client;
    if (clientId.length > LONGEST_NAME) {
      return new WaybillError("LIMIT_EXCEEDED", `A client id may have ${LONGEST_NAME} characters. Shorten it.`);
    }
    if (client.unrestricted) return undefined;
    const holders = this.#holders.get(clientId) ?? new Set();
    // One that wants the id to itself is always its only holder.
    const [first] = holders;
    if (first !== undefined && (rivals !== "allow" || first.rivals !== "allow")) {
      const mayReplace = rivals === "replace-them" && [...holders].every((holder) => holder.user.name === user.name);
      if (!mayReplace) {
        const message = `The client id ${quote(clientId)} is in use. Close the other connection, or choose another id.`;
        return new WaybillError("CLIENT_ID_IN_USE", message);
      }
      this.evict(clientId);
    }
    this.#holders.set(clientId, holders.add(client));
    return undefined;
  }

  evict(clientId: string): void {
    const replaced = new WaybillError("IN_USE", `A new connection has taken over the client id ${quote(clientId)}.`);
    for (const holder of this.#holders.get(clientId) ?? []) holder.onReplaced(replaced);
  }

  release(client: ClientDetails): void {
    const holders = this.#holders.get(client.clientId);
    if (holders?.delete(client) && holders.size === 0) this.#holders.delete(client.clientId);
  }
}
