// Programs that send units of order.

import { numberOf, scalar } from "../../../../src/amqp/values.ts";
import type { DeliveryAudit } from "../../../support/delivery-audit.ts";
import { message } from "../../messages.ts";
import type { ScriptedLink, ScriptedSession } from "../../scripted-peer.ts";
import { Application } from "./application.ts";
import type { ClusterSimulation } from "./simulation.ts";

const UNITS = 3;
const WINDOW = 8;
const LARGE_BYTES = 300_000;

interface Letter {
  readonly unit: string;
  readonly index: number;
  number?: number;
  answers?: { kind: string }[];
}

export function letter(unit: string, index: number, padding = 0): Buffer {
  const properties = { JMS_BEA_UnitOfOrder: unit, index: scalar("int", index) };
  return message(Buffer.alloc(padding), { properties });
}

/** As a stock client does: what a lost connection leaves unanswered stays in doubt. */
export class PlainSender extends Application {
  protected readonly address: string;
  protected link!: ScriptedLink;
  protected unanswered: Letter[] = [];
  protected unsent: Letter[] = [];
  protected unitPrefix = "";
  readonly #audit: DeliveryAudit;
  readonly #units: number;
  readonly #counts = new Map<string, number>();

  constructor(simulation: ClusterSimulation, name: string, address: string, audit: DeliveryAudit, units = UNITS) {
    super(simulation, name);
    this.address = address;
    this.#audit = audit;
    this.#units = units;
  }

  override get isBusy(): boolean {
    return this.unanswered.length + this.unsent.length > 0;
  }

  protected attach(session: ScriptedSession, connection: number): void {
    // What is in doubt may still arrive, so its units are not continued.
    this.unitPrefix = `${connection}.`;
    this.unanswered = [];
    this.link = session.sender(this.address);
  }

  protected listen(): void {
    this.unanswered = this.unanswered.filter((sent) => {
      const [answer] = sent.answers!;
      if (answer?.kind === "accepted") this.confirm(sent);
      else this.simulation.check(answer === undefined, `${this.name} was refused: ${JSON.stringify(answer)}`);
      return answer === undefined;
    });
  }

  protected act(): void {
    const { random, isCalm } = this.simulation;
    for (let left = random.below(3); left > 0 && this.link.credit > 0 && this.unanswered.length < WINDOW; left--) {
      const next = this.unsent.shift() ?? (isCalm ? undefined : this.#newLetter());
      if (next === undefined) return;
      this.simulation.note(`${this.name} sends ${next.unit}#${next.index}`);
      this.onSending(next);
      next.answers = [];
      this.unanswered.push(next);
      next.answers = this.link.send(letter(next.unit, next.index, random.chance(0.005) ? LARGE_BYTES : 0)).answers;
    }
  }

  protected onSending(_: Letter): void {}

  protected confirm({ unit, index }: Letter): void {
    this.simulation.note(`${unit}#${index} is confirmed`);
    this.#audit.confirm(unit, index);
  }

  #newLetter(): Letter {
    const unit = `${this.name}/${this.unitPrefix}${this.simulation.random.below(this.#units)}`;
    const index = this.#counts.get(unit) ?? 0;
    this.#counts.set(unit, index + 1);
    return { unit, index };
  }
}

/** As waybill/client does: it asks which sends arrived, and repeats the others. */
export class NumberedSender extends PlainSender {
  #next = 1;
  #isAsking = false;

  protected override attach(session: ScriptedSession): void {
    const properties = new Map()
      .set("waybill:sender", this.name)
      .set("waybill:next", scalar("ulong", BigInt(this.#next)));
    this.link = session.sender(this.address, { properties });
    this.#isAsking = true;
  }

  protected override listen(): void {
    if (!this.#isAsking) super.listen();
    else if (this.link.attached?.target !== undefined) this.#hearHistory();
  }

  #hearHistory(): void {
    this.#isAsking = false;
    const told = this.link.attached.properties;
    const [last = 0, ...gaps] = told ? [told.get("waybill:last"), ...told.get("waybill:gaps")].map(numberOf) : [];
    const hasArrived = ({ number }: Letter) =>
      number <= last && !gaps.some((from, i) => i % 2 === 0 && from <= number && number <= gaps[i + 1]);
    const inDoubt = this.unanswered.splice(0);
    this.simulation.reach("a numbered send in doubt", inDoubt.length > 0);
    for (const sent of inDoubt.filter(hasArrived)) this.confirm(sent);
    this.unsent.unshift(...inDoubt.filter((sent) => !hasArrived(sent)));
  }

  protected override onSending(sent: Letter): void {
    sent.number = this.#next++;
  }
}
