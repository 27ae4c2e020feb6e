// Programs that receive: one that just acknowledges, and one that passes messages on in transactions across shards.

import { numberOf } from "../../../../src/amqp/values.ts";
import type { DeliveryAudit } from "../../../support/delivery-audit.ts";
import { ScriptedCoordinator, within } from "../../scripted-coordinator.ts";
import type { ScriptedLink, ScriptedSession } from "../../scripted-peer.ts";
import { Application } from "./application.ts";
import { letter } from "./senders.ts";
import type { ClusterSimulation } from "./simulation.ts";

const CREDIT = 10;

export class Receiver extends Application {
  protected link!: ScriptedLink;
  protected held = [];
  readonly #source: [terminus: unknown, fields?: object];
  readonly #audit: DeliveryAudit;

  constructor(simulation: ClusterSimulation, name: string, audit: DeliveryAudit, ...source: [unknown, object?]) {
    super(simulation, name);
    this.#source = source;
    this.#audit = audit;
  }

  override get isBusy(): boolean {
    return this.held.length > 0;
  }

  get isAttached(): boolean {
    return this.session !== undefined && this.isUp(this.link);
  }

  protected attach(session: ScriptedSession): void {
    this.held = [];
    this.link = session.receiver(this.#source[0], CREDIT, this.#source[1]);
  }

  protected listen(): void {
    for (const received of this.link.messages.splice(0)) {
      const { name, JMS_BEA_UnitOfOrder: unit = name, index } = received.properties;
      const sighting = { unit, index: numberOf(index)!, isMarked: received.deliveryCount > 0 };
      this.simulation.note(`${this.name} gets ${unit}#${sighting.index}, count ${received.deliveryCount}`);
      this.#audit.see({ ...sighting, wasHeldUp: this.isNodeCatchingUp });
      this.held.push({ ...received, ...sighting });
    }
  }

  protected act(): void {
    const { random, isCalm } = this.simulation;
    if (isCalm || random.chance(0.8)) for (const received of this.held.splice(0)) this.link.settle(received);
    this.topUp();
  }

  protected topUp(): void {
    if (this.link.granted < CREDIT / 2) this.link.grant(CREDIT);
  }
}

export interface Target {
  readonly address: string;
  readonly audit: DeliveryAudit;
}

/** Each attempt sends under a name of its own, so that one that is repeated or half done shows. */
export class Mover extends Receiver {
  targets: Target[] = [];
  readonly rolledBack: string[] = [];
  #attempts = 0;
  #coordinator!: ScriptedCoordinator;
  #senders: ScriptedLink[] = [];
  #declaring: { answers } | undefined;
  #committing: { answers; names: string[] } | undefined;

  override get isBusy(): boolean {
    return super.isBusy || this.#committing !== undefined;
  }

  protected override attach(session: ScriptedSession): void {
    this.simulation.reach("a commit in doubt", this.#committing);
    super.attach(session);
    this.#coordinator = new ScriptedCoordinator(session);
    this.#senders = this.targets.map(({ address }) => session.sender(address));
    this.#declaring = undefined;
    this.#committing = undefined;
  }

  protected override act(): void {
    this.topUp();
    if (this.#committing?.answers.length === 0 || this.#coordinator.link.credit < 1) return;
    if (this.#committing !== undefined) this.#onDecided(this.#committing);
    this.#declaring ??= this.#coordinator.declare();
    const id = this.#declaring.answers[0]?.transactionId;
    const room = Math.min(...this.#senders.map(({ credit }) => credit), this.#coordinator.link.credit * CREDIT);
    if (id === undefined || this.held.length === 0 || room < 1) return;
    const attempt = `${this.name}.${++this.#attempts}`;
    const names = this.held.splice(0, room).map((received) => {
      const name = `${received.unit}:${received.index} by ${attempt}`;
      for (const sender of this.#senders) sender.send(letter(name, 0), { state: within(id) });
      this.link.settle(received, within(id, { kind: "accepted" }));
      return name;
    });
    this.simulation.note(`${attempt} commits`, names);
    this.#declaring = undefined;
    this.#committing = { answers: this.#coordinator.discharge(id, false).answers, names };
  }

  #onDecided({ answers: [answer], names }): void {
    this.#committing = undefined;
    this.simulation.note(`${this.name}'s commit is ${answer.kind}`, answer.error);
    this.simulation.reach(`a commit that was ${answer.kind}`);
    if (answer.kind !== "accepted") this.rolledBack.push(...names);
    else for (const { audit } of this.targets) for (const name of names) audit.confirm(name, 0);
  }
}
