// Another node that has logged in here: the shards that it attaches to, and its plain requests.

import { WaybillError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import type { Reply } from "../../../router/shard.ts";
import type { ClusterView } from "../../node/view.ts";
import type { LocalTenure } from "../local-tenure.ts";
import { type Exchange, ROOT } from "../wire/exchange.ts";
import type { ToNode } from "../wire/vocabulary.ts";
import { Served } from "./served.ts";
import { ServedTenure } from "./tenure.ts";

export type Handler = (request: unknown, reply: Reply<unknown>, from: string) => void;
type Serve = (kind: string, request: unknown, reply: Reply<unknown>) => void;

export interface ServingOptions {
  readonly view: ClusterView;
  readonly local: ReadonlyMap<string, LocalTenure>;
}

export class ServedNode extends Served<ToNode> {
  readonly name: string;
  readonly #options: ServingOptions;
  readonly #serve: Serve;
  /** What it ran as when it first attached to a shard. */
  #attachedAs: number | "down" | undefined;

  constructor(exchange: Exchange, name: string, options: ServingOptions, serve: Serve) {
    super(exchange, undefined, ROOT);
    this.name = name;
    this.#options = options;
    this.#serve = serve;
  }

  /** It has since been taken for failed, or has joined again. So what it sent by its routes must not arrive. */
  get isOutdated(): boolean {
    return this.#attachedAs !== undefined && this.#attachedAs !== this.#runsAs();
  }

  onNotice(notice: ToNode, reply: Reply<unknown>): void {
    if (notice.is === "ask") {
      this.#serve(notice.kind, notice.request, reply);
      return;
    }
    const { view, local } = this.#options;
    if (notice.incarnation !== undefined && notice.incarnation !== this.#runsAs()) {
      view.refresh();
      reply(
        new WaybillError("CLUSTER_UNAVAILABLE", `${quote(this.name)} is not known to be running. It must join again.`),
      );
      return;
    }
    const tenure = local.get(notice.shard);
    if (tenure === undefined || tenure.isLeaving) {
      reply(new WaybillError("NOT_FOUND", `The shard ${quote(notice.shard)} is not open here. Ask its owner.`));
      return;
    }
    this.#attachedAs ??= this.#runsAs();
    new ServedTenure(this, notice.handle, tenure);
    reply(tenure.epoch);
  }

  protected release(): void {}

  #runsAs(): number | "down" {
    const node = this.#options.view.nodes.get(this.name);
    return node === undefined || node.state === "down" ? "down" : node.incarnation;
  }
}
