// A link to a site, for a shard's forwarder, over whichever node's connection to that site is the newest.
// Invariant: one errand is under way at a time, and the first to fail ends the link, so what is sent has no holes.

import type { LinkOptions } from "../../../amqp/link.ts";
import type { AmqpError, Attach } from "../../../amqp/performatives.ts";
import type { SenderHandler } from "../../../amqp/sender.ts";
import { KIB } from "../../../base/bytes.ts";
import { type Clock, coalesce, type Task } from "../../../base/clock.ts";
import { WaybillError } from "../../../base/errors.ts";
import { toAmqpError } from "../../../protocols/amqp/errors.ts";
import type { ForwardingLink } from "../../stage.ts";
import { ask, type Load, type News, type Nodes, type Presence } from "./errands.ts";

const ERRAND_BYTES = 256 * KIB;
/** Before a node that is silent is passed over. */
const FIND_PATIENCE_MS = 1000;
const AWAY = new WaybillError("REFUSED", "The site is connected to no node. Its replies go once it connects again.");

export interface BorrowedLinkOptions {
  readonly nodes: Nodes;
  readonly clock: Clock;
  /** The site's. */
  readonly id: string;
  /** Unique in the cluster. */
  readonly link: string;
  /** Without a presence if no node has the site. */
  onFound(presence: Presence | undefined): void;
  readonly onFailed: Task;
}

type Found = Presence & { readonly node: string };

export class BorrowedLink implements ForwardingLink {
  credit = 0;
  remote: Attach | undefined;
  isDetachedByPeer = false;
  readonly #options: BorrowedLinkOptions;
  readonly #carrySoon: Task;
  #handler!: SenderHandler;
  #node: string | undefined;
  #loads: Load[] = [];
  #bytes = 0;
  /** The messages that begin among the loads. */
  #begun = 0;
  #continues = false;
  #isAsking = true;
  #hasEnded = false;

  constructor(options: BorrowedLinkOptions) {
    this.#options = options;
    this.#carrySoon = coalesce(options.clock, () => this.#carry());
  }

  attach(options: LinkOptions, handler: SenderHandler): void {
    const { nodes, id, link } = this.#options;
    this.#handler = handler;
    this.#findNode((found) => {
      if (this.#hasEnded) return;
      this.#options.onFound(found);
      if (found === undefined) return this.#onAnswer(AWAY);
      this.#node = found.node;
      ask(nodes, found.node, "attach", { id, link, options }, this.#onAnswer);
    });
  }

  canSend(): boolean {
    return !this.#hasEnded && (this.credit > 0 || this.#continues) && this.#bytes < ERRAND_BYTES;
  }

  send(bytes: Uint8Array, start: number, end: number, number: number, continues = false): void {
    if (!this.#continues) {
      this.credit--;
      this.#begun++;
    }
    this.#continues = continues;
    this.#loads.push({ bytes: Buffer.from(bytes.subarray(start, end)), number, continues });
    this.#bytes += end - start;
    this.#carrySoon();
  }

  /** The other node has done that. */
  settle(): void {}

  suspend(): void {
    this.#detach(false);
  }

  close(): void {
    this.#detach(true);
  }

  #findNode(done: (found: Found | undefined) => void): void {
    const { nodes, clock, id } = this.#options;
    const silent = new Set(nodes.names());
    let newest: Found | undefined;
    const conclude = (): void => {
      silent.clear();
      patience.cancel();
      done(newest);
    };
    const patience = clock.after(FIND_PATIENCE_MS, conclude);
    for (const node of [...silent]) {
      ask(nodes, node, "find", { id }, (presence) => {
        if (!silent.delete(node)) return;
        const isThere = presence !== undefined && !(presence instanceof WaybillError);
        if (isThere && presence.since >= (newest?.since ?? presence.since)) newest = { ...presence, node };
        if (silent.size === 0) conclude();
      });
    }
  }

  #carry(): void {
    const { nodes, id, link } = this.#options;
    const loads = this.#loads;
    const wantsCredit = this.credit === 0 && !this.#continues;
    if (this.#isAsking || this.#hasEnded || (loads.length === 0 && !wantsCredit)) return;
    this.#isAsking = true;
    this.#loads = [];
    this.#bytes = 0;
    this.#begun = 0;
    ask(nodes, this.#node!, "carry", { id, link, loads }, this.#onAnswer);
    this.#handler.onSendable();
  }

  /** In a turn of the shard's own, which does not come once that has stopped. */
  readonly #onAnswer = (news: News | WaybillError): void => {
    this.#options.clock.nextTurn(() => {
      if (news instanceof WaybillError) this.#fail(toAmqpError(news));
      else if (!this.#hasEnded) this.#onNews(news);
    });
  };

  #onNews({ answer, outcomes, credit, ending }: News): void {
    const handler = this.#handler;
    this.#isAsking = false;
    this.credit = Math.max(0, credit - this.#begun);
    this.remote ??= answer;
    if (answer !== undefined) handler.onAttached?.();
    for (const [number, state] of outcomes) if (!this.#hasEnded) handler.onOutcome(number, 0, state, true);
    if (ending !== undefined) this.#fail(ending.error);
    if (this.#hasEnded) return;
    handler.onSendable();
    this.#carrySoon();
  }

  #fail(error: AmqpError | undefined): void {
    if (this.#hasEnded) return;
    this.#detach(false);
    this.isDetachedByPeer = true;
    this.#handler.onDetached({ orderly: false, closed: false, error });
    this.#options.onFailed();
  }

  #detach(closes: boolean): void {
    const { nodes, id, link } = this.#options;
    if (!this.#hasEnded && this.#node !== undefined) ask(nodes, this.#node, "detach", { id, link, closes });
    this.#hasEnded = true;
  }
}
