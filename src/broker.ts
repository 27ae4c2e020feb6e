// `startBroker`: the way to run a broker, also inside a program or a test.

import type { Supervisor } from "./assembly/management.ts";
import { WaybillError } from "./base/errors.ts";
import { hostAndPort } from "./base/host-and-port.ts";
import { type Logger, silentLogger } from "./base/logger.ts";
import { quote } from "./base/text.ts";
import { DURATION_FORM, parseDuration } from "./base/units.ts";
import { resolveSettings, type Settings, type SettingsInput } from "./config/settings.ts";
import type { RunningService } from "./launch.ts";
import type { Manage } from "./management/table/index.ts";
import type { DestinationControl, DestinationCounts } from "./router/control.ts";
import { Runs } from "./runs.ts";
import { createLocalLogin } from "./security/local-login.ts";
import { parseAddress } from "./session/address.ts";

export type { ErrorCode } from "./base/errors.ts";
export {
  type DestinationControl,
  type DestinationCounts,
  type Logger,
  type RunningService,
  type SettingsInput,
  WaybillError,
};

const LONGEST_ADVANCE_MS = 100 * 366 * 86_400_000;

export interface BrokerOptions {
  /** The data directory. Without one the broker keeps everything in memory. */
  readonly data?: string | undefined;
  /** As in the settings file, except that only `amqp` and the services named here run, on free ports unless given one. */
  readonly settings?: SettingsInput | undefined;
  /** By default nothing is logged. */
  readonly logger?: Logger | undefined;
  /** Lets operators reload the settings and restart the broker, as they can under `waybill start`. */
  readonly supervisor?: Supervisor | undefined;
}

export interface Broker extends AsyncDisposable {
  /** Where a program on this machine reaches it. */
  readonly host: string;
  /** Of every service that runs, by its name. */
  readonly ports: { readonly amqp: number; readonly [service: string]: number };
  readonly services: readonly RunningService[];
  /** Its name in its cluster, if it is in one. */
  readonly node: string | undefined;
  /** An administrator's login, new at each start, which works from loopback only. */
  readonly user: string;
  readonly password: string;
  /** An `amqp://` address with that login in it. */
  readonly url: string;
  /** Resolves once the present run has ended, with the cause if it ended by itself. */
  readonly stopped: Promise<Error | undefined>;
  /** The time of expiry, delays, retries and deadlines. Heartbeats keep to real time. */
  readonly clock: BrokerClock;
  /** Counts, pauses or purges a queue or topic. Throws NOT_FOUND if it does not exist. */
  destination(address: string): DestinationControl;
  /** Runs an operation of the management API, such as `manage("why", { queue: "orders" })`. */
  readonly manage: Manage;
  /** Answers what clients have sent, disconnects them and closes the store. */
  stop(): Promise<void>;
  /** Ends as a killed process does: connections break, and only what was stored is kept. */
  crash(): Promise<void>;
  /** Stops it if it runs, and starts it again with the same ports, login, clock and stored messages. */
  restart(): Promise<void>;
}

export interface BrokerClock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Takes milliseconds, or a duration such as "90s" or "2h". Resolves once all that fell due has happened. */
  advance(by: number | string): Promise<void>;
}

export async function startBroker(options: BrokerOptions = {}): Promise<Broker> {
  const { data, settings, logger = silentLogger, supervisor } = options;
  const login = createLocalLogin();
  const runs = await Runs.start({ data, settings: embedded(settings), logger, login, supervisor });
  const { services, ports } = runs.latest;
  const { address, port } = services[0]!;
  const host = { "0.0.0.0": "127.0.0.1", "::": "::1" }[address] ?? address;
  const url = `${new URL(services[0]!.url).protocol}//${login.user}:${login.password}@${hostAndPort(host, port)}`;
  return {
    host,
    ports: ports as Broker["ports"],
    services,
    node: runs.latest.core.cluster?.view.self,
    ...login,
    url,
    get stopped() {
      return runs.latest.stopped;
    },
    clock: {
      now: () => runs.latest.routerClock.now(),
      advance: async (by) => alone(runs, "clock.advance").advance(millisecondsOf(by)),
    },
    destination: (text) => controlOf(alone(runs, "destination"), text),
    manage: async (name, input) =>
      (await runs.running.management()).as({ user: login.user, peer: "embedded" })(name, input),
    stop: () => runs.stop(),
    crash: () => runs.crash(),
    restart: () => runs.restart(),
    [Symbol.asyncDispose]: () => runs.stop(),
  };
}

function alone(runs: Runs, call: string): Runs {
  if (runs.latest.core.cluster === undefined) return runs;
  throw new WaybillError("NOT_SUPPORTED", `${call}() is for a lone broker. On a node of a cluster, use manage().`);
}

/** Finds the destination anew for each call, so that the control outlasts a restart. */
function controlOf(runs: Runs, text: string): DestinationControl {
  const address = parseAddress(text, undefined, true);
  if (address instanceof WaybillError) throw address;
  const find = (): DestinationControl => runs.running.core.router.control(address);
  find();
  return {
    counts: () => find().counts(),
    orphans: (limit) => find().orphans(limit),
    pause: (what) => find().pause(what),
    resume: (what) => find().resume(what),
    purge: async () => find().purge(),
    retryParked: (unit) => find().retryParked(unit),
    skipParked: (unit) => find().skipParked(unit),
  };
}

function millisecondsOf(by: number | string): number {
  const ms = typeof by === "string" ? parseDuration(by) : by;
  if (ms !== undefined && ms >= 0 && ms <= LONGEST_ADVANCE_MS) return Math.round(ms);
  const remedy = `Give milliseconds or ${DURATION_FORM}, up to 100 years.`;
  throw new WaybillError("USAGE", `The clock cannot advance by ${quote(String(by))}. ${remedy}`);
}

function embedded(input: SettingsInput | undefined): Settings {
  const settings = resolveSettings(input);
  for (const [name, service] of Object.entries(settings.services)) {
    const given = input?.services?.[name as "amqp"];
    if (given === undefined && name !== "amqp") service.enabled = false;
    if (given?.port === undefined) service.port = 0;
  }
  return settings;
}
