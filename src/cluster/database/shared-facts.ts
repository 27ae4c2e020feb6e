// The registry: gives each space its calls, and claims this node's tied facts again when it has had to rejoin.

import { WaybillError } from "../../base/errors.ts";
import type { Reply } from "../../router/shard.ts";
import type { FactAddress, FactWrite, WriteOutcome } from "./cluster-database.ts";
import { FactExchange, type FactExchangeOptions, nameOf } from "./fact-exchange.ts";
import { factOf } from "./mirror.ts";
import type { Fact, FactWatcher, MirroredSpace, Registry, SpaceName, Tie, Written } from "./registry.ts";

interface Held extends FactAddress {
  readonly json: string;
  readonly tie: Tie;
}

export class SharedFacts implements Registry {
  readonly #exchange: FactExchange;
  readonly #held = new Map<string, Held>();

  constructor(options: FactExchangeOptions) {
    this.#exchange = new FactExchange(options);
  }

  get readAt(): number {
    return this.#exchange.readAt;
  }

  start(): void {
    this.#exchange.start();
  }

  stop(): void {
    this.#exchange.stop();
  }

  onJoined(incarnation: number): void {
    this.#exchange.incarnation = incarnation;
    this.#exchange.follow();
    for (const held of this.#held.values()) this.#claimAgain(held);
  }

  catchUp(reply: Reply<undefined>): void {
    this.#exchange.ask({ kind: "catch-up", reply });
  }

  space<Value>(space: SpaceName): MirroredSpace<Value> {
    const exchange = this.#exchange;
    const { mirror } = exchange;
    const copy = () => mirror.factsOf(space) as ReadonlyMap<string, Fact<Value>>;
    const write = (key: string, expects: FactWrite["expects"], value: unknown, reply: Reply<never>, tie?: Tie) =>
      this.#write({ space, key }, expects, JSON.stringify(value), tie, converting(reply, writtenOf));
    return {
      claim: (key, value, reply, tie) => write(key, "none", value, reply, tie),
      replace: (key, version, value, reply, tie) => write(key, version, value, reply, tie),
      release: (key) => this.#release({ space, key }),
      read: (key, reply) => exchange.ask({ kind: "read", address: { space, key }, reply: converting(reply, factOf) }),
      list: (range, reply) =>
        exchange.ask({ kind: "list", space, range, reply: converting(reply, (facts) => facts.map(factOf)) }),
      peek: (key) => copy().get(key),
      entries: () => copy().values(),
      watch: (watcher) => mirror.watch(space, watcher as FactWatcher<unknown>),
    };
  }

  #write(
    address: FactAddress,
    expects: FactWrite["expects"],
    json: string | undefined,
    tie: Tie | undefined,
    reply: Reply<WriteOutcome> | undefined,
  ): void {
    const exchange = this.#exchange;
    const name = nameOf(address);
    const held = tie !== undefined && json !== undefined ? { ...address, json, tie } : undefined;
    const isMirrored = exchange.mirror.has(address.space);
    let wasGivenUp = false;
    exchange.ask({
      kind: "write",
      write: { ...address, expects, json, isTied: held !== undefined, isMirrored },
      onOutcome: ({ isDone }, incarnation) => {
        if (isDone && held !== undefined) {
          this.#held.set(name, held);
          // Nobody will release what they were not told that they have.
          if (wasGivenUp) this.#release(address);
          else if (incarnation !== exchange.incarnation) this.#claimAgain(held);
        } else if (isDone || expects === "mine") this.#held.delete(name);
      },
      reply:
        reply &&
        ((outcome) => {
          wasGivenUp = outcome instanceof WaybillError;
          reply(outcome);
        }),
    });
  }

  #release(address: FactAddress): void {
    this.#held.delete(nameOf(address));
    this.#write(address, "mine", undefined, undefined, undefined);
  }

  #claimAgain(held: Held): void {
    const { space, key, json, tie } = held;
    const name = nameOf(held);
    const isMirrored = this.#exchange.mirror.has(space);
    this.#exchange.ask({
      kind: "write",
      write: { space, key, expects: "none-or-mine", json, isTied: true, isMirrored },
      onOutcome: ({ isDone }) => {
        if (this.#held.get(name) !== held) {
          if (isDone && !this.#held.has(name)) this.#release(held);
        } else if (!isDone) {
          this.#held.delete(name);
          tie.onLost();
        }
      },
      reply: undefined,
    });
  }
}

function writtenOf({ isDone, fact }: WriteOutcome): Written<unknown> {
  return { isDone, fact: factOf(fact) };
}

/** What a space holds is known only to those who name it. */
function converting<Stored>(reply: Reply<never>, convert: (stored: Stored) => unknown): Reply<Stored> {
  return (answer) => reply((answer instanceof WaybillError ? answer : convert(answer)) as never);
}
