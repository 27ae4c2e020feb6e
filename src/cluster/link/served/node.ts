// Another node that has logged in here: the shards that it attaches to, and its plain requests.

import { WaybillError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import type { Reply } from "../../../router/shard.ts";
import type { LocalTenure } from "../local-tenure.ts";
import { type Exchange, ROOT } from "../wire/exchange.ts";
import type { ToNode } from "../wire/vocabulary.ts";
import { Served } from "./served.ts";
import { ServedTenure } from "./tenure.ts";

export type Handler = (request: unknown, reply: Reply<unknown>, from: string) => void;
type Serve = (kind: string, request: unknown, reply: Reply<unknown>) => void;

export class ServedNode extends Served<ToNode> {
  readonly #local: ReadonlyMap<string, LocalTenure>;
  readonly #serve: Serve;

  constructor(exchange: Exchange, local: ReadonlyMap<string, LocalTenure>, serve: Serve) {
    super(exchange, undefined, ROOT);
    this.#local = local;
    this.#serve = serve;
  }

  onNotice(notice: ToNode, reply: Reply<unknown>): void {
    if (notice.is === "ask") {
      this.#serve(notice.kind, notice.request, reply);
      return;
    }
    const tenure = this.#local.get(notice.shard);
    if (tenure === undefined || tenure.isLeaving) {
      reply(new WaybillError("NOT_FOUND", `The shard ${quote(notice.shard)} is not open here. Ask its owner.`));
      return;
    }
    new ServedTenure(this, notice.handle, tenure);
    reply(tenure.epoch);
  }

  protected release(): void {}
}
