// A connection of a part that works on queues of its own, and keeps its own records.

import { ScriptedCoordinator } from "../scripted-coordinator.ts";
import type { ScriptedSession } from "../scripted-peer.ts";
import type { Entry } from "./records.ts";
import type { Simulation } from "./simulation.ts";

export function declareQueues({ settings }: Simulation, ...entries: (Entry & { name: string })[]): void {
  settings.destinations = [...(settings.destinations ?? []), ...entries];
}

export class SideClient {
  readonly session: ScriptedSession;
  readonly #simulation: Simulation;
  readonly #restarts: number;
  #watches: (() => unknown)[] = [];
  #hasLeft = false;
  #coordinator: ScriptedCoordinator | undefined;
  #declared: { answers: { transactionId: Uint8Array }[] } | undefined;

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
    this.#restarts = simulation.restarts;
    this.session = simulation.broker.session();
    this.session.peer.afterFrame = () => {
      if (this.isLive) this.#watches = this.#watches.filter((watch) => !watch());
    };
  }

  get isLive(): boolean {
    return !this.#hasLeft && this.#restarts === this.#simulation.restarts;
  }

  /** Called after each frame until it returns true. It must not send. */
  watch(watch: () => unknown): void {
    this.#watches.push(watch);
  }

  onAnswer({ answers }, react: (isAccepted: boolean) => void): void {
    this.watch(() => answers.length > 0 && (react(answers[0].kind === "accepted") ?? true));
  }

  coordinate(fields = {}): ScriptedCoordinator {
    this.#coordinator ??= new ScriptedCoordinator(this.session, undefined, fields);
    return this.#coordinator;
  }

  /** Declares one, unless one is waiting to be taken. Returns whether it did. */
  askForTransaction(): boolean {
    const coordinator = this.coordinate();
    if (this.#declared !== undefined || coordinator.link.credit < 2) return false;
    this.#declared = coordinator.declare();
    return true;
  }

  /** The id of the transaction that was asked for, if that has come. The caller must end it. */
  takeTransaction(): Uint8Array | undefined {
    const id = this.#declared?.answers[0]?.transactionId;
    if (id !== undefined) this.#declared = undefined;
    return id;
  }

  leave(inOrder: boolean): void {
    this.#hasLeft = true;
    if (inOrder) this.session.peer.send({ kind: "close" });
    else this.session.peer.vanish();
  }
}
