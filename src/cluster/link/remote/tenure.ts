// A shard on another node, as a tenure. Each object here has its twin in ../served.

import type { Clock, Task } from "../../../base/clock.ts";
import { WaybillError } from "../../../base/errors.ts";
import type { ClientDetails, Reply, User } from "../../../router/shard.ts";
import type { ShardTenure, Tenant, TenureClient } from "../tenure.ts";
import { type Exchange, type Party, ROOT } from "../wire/exchange.ts";
import type { FromTenure, ToNode, ToTenure } from "../wire/vocabulary.ts";
import { RemoteClient } from "./client.ts";
import { LinkShare } from "./link-share.ts";

export class RemoteTenure implements ShardTenure, Party<FromTenure> {
  /** 0 until it is attached. */
  epoch = 0;
  readonly node: string;
  readonly exchange: Exchange;
  readonly handle: number;
  readonly #share: LinkShare;
  readonly #tenant: Tenant;

  constructor(node: string, exchange: Exchange, clock: Clock, tenant: Tenant) {
    this.node = node;
    this.exchange = exchange;
    this.#share = new LinkShare(exchange, clock);
    this.#tenant = tenant;
    this.handle = this.#share.add(this);
  }

  attach(shard: string, incarnation: number | undefined, reply: Reply<undefined>): void {
    this.#share.ask<ToNode, number>(ROOT, { is: "attach", handle: this.handle, shard, incarnation }, (epoch) => {
      if (epoch instanceof WaybillError) return reply(epoch);
      this.epoch = epoch;
      reply(undefined);
    });
  }

  admit(details: ClientDetails): TenureClient {
    const client = new RemoteClient(this.#share, details);
    const { name, admin } = details.user;
    const sent = { ...details, user: { name, admin } };
    this.#share.tell<ToTenure>(this.handle, { is: "admit", handle: client.handle, details: sent });
    return client;
  }

  flush(done: Task): void {
    this.#share.ask<ToTenure, undefined>(this.handle, { is: "flush" }, () => done());
  }

  recover({ name, admin }: User, reply: Reply<string[]>, only?: string): void {
    this.#share.ask<ToTenure, string[]>(this.handle, { is: "recover", user: { name, admin }, only }, reply);
  }

  decide(xid: string, commit: boolean, { name, admin }: User, reply: Reply<undefined>): void {
    this.#share.ask<ToTenure, undefined>(this.handle, { is: "decide", xid, commit, user: { name, admin } }, reply);
  }

  onNotice({ is }: FromTenure, reply: Reply<unknown>): void {
    if (is === "ended") this.#tenant.onEnded();
    else this.#tenant[is](() => reply(undefined));
  }

  /** The other node, if it hears of this, gives back all that this tenure's consumers hold. */
  end(): void {
    this.#share.tell<ToTenure>(this.handle, { is: "detach" });
    this.#share.cut();
  }
}
