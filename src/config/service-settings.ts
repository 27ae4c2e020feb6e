// The settings of `services`, which has two for each protocol, and of `extraServices`, which an operator names.

import { z } from "zod";
import { bare } from "../base/text.ts";
import type { Protocol } from "./protocol.ts";
import { protocols } from "./protocols.ts";
import {
  boolean,
  distinct,
  duration,
  entryList,
  filePath,
  host,
  integer,
  name,
  oneOf,
  optional,
  required,
  setting,
  settingFacts,
  type ValueType,
} from "./value-types.ts";

type Protocols = typeof protocols;
type ProtocolName = keyof Protocols;

export const AUTO = "auto";
export const DEFAULT_BACKLOG = 4096;
export const LARGEST_BACKLOG = 65_535;

const switchOrAuto: ValueType<boolean | typeof AUTO> = {
  form: "true, false or auto",
  jsonSchema: { enum: [true, false, AUTO] },
  fromText: (text) => (bare(text) === AUTO ? AUTO : boolean.fromText(text)),
  accepts: (value) => value === AUTO || boolean.accepts(value),
};

const serviceName: ValueType<string> = {
  ...name,
  form: "a name of letters, digits and -, starting with a letter",
  fromText: (text) => text.toLowerCase(),
  accepts: (value): value is string => typeof value === "string" && /^[a-z][a-z\d-]{0,63}$/.test(value),
};

const port = integer(0, 65535);
const PORT = "The port to listen on. 0 picks a free one.";
const AS_BOUND = { whenUnset: "as bound" };

const common = {
  host: setting(host, "127.0.0.1", "The address to listen on. 0.0.0.0 is every IPv4 address of this host."),
  advertisedHost: optional(host, AS_BOUND, "The host that clients are told to use, as behind a proxy."),
  advertisedPort: optional(integer(1, 65535), AS_BOUND, "The port that clients are told to use."),
  maxConnections: setting(integer(1), 20_000, "The most connections open at once. Further ones are refused."),
  backlog: setting(
    integer(1, LARGEST_BACKLOG),
    DEFAULT_BACKLOG,
    "The most connections that the system queues for the broker to accept. Linux caps it at `net.core.somaxconn`.",
  ),
  maxAwaitingLogin: setting(
    integer(1),
    4000,
    "The most connections that have not logged in. A new one ends an old one.",
  ),
  handshakeTimeout: setting(duration({ zero: false }), "10s", "How long a client has to finish TLS and log in."),
  adminOnly: setting(boolean, false, "Whether only administrators may connect."),
  users: setting(oneOf("all", "file", "ldap"), "all", "Whose logins it takes: the users file's, LDAP's, or both."),
  accessFile: optional(filePath, { whenUnset: "`accessFile`" }, "Its own rules of who may do what."),
  offerScram: setting(
    switchOrAuto,
    AUTO,
    "Whether AMQP clients are offered SCRAM. Auto is unless it would keep a user out.",
  ),
  allowAnonymous: setting(boolean, false, "Whether a client may connect without logging in."),
};

const plainOnly = {
  allowPlainTextPasswords: setting(boolean, false, "Whether a password is accepted without TLS from beyond loopback."),
};

const tlsOnly = {
  clientCertificates: setting(
    oneOf("accept", "require", "ignore"),
    "accept",
    "What a TLS service does about certificates from `tls.clientAuthority`.",
  ),
};

const basics = (defaultPort: number, enabled: true | typeof AUTO) => ({
  enabled: setting(
    switchOrAuto,
    enabled,
    "Whether it runs. Auto runs it if it can. Setting any other key makes it true.",
  ),
  port: setting(port, defaultPort, PORT),
  ...common,
});

type Basics = ReturnType<typeof basics>;
type Section<Keys> = Keys extends z.ZodRawShape ? z.ZodPrefault<z.ZodObject<Basics & Keys, z.core.$strict>> : never;
type StandardServices = { [Name in ProtocolName]: Section<typeof plainOnly & Protocols[Name]["keys"]> } & {
  [Name in ProtocolName as `${Name}s`]: Section<typeof tlsOnly & Protocols[Name]["keys"]>;
};

