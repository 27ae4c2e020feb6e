// A simulated broker on a log in memory, which starts quickly enough to give each input one of its own.

import { MIB } from "../../src/base/bytes.ts";
import { listServices } from "../../src/config/service-settings.ts";
import { resolveSettings } from "../../src/config/settings.ts";
import { assemble } from "../../src/core.ts";
import type { StreamService } from "../../src/protocols/service.ts";
import { identityOf } from "../../src/security/authenticator.ts";
import { decoyVerifier } from "../../src/security/verifier.ts";
import { MemoryLog } from "../../src/store/memory-log.ts";
import { Random } from "../simulation/random.ts";
import { SimulatedClock } from "../simulation/simulated-clock.ts";
import { SimulatedServer } from "../simulation/simulated-server.ts";

const settings = resolveSettings({
  limits: { maxMessageSize: "1MiB" },
  store: { cacheSize: "8MiB" },
  trace: { size: "64KiB" },
  destinations: [{ name: "q" }, { name: "t", kind: "topic" }],
});
const services = listServices(settings);
const authenticator = {
  verifyPassword: async (name, password) => (password === "secret" ? identityOf(name, [name], "file") : undefined),
  findVerifier: async (name) => ({ verifier: decoyVerifier(name, ""), identity: undefined }),
  findByCertificate: () => undefined,
  allPassScram: () => true,
  current: (identity) => identity,
};
const security = { authenticator, accessRules: () => undefined };

export const newLog = () => new MemoryLog({ usedBytes: 0, capacityBytes: 1024 * MIB });

export class MemoryBroker extends SimulatedServer {
  readonly settings = settings;
  readonly clock = new SimulatedClock();
  readonly random = new Random(1);
  readonly #served = new Map<string, StreamService>();

  static async start(log = newLog()): Promise<MemoryBroker> {
    const broker = new MemoryBroker();
    const { clock } = broker;
    const dial = () => Promise.reject(new Error("There is no network."));
    broker.core = await clock.finish(assemble(settings, { ...broker.world, clock, dial, log, spillLog: newLog() }));
    broker.amqp = await broker.serve("amqp");
    return broker;
  }

  override async serve(name: string): Promise<StreamService> {
    const wanted = services.find((service) => service.name === name)!;
    if (!this.#served.has(name)) this.#served.set(name, await this.core.serve(wanted, security));
    return this.#served.get(name)!;
  }

  stop(): Promise<void> {
    return this.clock.finish(this.core.stop());
  }
}
