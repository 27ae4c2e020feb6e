// Tells a client's consumer event listeners whether their destinations have consumers: at once, and after each change.

import type { Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { DestinationKind } from "../../session/session.ts";
import { Table, writeGraph } from "./admin/graph-writer.ts";
import type { OpenMqContext } from "./context.ts";
import { lengthRefusal } from "./conversion/names.ts";
import type { Request } from "./request.ts";
import { PacketType } from "./wire/constants.ts";
import { int } from "./wire/properties.ts";

const ABOUT_CONSUMERS = 3;
/** Looking spares every consumer's arrival and departure a search for who is watching, on every node. */
const LOOK_EVERY_MS = 500;
const MOST_WATCHES = 1000;

interface Watch {
  /** As the client spells it. */
  readonly name: string;
  readonly kind: DestinationKind;
  readonly type: number;
  told?: boolean;
}

export class ConsumerEvents {
  readonly #context: OpenMqContext;
  readonly #watches = new Map<string, Watch>();
  #timer: Timer | undefined;
  #isLooking = false;

  constructor(context: OpenMqContext) {
    this.#context = context;
  }

  /** The client asks for no answer, so a refusal is also logged. */
  onRequest(request: Request): void {
    if (request.id("JMQRequestType") !== ABOUT_CONSUMERS)
      throw new WaybillError("NOT_SUPPORTED", "Only information about consumers is given. Do without the rest.");
    const watch = { ...request.destination(), type: request.id("JMQDestType") };
    const key = `${watch.kind} ${watch.name}`;
    this.#watches.delete(key);
    const refusal = request.properties.isTrue("JMQRequestOff")
      ? undefined
      : (lengthRefusal(watch.name) ?? this.#add(key, watch));
    if (refusal !== undefined) this.#context.warn(refusal);
    request.conclude(refusal);
  }

  close(): void {
    this.#watches.clear();
    this.#timer?.cancel();
  }

  #add(key: string, watch: Watch): WaybillError | undefined {
    if (this.#watches.size === MOST_WATCHES) {
      const message = `The connection has ${MOST_WATCHES} consumer event listeners. Remove some, or use another.`;
      return new WaybillError("LIMIT_EXCEEDED", message);
    }
    this.#watches.set(key, watch);
    this.#lookAfter(0);
    return undefined;
  }

  #lookAfter(ms: number): void {
    this.#timer?.cancel();
    if (this.#watches.size > 0 && !this.#isLooking) this.#timer = this.#context.clock.after(ms, () => this.#look());
  }

  #look(): void {
    const { session, fromOpenMqName } = this.#context.seat;
    const watches = [...this.#watches];
    this.#isLooking = true;
    session.haveConsumers(
      watches.map(([, { name, kind }]) => ({ address: fromOpenMqName(name), kind })),
      (answers) => {
        this.#isLooking = false;
        for (const [i, [key, watch]] of watches.entries()) {
          const answer = answers[i]!;
          if (this.#watches.get(key) !== watch || watch.told === (answer === true)) continue;
          if (answer instanceof WaybillError) this.#context.warn(answer);
          this.#tell(watch, answer === true);
        }
        this.#lookAfter(LOOK_EVERY_MS);
      },
    );
  }

  #tell(watch: Watch, hasConsumers: boolean): void {
    const { name, type } = watch;
    const info = { JMQDestination: name, JMQDestType: int(type), JMQConsumerInfoType: int(Number(hasConsumers)) };
    watch.told = hasConsumers;
    this.#context.output.control({
      type: PacketType.info,
      properties: { JMQRequestType: int(ABOUT_CONSUMERS) },
      body: writeGraph(new Table(info)),
    });
  }
}
