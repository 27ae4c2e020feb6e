// The client's end of a link that declares and discharges transactions.

import { Descriptor } from "../../src/amqp/descriptors.ts";
import { scalar, symbol, type Value } from "../../src/amqp/values.ts";
import { section } from "./messages.ts";
import type { ScriptedLink, ScriptedSession } from "./scripted-peer.ts";
import { described } from "./sources.ts";

const OUTCOMES = ["amqp:accepted:list", "amqp:rejected:list"];

/** The state of a transfer or, with an outcome, of a disposition that belongs to a transaction. */
export function within(transactionId: Uint8Array, outcome?: object) {
  return { kind: "transactional-state", transactionId, outcome };
}

export class ScriptedCoordinator {
  readonly link: ScriptedLink;

  constructor(session: ScriptedSession, outcomes = OUTCOMES, fields = {}) {
    const target = { kind: "coordinator", capabilities: ["amqp:local-transactions"] };
    this.link = session.sender({}, { target, source: { kind: "source", outcomes }, ...fields });
  }

  declare(globalId: Value = null) {
    return this.#command(Descriptor.declare, [globalId]);
  }

  discharge(transactionId: Uint8Array, fail: boolean) {
    return this.#command(Descriptor.discharge, [transactionId, fail]);
  }

  /** One of the commands of two-phase commit. */
  ask(name: string, ...fields: Value[]) {
    return this.link.send(section(Descriptor["amqp-value"], described(symbol(`waybill:${name}:list`), fields)));
  }

  #command(code: number, fields: Value[]) {
    return this.link.send(section(Descriptor["amqp-value"], described(scalar("ulong", BigInt(code)), fields)));
  }
}