const protocolNames = Object.keys(protocols) as ProtocolName[];
const forms = protocolNames.flatMap((protocol) => [
  { name: protocol, protocol, tls: false },
  { name: `${protocol}s`, protocol, tls: true },
]);

/** The keys that a service has beyond those of all services. */
function ownKeys(protocol: ProtocolName, tls: boolean): z.ZodRawShape {
  return { ...(tls ? tlsOnly : plainOnly), ...protocols[protocol].keys };
}

const sections = forms.map(({ name, protocol, tls }) => {
  const shared = basics(protocols[protocol][tls ? "tlsPort" : "port"], name === "amqp" || AUTO);
  return [name, z.strictObject({ ...shared, ...ownKeys(protocol, tls) }).prefault({})];
});

export const services = z.strictObject(Object.fromEntries(sections) as StandardServices).prefault({});

/** Which of these an entry may have, and their defaults, are known only once its protocol is. */
const undecided = Object.fromEntries(
  forms
    .flatMap(({ protocol, tls }) => Object.entries(ownKeys(protocol, tls)))
    .map(([key, schema]) => {
      const unchecked = z.unknown().optional();
      settingFacts.set(unchecked, settingFacts.get(schema)!);
      return [key, unchecked];
    }),
);

const extraKeys = z.strictObject({
  name: required(serviceName, "What the service is called in `connection.json` and the log."),
  protocol: required(oneOf(...protocolNames), "What it speaks."),
  tls: setting(boolean, false, "Whether it speaks that inside TLS."),
  enabled: setting(switchOrAuto, true, "Whether it runs. Auto runs it if it can."),
  port: required(port, PORT),
  ...common,
});
const allExtraKeys = extraKeys.extend(undecided);

type OwnKeys = typeof plainOnly & typeof tlsOnly;
type ExtraService = z.output<typeof extraKeys> & Partial<z.output<z.ZodObject<OwnKeys>>>;
type ExtraServiceInput = z.input<typeof extraKeys> & Record<string, unknown>;

const extraService = (allExtraKeys as unknown as z.ZodType<ExtraService, ExtraServiceInput>).transform(
  (entry, context) => {
    const refuse = (path: PropertyKey[], message: string) => context.addIssue({ code: "custom", path, message });
    const own = ownKeys(entry.protocol, entry.tls);
    if (forms.some((form) => form.name === entry.name)) {
      refuse(["name"], `is that of a standard service. Choose another, or set services.${entry.name}`);
    }
    for (const [key, value] of Object.entries(entry)) {
      if (value === undefined || !(key in undecided) || key in own) continue;
      refuse([key], `does not apply to ${entry.protocol} ${entry.tls ? "with" : "without"} TLS. Remove it`);
    }
    const checked = z.object(own).safeParse(entry);
    for (const { path, message } of checked.error?.issues ?? []) refuse(path, message);
    return { ...entry, ...checked.data };
  },
);

export const extraServices = entryList(
  allExtraKeys,
  z.array(extraService).superRefine(distinct(({ name }) => name, "name")),
  "Further services, each with a name, a protocol and a port of its own.",
);

/** One service, standard or not. It also holds its protocol's own keys. */
export interface ServiceSettings extends ExtraService {
  /** How messages name its settings, such as `services.amqp`. */
  readonly key: string;
}

export function listServices(settings: {
  readonly services: z.output<typeof services>;
  readonly extraServices: readonly ExtraService[];
}): ServiceSettings[] {
  const all = [
    ...forms.map((form) => ({
      ...form,
      ...settings.services[form.name as ProtocolName],
      key: `services.${form.name}`,
    })),
    ...settings.extraServices.map((entry) => ({ ...entry, key: `extraServices[${entry.name}]` })),
  ];
  return all.map((service) => ({ ...service, adminOnly: protocolOf(service).isAdmin ?? service.adminOnly }));
}

export function protocolOf(service: ServiceSettings): Protocol {
  return protocols[service.protocol] as unknown as Protocol;
}
