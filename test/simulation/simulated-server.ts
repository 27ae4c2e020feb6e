// What a test does with a simulated broker or node: it logs clients in, and sends and receives through them.

import { listServices, type ServiceSettings } from "../../src/config/service-settings.ts";
import type { Settings } from "../../src/config/settings.ts";
import type { BrokerCore } from "../../src/core.ts";
import type { StreamService } from "../../src/protocols/service.ts";
import { type AccessRules, parseAccessFile } from "../../src/security/access-file.ts";
import { type Authenticator, identityOf, type Peer } from "../../src/security/authenticator.ts";
import { decoyVerifier } from "../../src/security/verifier.ts";
import type { Random } from "./random.ts";
import { loginBytes, ScriptedPeer, type ScriptedSession } from "./scripted-peer.ts";
import type { SimulatedClock } from "./simulated-clock.ts";

/** Long enough for a few trips to the disk. */
const SETTLING_MS = 50;

const servicesOf = new WeakMap<Settings, ServiceSettings[]>();
const userNamed = (name) => identityOf(name, name === "admin" ? ["admin"] : [], "file");

export function simulatedPeer(loopback = true): Peer {
  return { address: "peer", host: "peer", loopback, tls: false, onLoggedIn() {} };
}

/** Any user gets in with the password "secret", and "admin" is an administrator. */
export abstract class SimulatedServer {
  abstract readonly settings: Settings;
  abstract readonly clock: SimulatedClock;
  abstract readonly random: Random;
  readonly logs: { level: string; text: string }[] = [];
  /** How much of its memory the broker believes to be in use. It looks about once a second. */
  memoryShare = 0;
  failure: Error | undefined;
  core!: BrokerCore;
  /** Users who are no longer let in. */
  readonly removedUsers = new Set<string>();
  #rules: AccessRules | undefined;
  readonly #authenticator: Authenticator = {
    verifyPassword: async (name, password) => (password === "secret" ? userNamed(name) : undefined),
    findVerifier: async (name) => ({ verifier: decoyVerifier(name, ""), identity: undefined }),
    findByCertificate: () => undefined,
    allPassScram: () => false,
    current: (identity) => (this.removedUsers.has(identity.name) ? undefined : identity),
  };
  protected amqp!: StreamService;
  #connections = 0;

  protected get world() {
    const log = (level) => (fields, message) => {
      const text = `${message} ${JSON.stringify(fields)}`;
      this.logs.push({ level, text });
      this.onLog(text);
    };
    return {
      logger: { debug() {}, info: log("info"), warn: log("warn"), error: log("error") },
      memoryShare: () => this.memoryShare,
      randomBytes: (count) => Buffer.from(Array.from({ length: count }, () => this.random.below(256))),
      version: "test",
      hostName: "simulated",
      onFailure: (error) => {
        this.failure = error;
      },
    };
  }

  protected onLog(_: string): void {}

  protected newClientId(): string {
    return `client-${this.#connections++}`;
  }

  /** One more service, with the settings that the broker has for it. */
  async serve(name: string): Promise<StreamService> {
    if (!servicesOf.has(this.settings)) servicesOf.set(this.settings, listServices(this.settings));
    const wanted = servicesOf.get(this.settings)!.find((service) => service.name === name)!;
    return (await this.core.serve(wanted, {
      authenticator: this.#authenticator,
      accessRules: () => this.#rules,
    })) as StreamService;
  }

  /** As an edit of the access file does. The version line is added. */
  setRules(...lines: string[]): void {
    this.#rules = parseAccessFile(["version=JMQFileAccessControlModel/100", ...lines].join("\n"), "rules");
    this.core.reviewRights();
  }

  run(ms = SETTLING_MS): Promise<void> {
    return this.clock.run(ms);
  }

  /** A connection on which nothing has been said. */
  dial(loopback = true, host = "peer"): ScriptedPeer {
    const peer = new ScriptedPeer();
    peer.endpoint = this.amqp.accept(peer, { ...simulatedPeer(loopback), host });
    return peer;
  }

  /** Logs in and opens, without waiting for the answers. */
  connect({ user = "admin", ...open } = {}): ScriptedPeer {
    const peer = this.dial();
    peer.sendBytes(loginBytes(user));
    peer.send({ kind: "open", containerId: this.newClientId(), ...open });
    return peer;
  }

  session(open = {}): ScriptedSession {
    return this.connect(open).begin();
  }

  /** Sends from a connection of its own, and returns the outcome of each message. */
  async send(address, ...messages: Buffer[]) {
    const sender = this.session().sender(address);
    const deliveries = [];
    for (const bytes of messages) {
      await this.until(() => sender.credit > 0);
      deliveries.push(sender.send(bytes));
    }
    await this.until(() => deliveries.at(-1).answers.length > 0);
    await this.leave(sender.session.peer);
    return deliveries.map(({ answers }) => answers[0]);
  }

  /** Takes everything that the address has to give now. */
  async drain(address, open = {}) {
    const receiver = this.session(open).receiver(address, 0, { senderSettleMode: 1 });
    receiver.grant(2 ** 30, { drain: true });
    await this.until(() => receiver.frames.at(-1)?.drain);
    await this.leave(receiver.session.peer);
    return receiver.messages;
  }

  async leave(peer: ScriptedPeer): Promise<void> {
    peer.send({ kind: "close" });
    await this.until(() => peer.ended);
  }

  async until(isDone: () => boolean): Promise<void> {
    if (!isDone()) await this.clock.run(30_000, () => isDone() || this.failure !== undefined);
    if (this.failure !== undefined) throw this.failure;
    if (!isDone()) throw new Error(`The broker did not answer. Its log: ${JSON.stringify(this.logs)}`);
  }
}
