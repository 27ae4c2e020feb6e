// `startBroker`: the way to run a broker, also inside a program or a test.

import { WaybillError } from "./base/errors.ts";
import { hostAndPort } from "./base/host-and-port.ts";
import { type Logger, silentLogger } from "./base/logger.ts";
import { resolveSettings, type Settings, type SettingsInput } from "./config/settings.ts";
import { launch, type RunningService } from "./launch.ts";
import type { DestinationControl, DestinationCounts } from "./router/control.ts";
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

export interface BrokerOptions {
  /** The data directory. Without one the broker keeps everything in memory. */
  readonly data?: string | undefined;
  /** As in the settings file, except that only `amqp` and the services named here run, on free ports unless given one. */
  readonly settings?: SettingsInput | undefined;
  /** By default nothing is logged. */
  readonly logger?: Logger | undefined;
}

export interface Broker extends AsyncDisposable {
  /** Where a program on this machine reaches it. */
  readonly host: string;
  /** Of every service that runs, by its name. */
  readonly ports: { readonly amqp: number; readonly [service: string]: number };
  readonly services: readonly RunningService[];
  /** An administrator's login, new at each start, which works from loopback only. */
  readonly user: string;
  readonly password: string;
  /** An `amqp://` address with that login in it. */
  readonly url: string;
  /** Resolves once the broker has stopped, with the cause if it stopped by itself. */
  readonly stopped: Promise<Error | undefined>;
  /** Counts, pauses or purges a queue or topic. Throws NOT_FOUND if it does not exist. */
  destination(address: string): DestinationControl;
  /** Answers what clients have sent, disconnects them and closes the store. */
  stop(): Promise<void>;
}

export async function startBroker({ data, settings, logger = silentLogger }: BrokerOptions = {}): Promise<Broker> {
  const login = createLocalLogin();
  const { core, services, stopped, stop, ...run } = await launch({ data, settings: embedded(settings), logger, login });
  const ports = run.ports as Broker["ports"];
  const { address, port } = services[0]!;
  const host = { "0.0.0.0": "127.0.0.1", "::": "::1" }[address] ?? address;
  const url = `${new URL(services[0]!.url).protocol}//${login.user}:${login.password}@${hostAndPort(host, port)}`;
  const destination = (text: string): DestinationControl => {
    const address = parseAddress(text, undefined, true);
    if (address instanceof WaybillError) throw address;
    return core.router.control(address);
  };
  return { host, ports, services, ...login, url, destination, stopped, stop, [Symbol.asyncDispose]: stop };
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
