// The browsers of one connection.

import { WaybillError } from "../../base/errors.ts";
import { Browser, exhausted } from "./browser.ts";
import type { OpenMqContext } from "./context.ts";
import type { ConnectionFlow } from "./flow.ts";
import type { Request } from "./request.ts";
import { SYSTEM_ID_BYTES } from "./wire/constants.ts";
import type { Packet } from "./wire/packet.ts";

/** A further one ends the one that has rested longest, which its application has most likely closed. */
const MOST_BROWSERS = 256;

export class Browsers {
  readonly #context: OpenMqContext;
  readonly #flow: ConnectionFlow;
  /** Least recently used first. */
  readonly #open = new Map<number, Browser>();
  /** Those that found fewer messages than they had counted, and whose clients will go on asking. */
  readonly #spent = new Set<number>();

  constructor(context: OpenMqContext, flow: ConnectionFlow) {
    this.#context = context;
    this.#flow = flow;
  }

  verify(request: Request): void {
    this.#add(request).verify(request);
  }

  browse(request: Request): void {
    this.#add(request).count(request);
  }

  deliver(request: Request, packet: Packet): void {
    const id = request.id("JMQConsumerID");
    const browser = this.#open.get(id);
    if (this.#spent.has(id)) throw exhausted();
    if (browser === undefined) throw new WaybillError("CLOSED", "The browser was idle for too long. Open another.");
    this.#open.delete(id);
    this.#open.set(id, browser);
    browser.deliver(request, Math.floor(packet.bodyBytes / SYSTEM_ID_BYTES));
  }

  close(): void {
    for (const browser of this.#open.values()) browser.close();
  }

  #add(request: Request): Browser {
    if (this.#open.size === MOST_BROWSERS) this.#open.values().next().value!.close();
    const browser = new Browser(this.#context, this.#flow, request, () => {
      this.#open.delete(browser.id);
      if (browser.isSpent) this.#spent.add(browser.id);
      if (this.#spent.size > MOST_BROWSERS) this.#spent.delete(this.#spent.values().next().value!);
    });
    this.#open.set(browser.id, browser);
    return browser;
  }
}
