// A stock client that gives its messages duplicate ids, and sends them again: whatever a lost connection left
// unanswered, and now and then an old one, as a program does that has lost its own place.

import { scalar } from "../../../../src/amqp/values.ts";
import type { DeliveryAudit } from "../../../support/delivery-audit.ts";
import { message } from "../../messages.ts";
import type { ScriptedLink, ScriptedSession } from "../../scripted-peer.ts";
import { Application } from "./application.ts";
import type { ClusterSimulation } from "./simulation.ts";

const WINDOW = 8;
const UNIT_LENGTH = 4;
const LARGE_BYTES = 300_000;

interface Letter {
  readonly unit: string;
  readonly index: number;
  /** A "loose" one is in no unit of order. An "opener" has no id, so its unit's route is not the hash's. */
  readonly kind: "loose" | "opener" | "ordered";
  answers?: { kind: string }[];
}

export class Resender extends Application {
  readonly #address: string;
  readonly #audit: DeliveryAudit;
  readonly #confirmed: Letter[] = [];
  #link!: ScriptedLink;
  #unanswered: Letter[] = [];
  #unsent: Letter[] = [];
  #units = 0;

  constructor(simulation: ClusterSimulation, name: string, address: string, audit: DeliveryAudit) {
    super(simulation, name);
    this.#address = address;
    this.#audit = audit;
  }

  override get isBusy(): boolean {
    return this.#unanswered.length + this.#unsent.length > 0;
  }

  protected attach(session: ScriptedSession): void {
    const inDoubt = this.#unanswered.splice(0);
    // An opener that is in doubt may still arrive, so its unit is not continued.
    const given = inDoubt.filter(({ kind }) => kind === "opener").map(({ unit }) => unit);
    this.#unsent = [...inDoubt, ...this.#unsent].filter(({ unit }) => !given.includes(unit));
    this.simulation.reach("a resend with a duplicate id", inDoubt.length > given.length);
    this.#link = session.sender(this.#address);
  }

  protected listen(): void {
    this.#unanswered = this.#unanswered.filter((sent) => {
      const [answer] = sent.answers!;
      if (answer === undefined) return true;
      this.simulation.check(answer.kind === "accepted", `${this.name} was refused: ${JSON.stringify(answer)}`);
      this.simulation.note(`${sent.unit}#${sent.index} is confirmed`);
      this.#audit.confirm(sent.unit, sent.index);
      if (sent.kind !== "opener") this.#confirmed.push(sent);
      return false;
    });
  }

  protected act(): void {
    const { random, isCalm } = this.simulation;
    for (let left = random.below(3); left > 0 && this.#link.credit > 0 && this.#unanswered.length < WINDOW; left--) {
      if (this.#unsent.length === 0 && !isCalm) this.#unsent = this.#nextLetters();
      if (this.#unsent.length === 0) return;
      const next: Letter = { ...this.#unsent.shift()!, answers: [] };
      const { unit, index, kind } = next;
      const properties = {
        [kind === "loose" ? "name" : "JMS_BEA_UnitOfOrder"]: unit,
        index: scalar("int", index),
        ...(kind !== "opener" && { _AMQ_DUPL_ID: `${unit}#${index}` }),
      };
      this.simulation.note(`${this.name} sends ${unit}#${index}`);
      this.#unanswered.push(next);
      next.answers = this.#link.send(
        message(Buffer.alloc(random.chance(0.005) ? LARGE_BYTES : 0), { properties }),
      ).answers;
    }
  }

  #nextLetters(): Letter[] {
    const { random } = this.simulation;
    if (this.#confirmed.length > 0 && random.chance(0.4)) return [random.pick(this.#confirmed)];
    const unit = `${this.name}/${this.#units++}`;
    const first = random.pick(["loose", "loose", "opener", "ordered"] as const);
    const length = first === "loose" ? 1 : UNIT_LENGTH;
    return Array.from({ length }, (_, index) => ({ unit, index, kind: index === 0 ? first : "ordered" }));
  }
}
