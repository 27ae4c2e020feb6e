// The whole broker but its sockets, on a simulated clock and disk.

import type { Clock } from "../../src/base/clock.ts";
import { resolveSettings, type Settings, type SettingsInput } from "../../src/config/settings.ts";
import { assemble } from "../../src/core.ts";
import type { Dial } from "../../src/forwarding/dialler.ts";
import { FileLog } from "../../src/store/file-log.ts";
import { relaySessions } from "./cluster/relay.ts";
import { Random } from "./random.ts";
import { SimulatedClock } from "./simulated-clock.ts";
import { SimulatedDisk } from "./simulated-disk.ts";
import { SimulatedServer } from "./simulated-server.ts";

export { simulatedPeer } from "./simulated-server.ts";

export type Ending = "stop" | "kill" | "power cut";

export interface SimulationOptions {
  settings?: SettingsInput;
  /** The same, for a caller that starts so many brokers that it resolves them only once. */
  resolved?: Settings;
  seed?: number;
  /** Makes the disk, for a broker that does not start on an empty one. */
  disk?: (clock: SimulatedClock, random: Random) => SimulatedDisk;
  epoch?: number;
  /** For one of several brokers: the time that they share, and its own part in that. */
  site?: { clock: SimulatedClock; ownClock: Clock; dial: Dial };
}

export class SimulatedBroker extends SimulatedServer {
  /** Whether the brokers that start now reach their router as another node would. */
  static isRelayed = process.env.WAYBILL_RELAYED === "1";
  readonly options: SimulationOptions;
  readonly settings: Settings;
  readonly clock: SimulatedClock;
  readonly random: Random;
  readonly disk: SimulatedDisk;

  static async start(options: SimulationOptions = {}): Promise<SimulatedBroker> {
    const broker = new SimulatedBroker(options);
    const { clock, disk } = broker;
    const starting = assemble(broker.settings, {
      ...broker.world,
      clock: options.site?.ownClock ?? clock,
      dial: options.site?.dial ?? (() => Promise.reject(new Error("There is no network."))),
      log: new FileLog({ disk, directory: "/journal", durable: true }),
      spillLog: new FileLog({ disk, directory: "/spill", durable: false }),
    });
    broker.core = await clock.finish(starting);
    if (SimulatedBroker.isRelayed) await relaySessions(broker);
    broker.amqp = await broker.serve("amqp");
    return broker;
  }

  private constructor(options: SimulationOptions) {
    super();
    this.options = options;
    this.settings = options.resolved ?? resolveSettings(options.settings);
    this.clock = options.site?.clock ?? new SimulatedClock(options.epoch);
    this.random = new Random(options.seed ?? 1);
    this.disk = options.disk?.(this.clock, this.random) ?? new SimulatedDisk(this.clock, this.random);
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
      resolved: settings === this.options.settings ? this.options.resolved : undefined,
      seed: this.random.below(2 ** 30),
      epoch: this.clock.now() + downtimeMs,
      disk: (clock, random) => this.disk[after === "kill" ? "afterKill" : "afterPowerCut"](clock, random),
    });
  }
}
