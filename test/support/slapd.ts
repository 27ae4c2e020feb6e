// A private OpenLDAP server on loopback, with the stock schemas, in plain text, StartTLS and ldaps.

import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generate } from "selfsigned";
import { freePorts, LOOPBACK } from "./peers/peer.ts";
import { Child, run } from "./tools/child.ts";
import { scratchDirectory } from "./tools/paths.ts";
import { ensureInstalled, SLAPD } from "./tools/system-packages.ts";

export const SUFFIX = "dc=example,dc=org";

/** Attributes by distinguished name, parents first. The entry of `SUFFIX` is already there. */
export type Entries = Record<string, Record<string, string | string[]>>;

export interface Slapd extends AsyncDisposable {
  /** Plain text, and StartTLS for a client that asks. */
  readonly url: string;
  readonly secureUrl: string;
  /** The server's self-signed certificate, which names 127.0.0.1 and not localhost. */
  readonly ca: string;
  readonly caFile: string;
  /** May read and write everything. Others may read all but passwords, unless `config` says otherwise. */
  readonly adminDn: string;
  readonly adminPassword: string;
  /** For SIGSTOP and SIGCONT, to make a server that hangs. */
  readonly pid: number;
  stop(): Promise<void>;
  /** Starts it again, on the same ports and with the same entries. */
  restart(): Promise<void>;
}

/** `config` holds more lines of slapd.conf for the database, such as `access` rules, which outrank the default ones. */
export async function startSlapd(
  entries: Entries = {},
  config: readonly string[] = [],
  serverConfig: readonly string[] = [],
): Promise<Slapd> {
  await ensureInstalled(SLAPD);
  const directory = scratchDirectory("slapd");
  const write = (name: string, text: string): string => {
    writeFileSync(join(directory.path, name), text);
    return join(directory.path, name);
  };
  const keys = await generate([{ name: "commonName", value: `slapd ${randomUUID()}` }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions: [
      { name: "basicConstraints", cA: true },
      { name: "subjectAltName", altNames: [{ type: 7, ip: LOOPBACK }] },
    ],
  });
  const caFile = write("certificate.pem", keys.cert);
  const admin = { adminDn: `cn=admin,${SUFFIX}`, adminPassword: "slapd-admin-secret" };
  mkdirSync(join(directory.path, "db"));
  const configFile = write(
    "slapd.conf",
    [
      ...["core", "cosine", "nis", "inetorgperson"].map((schema) => `include /etc/ldap/schema/${schema}.schema`),
      "modulepath /usr/lib/ldap",
      "moduleload back_mdb",
      `TLSCertificateFile "${caFile}"`,
      `TLSCertificateKeyFile "${write("key.pem", keys.private)}"`,
      ...serverConfig,
      "database mdb",
      "dbnosync",
      `directory "${join(directory.path, "db")}"`,
      `suffix "${SUFFIX}"`,
      `rootdn "${admin.adminDn}"`,
      `rootpw ${admin.adminPassword}`,
      ...config,
      "access to attrs=userPassword by anonymous auth by * none",
      "access to * by * read\n",
    ].join("\n"),
  );
  const root = { [SUFFIX]: { objectClass: ["dcObject", "organization"], dc: "example", o: "Example" } };
  await run("/usr/sbin/slapadd", [
    "-q",
    "-f",
    configFile,
    "-l",
    write("entries.ldif", toLdif({ ...root, ...entries })),
  ]);

  const [port, securePort] = await freePorts(2);
  const urls = { url: `ldap://${LOOPBACK}:${port}`, secureUrl: `ldaps://${LOOPBACK}:${securePort}` };
  const launch = async (): Promise<Child> => {
    // Any -d keeps it in the foreground.
    const child = new Child("/usr/sbin/slapd", ["-d", "conns", "-f", configFile, "-h", Object.values(urls).join(" ")]);
    await child.until("listen", () => child.output.includes("daemon: epoll: listen="));
    return child;
  };
  let server = await launch();
  const stop = async (): Promise<void> => void (await server.kill());
  return {
    ...urls,
    ...admin,
    ca: keys.cert,
    caFile,
    get pid() {
      return server.pid;
    },
    stop,
    async restart() {
      await stop();
      server = await launch();
    },
    async [Symbol.asyncDispose]() {
      await stop();
      directory[Symbol.dispose]();
    },
  };
}

function toLdif(entries: Entries): string {
  const line = (name: string, value: string): string => `${name}:: ${Buffer.from(value).toString("base64")}\n`;
  const lines = Object.entries(entries).flatMap(([dn, attributes]) => [
    line("dn", dn),
    ...Object.entries(attributes).flatMap(([name, values]) => [values].flat().map((value) => line(name, value))),
    "\n",
  ]);
  return lines.join("");
}
