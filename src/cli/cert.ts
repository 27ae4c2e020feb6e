// `waybill cert`: makes the certificate that the broker of a data directory uses for TLS.

import { existsSync } from "node:fs";
import { isIP } from "node:net";
import { dirname, resolve } from "node:path";
import { domainToASCII } from "node:url";
import { type Command, InvalidArgumentError } from "commander";
import { WaybillError } from "../base/errors.ts";
import { makeDirectory, writeFileAtomically } from "../base/files.ts";
import { hostAndPort } from "../base/host-and-port.ts";
import { shellWord } from "../base/shell-word.ts";
import { quote } from "../base/text.ts";
import { commandHint } from "./command-hints.ts";
import { addCommonOptions, type CommonOptions, dataDirectoryOf } from "./common-options.ts";
import { answer } from "./output.ts";

const MOST_DAYS = 36_500;

interface CreateOptions extends CommonOptions {
  readonly host: string[];
  readonly days?: number;
  readonly force?: boolean;
}

export function addCertCommands(program: Command): void {
  const command = program
    .command("cert")
    .description("manage the broker's TLS certificate")
    .command("create")
    .description("make a self-signed certificate, and show how clients trust it")
    .requiredOption("--host <name>", "a name or address by which clients reach the broker; may be repeated", addHost)
    .option("--days <n>", "how long it is valid (default: 825)", parseDays)
    .option("--force", "replace the certificate that is there");
  addCommonOptions(command).action(create);
}

async function create(options: CreateOptions): Promise<void> {
  const directory = dataDirectoryOf(options);
  const files = await makeOwnCertificate(directory, options);
  await answer(options, { ...files, hosts: options.host }, instructions(files.certificate, options.host, directory));
}

export async function makeOwnCertificate(directory: string, options: CreateOptions) {
  const [{ ownCertificateFiles }, { createCertificate }, store] = await Promise.all([
    import("../config/security-settings.ts"),
    import("../security/self-signed.ts"),
    import("../store/data-directory.ts"),
  ]);
  const files = ownCertificateFiles(resolve(directory));
  if (!options.force && existsSync(files.certificate)) {
    const remedy = "Replace it with --force, and then give every client the new one.";
    throw new WaybillError("IN_USE", `There is already a certificate, ${quote(files.certificate)}. ${remedy}`);
  }
  const made = await createCertificate(options.host, options.days);
  try {
    await store.prepareDataDirectory(directory);
    await (await import("../security/user-edits.ts")).checkSameUserAsBroker(directory);
    await makeDirectory(dirname(files.key));
    await writeFileAtomically(files.key, made.key);
    await writeFileAtomically(files.certificate, made.certificate);
  } catch (error) {
    throw store.dataDirectoryError(directory, error);
  }
  return files;
}

function instructions(certificate: string, hosts: readonly string[], directory: string): string[] {
  const url = `amqps://${hostAndPort(hosts[0]!.replace("*", "NAME"), 5671)}`;
  const literal = JSON.stringify(certificate);
  return [
    `Made a certificate for ${hosts.join(", ")}. Clients need a copy of it; key.pem beside it stays secret.`,
    `  ${certificate}`,
    "",
    "The TLS services start with the broker. To let other hosts reach one:",
    `  ${commandHint("start --set services.amqps.host=0.0.0.0", directory)}`,
    "",
    "Java (Qpid JMS):",
    `  keytool -importcert -noprompt -alias waybill -file ${shellWord(certificate)} -keystore waybill.p12 -storetype PKCS12 -storepass changeit`,
    `  ${url}?transport.trustStoreLocation=waybill.p12&transport.trustStoreType=PKCS12&transport.trustStorePassword=changeit`,
    "",
    "Python (Qpid Proton):",
    "  domain = proton.SSLDomain(proton.SSLDomain.MODE_CLIENT)",
    `  domain.set_trusted_ca_db(${literal})`,
    "  domain.set_peer_authentication(proton.SSLDomain.VERIFY_PEER_NAME)",
    `  container.connect("${url}", ssl_domain=domain, user=..., password=...)`,
    "",
    "Node (any client):",
    `  NODE_EXTRA_CA_CERTS=${shellWord(certificate)} node app.js`,
  ];
}

export function addHost(text: string, earlier: string[] = []): string[] {
  const host = isIP(text) ? text : domainToASCII(text.trim());
  if (isIP(text) || (!/[/?#\\]/.test(text) && /^(\*\.)?[\w-]+(\.[\w-]+)*$/.test(host))) return [...earlier, host];
  throw new InvalidArgumentError("It must be one host name or IP address, without a scheme or a port.");
}

function parseDays(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MOST_DAYS) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 1 to ${MOST_DAYS}.`);
}
