// The whole broker but its sockets, on a simulated clock and disk.

import { listServices } from "../../src/config/service-settings.ts";
import { resolveSettings, type Settings, type SettingsInput } from "../../src/config/settings.ts";
import { assemble, type BrokerCore } from "../../src/core.ts";
import type { StreamService } from "../../src/protocols/service.ts";
import { type AccessRules, parseAccessFile } from "../../src/security/access-file.ts";
import { type Authenticator, identityOf, type Peer } from "../../src/security/authenticator.ts";
import { decoyVerifier } from "../../src/security/verifier.ts";
import { FileLog } from "../../src/store/file-log.ts";
import { Random } from "./random.ts";
import { loginBytes, ScriptedPeer, type ScriptedSession } from "./scripted-peer.ts";
import { SimulatedClock } from "./simulated-clock.ts";
import { SimulatedDisk } from "./simulated-disk.ts";

/** Long enough for a few trips to the disk. */
const SETTLING_MS = 50;

const userNamed = (name) => identityOf(name, name === "admin" ? ["admin"] : [], "file");

export function simulatedPeer(loopback = true): Peer {
  return { address: "peer", host: "peer", loopback, tls: false, onLoggedIn() {} };
}

export type Ending = "stop" | "kill" | "power cut";

export interface SimulationOptions {
  settings?: SettingsInput;
  seed?: number;
  /** Makes the disk, for a broker that does not start on an empty one. */
  disk?: (clock: SimulatedClock, random: Random) => SimulatedDisk;
  epoch?: number;
}

export class SimulatedBroker {
  readonly options: SimulationOptions;
  readonly settings: Settings;
  readonly clock: SimulatedClock;
  readonly random: Random;
  readonly disk: SimulatedDisk;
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
  #amqp!: StreamService;
  #connections = 0;

  /** Any user gets in with the password "secret", and "admin" is an administrator. */
  static async start(options: SimulationOptions = {}): Promise<SimulatedBroker> {
    const broker = new SimulatedBroker(options);
    const { clock, disk, random, logs } = broker;
    const log = (level) => (fields, text) => logs.push({ level, text: `${text} ${JSON.stringify(fields)}` });
    const starting = assemble(broker.settings, {
      clock,
      logger: { debug() {}, info: log("info"), warn: log("warn"), error: log("error") },
      log: new FileLog({ disk, directory: "/journal", durable: true }),
      spillLog: new FileLog({ disk, directory: "/spill", durable: false }),
      memoryShare: () => broker.memoryShare,
      randomBytes: (count) => Buffer.from(Array.from({ length: count }, () => random.below(256))),
      version: "test",
      hostName: "simulated",
      onFailure: (error) => {
        broker.failure = error;
      },
    });
    broker.core = await clock.finish(starting);
    broker.#amqp = await broker.serve("amqp");
    return broker;
  }

  private constructor(options: SimulationOptions) {
    this.options = options;
    this.settings = resolveSettings(options.settings);
    this.clock = new SimulatedClock(options.epoch);
    this.random = new Random(options.seed ?? 1);
    this.disk = options.disk?.(this.clock, this.random) ?? new SimulatedDisk(this.clock, this.random);
  }

  /** One more service, with the settings that the broker has for it. */
  async serve(name: string): Promise<StreamService> {
    const wanted = listServices(resolveSettings(this.options.settings)).find((service) => service.name === name)!;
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
    peer.endpoint = this.#amqp.accept(peer, { ...simulatedPeer(loopback), host });
    return peer;
  }

  /** Logs in and opens, without waiting for the answers. */
  connect({ user = "admin", ...open } = {}): ScriptedPeer {
    const peer = this.dial();
    peer.sendBytes(loginBytes(user));
    peer.send({ kind: "open", containerId: `client-${this.#connections++}`, ...open });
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

  /** What an operator can see of a destination, and do to it. */
  control(name: string, kind: "queue" | "topic" = "queue") {
    return this.core.router.control({ name, kind });
  }

  stop(): Promise<void> {
    return this.clock.finish(this.core.stop());
  }

  /** A new broker on this one's disk. */
  async restart(after: Ending, settings = this.options.settings, downtimeMs = 0): Promise<SimulatedBroker> {
    if (after === "stop") await this.stop();
    return SimulatedBroker.start({
      ...this.options,
      settings,
      seed: this.random.below(2 ** 30),
      epoch: this.clock.now() + downtimeMs,
      disk: (clock, random) => this.disk[after === "kill" ? "afterKill" : "afterPowerCut"](clock, random),
    });
  }

  async until(isDone: () => boolean): Promise<void> {
    if (!isDone()) await this.clock.run(30_000, () => isDone() || this.failure !== undefined);
    if (this.failure !== undefined) throw this.failure;
    if (!isDone()) throw new Error(`The broker did not answer. Its log: ${JSON.stringify(this.logs)}`);
  }
}
