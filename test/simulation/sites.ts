// Several simulated brokers on one clock, joined by a network whose links can be cut.

import type { Clock, Task } from "../../src/base/clock.ts";
import type { Endpoint, Transport } from "../../src/base/transport.ts";
import type { SettingsInput } from "../../src/config/settings.ts";
import type { Dial } from "../../src/forwarding/dialler.ts";
import { Random } from "./random.ts";
import { type Ending, SimulatedBroker, simulatedPeer } from "./simulated-broker.ts";
import { SimulatedClock } from "./simulated-clock.ts";
import { SimulatedDisk } from "./simulated-disk.ts";
import type { SimulatedServer } from "./simulated-server.ts";

/** One end of a connection. */
class Socket implements Transport {
  other!: Socket;
  endpoint!: Endpoint;
  /** What it says is lost. */
  isMute = false;
  readonly site: string;
  readonly #sites: Sites;
  readonly #arrived: (Buffer | "end")[] = [];
  #isPaused = false;
  #hasEnded = false;
  #lastArrival = 0;

  constructor(sites: Sites, site: string) {
    this.#sites = sites;
    this.site = site;
  }

  write(bytes: Buffer): boolean {
    this.#send(this.#sites.tamper(Buffer.from(bytes)));
    return true;
  }

  end(): void {
    this.#send("end");
  }

  pause(): void {
    this.#isPaused = true;
  }

  resume(): void {
    this.#isPaused = false;
    this.#sites.clock.after(0, () => this.#read());
  }

  /** Nothing more comes to it. With `isTold`, it learns that. */
  sever(isTold: boolean): void {
    this.#arrived.length = 0;
    if (isTold && !this.#hasEnded) this.endpoint.inputEnded();
    this.#hasEnded = true;
  }

  #send(what: Buffer | "end"): void {
    const { clock, random, latencyMs } = this.#sites;
    if (this.isMute) return;
    this.#lastArrival = Math.max(this.#lastArrival + 0.001, clock.elapsed() + latencyMs * (1 + random.below(50) / 100));
    clock.after(this.#lastArrival - clock.elapsed(), () => {
      this.other.#arrived.push(what);
      this.other.#read();
    });
  }

  #read(): void {
    while (this.#arrived.length > 0 && !this.#isPaused && !this.#hasEnded) {
      const what = this.#arrived.shift()!;
      if (what === "end") this.sever(true);
      else this.endpoint.receive(what, what.length);
    }
  }
}

export class Sites {
  readonly clock: SimulatedClock;
  readonly random: Random;
  /** Each is reached as `amqp://NAME`. */
  readonly brokers: Record<string, SimulatedBroker> = {};
  /** These refuse new connections. */
  readonly unreachable = new Set<string>();
  /** When each attempt to connect was made. */
  readonly attempts: number[] = [];
  latencyMs = 1;
  /** May change what any end writes. */
  tamper = (bytes: Buffer): Buffer => bytes;
  readonly #lives = new Map<string, { isOver: boolean }>();
  /** The dialling end of each connection. */
  #sockets: Socket[] = [];

  static async start(all: Record<string, SettingsInput>, seed = 1): Promise<Sites> {
    const sites = new Sites(seed);
    for (const [name, settings] of Object.entries(all)) await sites.start(name, settings);
    await sites.run();
    return sites;
  }

  constructor(seed: number, clock = new SimulatedClock()) {
    this.clock = clock;
    this.random = new Random(seed);
  }

  /** On its earlier disk, as the ending left it, unless it is given none. */
  async start(name: string, settings: SettingsInput, disk?: SimulatedDisk): Promise<SimulatedBroker> {
    const life = { isOver: false };
    const ownClock = mortal(this.clock, life);
    const broker = await SimulatedBroker.start({
      settings: { name, ...settings },
      seed: this.random.below(2 ** 30),
      site: { clock: this.clock, ownClock, dial: this.dialFrom(name, () => life.isOver) },
      disk: (_, random) => disk?.afterKill(ownClock, random) ?? new SimulatedDisk(ownClock, random),
    });
    this.#lives.set(name, life);
    this.brokers[name] = broker;
    return broker;
  }

