// Something that another node has opened here. It ends with whatever it was opened through.

import type { WaybillError } from "../../../base/errors.ts";
import type { Reply } from "../../../router/shard.ts";
import { type Exchange, type Party, plainError } from "../wire/exchange.ts";
import type { Closed } from "../wire/vocabulary.ts";

export abstract class Served<Notice> implements Party<Notice> {
  readonly exchange: Exchange;
  readonly handle: number;
  isGone = false;
  readonly #parent: Served<never> | undefined;
  readonly #children = new Set<Served<never>>();

  constructor(exchange: Exchange, parent: Served<never> | undefined, handle: number) {
    this.exchange = exchange;
    this.handle = handle;
    this.#parent = parent;
    if (parent !== undefined) parent.#children.add(this);
    exchange.parties.set(handle, this);
  }

  abstract onNotice(notice: Notice, reply: Reply<unknown>): void;

  /** Closes what it stands for, as its node has gone without doing so. */
  protected abstract release(): void;

  /** Newest first, so that a transaction ends before its consumers, and a producer before its series. */
  dispose(): void {
    for (const child of [...this.#children].reverse()) child.dispose();
    this.forget();
    this.release();
  }

  /** For when what it stands for has ended already. */
  forget(): void {
    for (const child of this.#children) child.forget();
    this.isGone = true;
    this.exchange.parties.delete(this.handle);
    if (this.#parent !== undefined) this.#parent.#children.delete(this);
  }

  onClosed(error: WaybillError): void {
    this.exchange.tell<Closed>(this.handle, { is: "closed", error: plainError(error) });
  }

  /** Another object that the same node has opened. */
  protected find<Other>(handle: number): Other | undefined {
    return this.exchange.parties.get(handle) as Other | undefined;
  }
}
