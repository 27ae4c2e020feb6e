// Open MQ's connection services as Waybill's: their ports, who can reach them, and how they take logins.

import { isLoopback, withoutBrackets } from "../../../base/host-and-port.ts";
import { formatDuration } from "../../../base/units.ts";
import { DEFAULT_BACKLOG, LARGEST_BACKLOG } from "../../service-settings.ts";
import type { Plan } from "../plan.ts";
import type { Instance } from "./instance.ts";

export interface Service {
  /** In Open MQ. */
  readonly name: string;
  /** Of Waybill's settings, such as `services.jms`. */
  readonly key: string;
  readonly transport: string;
  readonly isTls: boolean;
  readonly login: "basic" | "digest";
}

const KNOWN = new Map<string, [service: string, transport: string]>([
  ["jms", ["jms", "tcp"]],
  ["ssljms", ["jmss", "tls"]],
  ["admin", ["imqcmd", "tcp"]],
  ["ssladmin", ["imqcmds", "tls"]],
  ["httpjms", ["web", "http"]],
  ["httpsjms", ["webs", "https"]],
  ["wsjms", ["web", "ws"]],
  ["wssjms", ["webs", "wss"]],
]);
const WEBSOCKET_PORTS = new Map([
  ["wsjms", 7670],
  ["wssjms", 7671],
]);
const ACTIVE = "imq.service.activelist";
const KEEPS = "--keep-access keeps that";

export function activeServices(plan: Plan, instance: Instance): Service[] {
  const names = instance.list(ACTIVE) ?? ["jms", "admin"];
  const usual = instance.choice("imq.authentication.type", "basic", "digest") ?? "digest";
  return [...new Set(names)].flatMap((name) => {
    const [service, transport] = KNOWN.get(name) ?? [];
    if (service === undefined || transport === undefined) {
      plan.add("left", `${ACTIVE} (${name})`, "Add it by hand, under extraServices.");
      return [];
    }
    const login = instance.choice(`imq.${name}.authentication.type`, "basic", "digest") ?? usual;
    return [{ name, key: `services.${service}`, transport, isTls: /^(tls|https|wss)$/.test(transport), login }];
  });
}

export interface ServiceOptions {
  readonly keepAccess: boolean;
  readonly hasCertificate: boolean;
}

export function importServices(
  plan: Plan,
  instance: Instance,
  services: readonly Service[],
  options: ServiceOptions,
): void {
  const mapperPort = instance.number("imq.portmapper.port");
  if (mapperPort !== undefined) plan.set("imq.portmapper.port", { "services.portmapper.port": mapperPort });
  importHost(plan, instance, "services.portmapper", "imq.portmapper.hostname", options);
  importBacklog(plan, instance, "services.portmapper", "imq.portmapper.backlog");
  for (const [name, [service]] of KNOWN) {
    const isOff = !services.some((one) => one.name === name) && !service.startsWith("web");
    if (isOff && instance.has(ACTIVE)) plan.set(ACTIVE, { [`services.${service}.enabled`]: false });
  }

  for (const service of services) {
    const { name, key, transport, isTls } = service;
    const isReady = !isTls || options.hasCertificate;
    const remark = isReady ? "" : "It runs once there is a certificate.";
    plan.set(`${ACTIVE} (${name})`, { [`${key}.enabled`]: isReady || "auto" }, "carried", remark);
    importPort(plan, instance, service);
    importBacklog(plan, instance, key, `imq.${name}.${transport}.backlog`);
    const isExposed = importHost(plan, instance, key, `imq.${name}.${transport}.hostname`, options);
    importLogin(plan, service, isExposed, options);
  }
  const timeoutKey = "imq.authentication.client.response.timeout";
  const timeout = instance.number(timeoutKey);
  if (timeout !== undefined && timeout > 0 && timeout < 10) {
    const values = services.map(({ key }) => [`${key}.handshakeTimeout`, formatDuration(1000 * timeout)]);
    plan.set(timeoutKey, Object.fromEntries(values));
  } else plan.add("changed", timeoutKey, "A client now has 10 s to log in, so idle sockets lock nobody out.");
}

function importPort(plan: Plan, instance: Instance, { name, key, transport }: Service): void {
  if (transport.startsWith("http")) {
    plan.add(
      "warnings",
      name,
      `The tunnel is on the port of ${key}. Point its clients there, or have the servlet's host forward to it.`,
    );
    return;
  }
  const property = `imq.${name}.${transport}.port`;
  const port = instance.number(property) ?? WEBSOCKET_PORTS.get(name);
  if (port) plan.set(property, { [`${key}.port`]: port });
  else if (port === 0) plan.add("carried", property, "Clients ask the port mapper, as before.");
}

function importBacklog(plan: Plan, instance: Instance, key: string, property: string): void {
  const backlog = instance.number(property);
  if (backlog === undefined) return;
  if (backlog > DEFAULT_BACKLOG) plan.set(property, { [`${key}.backlog`]: Math.min(backlog, LARGEST_BACKLOG) });
  else plan.add("changed", property, `The backlog is now ${DEFAULT_BACKLOG}. To lower it, set ${key}.backlog.`);
}

/** Returns whether other hosts could reach it. */
function importHost(plan: Plan, instance: Instance, key: string, own: string, { keepAccess }: ServiceOptions): boolean {
  const usual = instance.get("imq.hostname");
  const given = instance.get(own) ?? usual ?? "*";
  const property = instance.has(own) ? own : "imq.hostname";
  const host = given === "*" ? "0.0.0.0" : withoutBrackets(given);
  const values = { [`${key}.host`]: host };
  if (host.toLowerCase() === "localhost" || isLoopback(host)) {
    plan.set(property, values);
    return false;
  }
  if (keepAccess) {
    plan.set(property, values);
    plan.add("warnings", key, `Other hosts can reach it, at ${host}.`);
  } else {
    plan.add("changed", property, "The broker now listens on loopback only.");
    plan.add("refused", "Clients on other hosts", `They came to ${host}. Set each service's host, or ${KEEPS}.`);
  }
  return true;
}

function importLogin(
  plan: Plan,
  { name, key, login, isTls }: Service,
  isExposed: boolean,
  options: ServiceOptions,
): void {
  const property = `imq.authentication.type (${name})`;
  if (login === "digest" && options.keepAccess) {
    plan.set(property, { [`${key}.authentication`]: "digest" });
    plan.add(
      "warnings",
      key,
      "It takes digest logins. A hash in users.json is enough for one, and new users cannot make one.",
    );
    return;
  }
  if (login === "digest") {
    plan.add("changed", property, "Logins are now basic, with the same passwords.");
    const far = isExposed && !isTls ? "come from other hosts without TLS, " : "";
    const who = `${far}have passwords over 57 bytes, or use imq.jar 6.3 to 6.9 without imqutil.jar`;
    plan.add("refused", `Digest logins to ${name}`, `Those that ${who}; ${KEEPS}.`);
  } else if (!isExposed || isTls) plan.add("carried", property, "Waybill's default says the same.");
  else if (options.keepAccess) {
    plan.set(property, { [`${key}.allowPlainTextPasswords`]: true });
    plan.add("warnings", key, "Passwords cross the network in the clear.");
  } else plan.add("refused", `Basic logins to ${name}`, `Passwords from other hosts now need TLS; ${KEEPS}.`);
}