  /** Returns what starts it again. */
  async end(name: string, how: Ending): Promise<(settings?: SettingsInput) => Promise<SimulatedBroker>> {
    const broker = this.brokers[name]!;
    if (how === "stop") await broker.stop();
    const disk = broker.disk[how === "power cut" ? "afterPowerCut" : "afterKill"](this.clock, this.random);
    this.#lives.get(name)!.isOver = true;
    for (const socket of this.#take(name)) socket.sever(socket.site !== name);
    return (settings = broker.options.settings!) => this.start(name, settings, disk);
  }

  async restart(name: string, how: Ending, settings?: SettingsInput): Promise<SimulatedBroker> {
    return (await this.end(name, how))(settings);
  }

  /** Loses what is on its way to or from a site. The end that is `unaware` is not told. */
  cut(name: string, unaware?: string): void {
    for (const socket of this.#take(name)) socket.sever(socket.site !== unaware);
  }

  /** Until the next cut, all that a site says is lost. */
  mute(name: string): void {
    for (const socket of this.#sockets.flatMap((one) => [one, one.other])) socket.isMute ||= socket.site === name;
  }

  run(ms = 100): Promise<void> {
    return this.clock.run(ms);
  }

  /** Makes a server that was started elsewhere reachable, while it is alive. */
  adopt(name: string, server: SimulatedServer, life: { readonly isOver: boolean }): void {
    this.brokers[name] = server as SimulatedBroker;
    this.#lives.set(name, life);
  }

  #isUp(name: string): boolean {
    return this.#lives.get(name)?.isOver === false;
  }

  #take(name: string): Socket[] {
    const taken = this.#sockets.filter(({ site, other }) => site === name || other.site === name);
    this.#sockets = this.#sockets.filter((socket) => !taken.includes(socket));
    return taken.flatMap((socket) => [socket, socket.other]);
  }

  dialFrom(name: string, isOver: () => boolean): Dial {
    return async ({ host }, _, caller) => {
      const [near, far] = [new Socket(this, name), new Socket(this, host)];
      this.attempts.push(this.clock.elapsed());
      const timer = this.clock.after(0, () => {
        if (isOver()) return;
        if (this.unreachable.has(host) || !this.#isUp(host)) {
          caller.onBroken(Object.assign(new Error(`connect ECONNREFUSED ${host}`), { code: "ECONNREFUSED" }));
          return;
        }
        near.other = far;
        far.other = near;
        far.endpoint = this.brokers[host]!.amqp.accept(far, simulatedPeer());
        this.#sockets.push(near);
        caller.onConnected(Object.assign(near, { start: (endpoint) => (near.endpoint = endpoint) }), true);
      });
      return () => timer.cancel();
    };
  }
}

/** Runs nothing once the life is over. */
function mortal(clock: Clock, life: { isOver: boolean }): Clock {
  const guarded = (task: Task) => () => life.isOver || task();
  return {
    now: () => clock.now(),
    elapsed: () => clock.elapsed(),
    after: (delayMs, task) => clock.after(delayMs, guarded(task)),
    defer: (task) => clock.defer(guarded(task)),
    nextTurn: (task) => clock.nextTurn(guarded(task)),
  };
}

/** An entry of `remotes`: `name` leads to `place`, which is a site and an address there. */
export function remote(name: string, place: string, settings = {}) {
  return { name, url: `amqp://link:secret@${place}`, ...settings };
}

/** The site `a`, whose `out` leads to `q` at the site `b`. */
export async function twoSites(settings = {}, b: SettingsInput = {}, a: SettingsInput = {}) {
  const sites = await Sites.start({ b, a: { remotes: [remote("out", "b/q", settings)], ...a } });
  return { sites, ...(sites.brokers as Record<"a" | "b", SimulatedBroker>) };
}
