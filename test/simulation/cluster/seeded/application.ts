// A program that stays connected to the cluster through whichever node will have it.

import type { ScriptedLink, ScriptedSession } from "../../scripted-peer.ts";
import type { ClusterSimulation } from "./simulation.ts";

const NOTICED_FREEZE_MS = 2000;

export abstract class Application {
  readonly name: string;
  protected readonly simulation: ClusterSimulation;
  protected session: ScriptedSession | undefined;
  #nodeName = "";
  #connections = 0;

  constructor(simulation: ClusterSimulation, name: string) {
    this.simulation = simulation;
    this.name = name;
  }

  /** Whether it has work that is not finished. */
  get isBusy(): boolean {
    return false;
  }

  step(): void {
    if (this.session === undefined) this.#connect();
    else if (this.#keeps(this.session)) this.act();
  }

  #keeps(session: ScriptedSession): boolean {
    const { simulation } = this;
    this.listen();
    const broken = session.links.find(({ detached }) => detached);
    // Some programs give up on a node that has gone silent, and some wait for it.
    const isImpatient = simulation.cluster.node(this.#nodeName).processClock.isFrozen && simulation.random.chance(0.01);
    if (!session.peer.ended && !broken && !isImpatient) return true;
    simulation.note(`${this.name} loses its connection`, session.peer.error ?? broken?.detached.error);
    session.peer.afterFrame = () => {};
    session.peer.vanish();
    this.session = undefined;
    return false;
  }

  protected abstract attach(session: ScriptedSession, connection: number): void;
  /** Takes in what the node has said. It must not send. */
  protected abstract listen(): void;
  protected abstract act(): void;

  protected isUp(link: ScriptedLink): boolean {
    return link.attached !== undefined && link.detached === undefined;
  }

  /** Whether its node is waking this instant from a freeze too short for it to drop its clients. */
  protected get isNodeCatchingUp(): boolean {
    const { processClock } = this.simulation.cluster.node(this.#nodeName);
    const { from, until } = processClock.lastFreeze;
    return until === processClock.elapsed() && until - from < NOTICED_FREEZE_MS;
  }

  #connect(): void {
    const { cluster, random } = this.simulation;
    if (cluster.running.length === 0) return;
    const node = random.pick(cluster.running);
    this.#nodeName = node.name;
    this.simulation.note(`${this.name} connects to ${node.name}`);
    this.session = node.session({ containerId: this.name, user: "app" });
    this.attach(this.session, ++this.#connections);
    this.session.peer.afterFrame = () => this.listen();
  }
}
