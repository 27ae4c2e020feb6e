// Removes a durable subscription, by attaching to its name with no source and then closing the link.

import type { Receiver, ReceiverHandler } from "../amqp/receiver.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { check } from "./checks.ts";
import { closed } from "./failures.ts";
import { KeptLink } from "./kept-link.ts";
import type { Line } from "./line.ts";
import { CONSUMER_RULES } from "./source.ts";
import type { Wire } from "./wire.ts";

class Lookup extends KeptLink<Receiver> implements ReceiverHandler {
  readonly #name: string;

  constructor(line: Line, name: string) {
    super(line);
    this.#name = name;
  }

  protected attach(wire: Wire): Receiver {
    const isGlobal = this.line.settings.clientId === undefined;
    const link = wire.session.newReceiver(isGlobal ? `${this.#name}|global` : this.#name);
    link.attach({ target: { kind: "target" }, desiredCapabilities: isGlobal ? ["shared", "global"] : undefined }, this);
    return link;
  }

  onPayload(): void {}

  onAborted(): void {}
}

export async function unsubscribe(line: Line, name: string): Promise<void> {
  check({ subscription: name ?? "" }, CONSUMER_RULES, "The call to unsubscribe");
  if (line.subscriptions.has(name)) {
    throw new WaybillError("IN_USE", `The subscription ${quote(name)} has a consumer. Close that first.`);
  }
  const lookup = new Lookup(line, name);
  await lookup.open();
  await lookup.end(closed("subscription"));
}
