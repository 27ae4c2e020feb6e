// Opens the services that the settings ask for, each with its users, access rules and certificate.

import { WaybillError } from "./base/errors.ts";
import { hostAndPort } from "./base/host-and-port.ts";
import type { Logger } from "./base/logger.ts";
import type { Backstage } from "./config/protocol.ts";
import { locateAccessFile, locateTls } from "./config/security-settings.ts";
import { AUTO, listServices, protocolOf, type ServiceSettings } from "./config/service-settings.ts";
import type { Settings } from "./config/settings.ts";
import type { BrokerCore } from "./core.ts";
import type { ManagedService } from "./management/host.ts";
import { Listener } from "./network/listener.ts";
import type { TlsAcceptor } from "./network/tls-acceptor.ts";
import type { FileWatcher } from "./security/file-watcher.ts";
import type { Security } from "./security/security.ts";

export interface RunningService {
  readonly name: string;
  /** Its protocol, in words. */
  readonly title: string;
  /** The address that was bound, which may stand for all. */
  readonly address: string;
  readonly port: number;
  /** Where clients are told to find it. */
  readonly url: string;
}

export interface ServicesOptions {
  readonly settings: Settings;
  readonly directory: string | undefined;
  readonly core: BrokerCore;
  readonly security: Security;
  readonly early: Early;
  readonly logger: Logger;
  /** By service name, in place of those in the settings. */
  readonly ports: Readonly<Record<string, number>> | undefined;
  /** Each is added as it opens, so that the caller can close them after a failure too. */
  readonly listeners: Listener[];
  /** Likewise, for operators. */
  readonly managed: ManagedService[];
  readonly backstage: Backstage;
  /** An operator has changed the port of a service. */
  onMoved(): Promise<void>;
}

type EarlyOptions = Pick<ServicesOptions, "settings" | "directory" | "logger"> & { readonly watcher: FileWatcher };

/** What is there before the store has been recovered. */
interface Early {
  readonly newAcceptor: Awaited<ReturnType<typeof loadTls>>;
  /** By service name. Each leaves when its service takes it over. */
  readonly listeners: Map<string, Listener>;
  close(): Promise<unknown>;
}

/** Has the admin services' ports answer probes meanwhile. Nobody could know a free port yet, so those are left out. */
export async function openEarly(options: EarlyOptions): Promise<Early> {
  const { settings, logger } = options;
  const newAcceptor = await loadTls(options);
  const listeners = new Map<string, Listener>();
  for (const wanted of listServices(settings)) {
    if (wanted.protocol !== "admin" || wanted.enabled === false || wanted.port === 0) continue;
    if (problemOf(wanted, settings, newAcceptor !== undefined)) continue;
    const service = (await import("./network/starting-service.ts")).startingService();
    const acceptor = wanted.tls ? newAcceptor!(wanted) : undefined;
    // A failure comes up again, and is dealt with, when the service itself opens.
    const listener = await Listener.open({ ...wanted, logger, service, acceptor }).catch(() => undefined);
    if (listener !== undefined) listeners.set(wanted.name, listener);
  }
  const close = () => {
    for (const listener of listeners.values()) listener.dropAll();
    return Promise.all([...listeners.values()].map((listener) => listener.close()));
  };
  return { newAcceptor, listeners, close };
}

export async function openServices(options: ServicesOptions): Promise<RunningService[]> {
  const { settings, directory, core, security, logger, listeners, early } = options;
  const { newAcceptor } = early;
  const running: RunningService[] = [];
  for (const wanted of listServices(settings)) {
    if (wanted.enabled === false || (wanted.enabled === AUTO && wanted.tls && !newAcceptor)) continue;
    const problem = problemOf(wanted, settings, newAcceptor !== undefined);
    if (problem) throw new WaybillError("SETTING_INVALID", `The ${wanted.name} service ${problem}.`);
    const accessFile = locateAccessFile(wanted.accessFile ?? settings.accessFile, directory);
    const service = await core.serve(
      wanted,
      security.forService({ users: wanted.users, accessFile }),
      options.backstage,
    );
    const opened = early.listeners.get(wanted.name);
    const acceptor = wanted.tls && opened === undefined ? newAcceptor!(wanted) : undefined;
    early.listeners.delete(wanted.name);
    if (opened !== undefined) opened.service = service;
    try {
      const port = options.ports?.[wanted.name] ?? wanted.port;
      const listener = opened ?? (await Listener.open({ ...wanted, port, logger, service, acceptor }));
      listeners.push(listener);
      running.push(describe(wanted, listener));
      announce(wanted, listener, options);
    } catch (error) {
      if (wanted.enabled !== AUTO || !(error instanceof WaybillError)) throw error;
      logger.warn({ event: "service.off" }, `The ${wanted.name} service is off. ${error.message}`);
    }
  }
  if (running.length > 0) return running;
  throw new WaybillError("SETTING_INVALID", "No service is running. Switch on one, such as services.amqp.enabled.");
}

/** Makes the service known to clients that ask where it is, and to operators. */
function announce(wanted: ServiceSettings, listener: Listener, { core, managed, onMoved }: ServicesOptions): void {
  const { isAdmin = false, leadsToAdmin = false } = protocolOf(wanted);
  const advertisedPort = () => wanted.advertisedPort ?? listener.bound.port;
  const listening = { ...wanted, port: advertisedPort() };
  const scheme = wanted.tls ? "https" : "http";
  core.listening.push(listening);
  if (wanted.protocol === "admin" && !core.adminPorts.has(scheme)) core.adminPorts.set(scheme, listening.port);
  const service: ManagedService = {
    ...describe(wanted, listener),
    isAdmin: isAdmin || leadsToAdmin,
    listener,
    counts: core.counts.get(wanted.name)!,
    async moveTo(port) {
      await listener.moveTo(port);
      Object.assign(service, describe(wanted, listener));
      listening.port = advertisedPort();
      await onMoved();
    },
  };
  managed.push(service);
}

/** Undefined if the broker has no certificate. */
async function loadTls(options: EarlyOptions): Promise<((service: ServiceSettings) => TlsAcceptor) | undefined> {
  const files = locateTls(options.settings.tls, options.directory);
  if (files === undefined) return undefined;
  const [{ Certificates }, { TlsAcceptor }] = await Promise.all([
    import("./network/certificates.ts"),
    import("./network/tls-acceptor.ts"),
  ]);
  const certificates = new Certificates(files, options.watcher, options.logger);
  return (service) => new TlsAcceptor(certificates, service);
}

function problemOf(service: ServiceSettings, { tls, ldap }: Settings, hasCertificate: boolean): string | undefined {
  if (service.tls && !hasCertificate) {
    return "needs a certificate. Set tls.certificate and tls.key, or make one with `waybill cert create --host NAME`";
  }
  if (service.clientCertificates === "require" && !tls.clientAuthority) {
    return "requires client certificates, but trusts none. Set tls.clientAuthority";
  }
  return service.users === "ldap" && ldap.urls.length === 0 ? "takes its users from LDAP. Set ldap.urls" : undefined;
}

function describe(settings: ServiceSettings, { bound: { address, port } }: Listener): RunningService {
  const { name, tls, advertisedHost = settings.host, advertisedPort = port } = settings;
  const { title, scheme, tlsScheme = `${scheme}s` } = protocolOf(settings);
  const url = `${tls ? tlsScheme : scheme}://${hostAndPort(advertisedHost, advertisedPort)}`;
  return { name, title, address, port, url };
}
