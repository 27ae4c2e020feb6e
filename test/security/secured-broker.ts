// A broker on loopback with a data directory, users, a certificate and perhaps an access file.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type SettingsInput, startBroker } from "../../src/broker.ts";
import { ownCertificateFiles } from "../../src/config/security-settings.ts";
import { ACCESS_FILE_NAME } from "../../src/security/access-file.ts";
import { createCertificate } from "../../src/security/self-signed.ts";
import { addUser, type UserChange } from "../../src/security/user-edits.ts";
import { scratchDirectory } from "../support/tools/paths.ts";

export const PASSWORD = "correct horse";
export const VERSION_LINE = "version=JMQFileAccessControlModel/100";

export interface Security {
  /** Each has `PASSWORD`. */
  users?: Record<string, UserChange>;
  rules?: string[];
  /** By name within the data directory. */
  files?: Record<string, string | Buffer>;
  settings?: SettingsInput;
}

export async function securedBroker({ users = {}, rules, files = {}, settings = {} }: Security = {}) {
  const directory = scratchDirectory("secured");
  const data = directory.path;
  const logs: string[] = [];
  const log = (fields: object, text: string) => void logs.push(`${text} ${JSON.stringify(fields)}`);
  const setRules = (lines: string[]) =>
    writeFileSync(join(data, ACCESS_FILE_NAME), [VERSION_LINE, ...lines].join("\n"));
  const own = ownCertificateFiles(data);
  const renewCertificate = async () => {
    const { certificate, key } = await createCertificate(["127.0.0.1"]);
    mkdirSync(dirname(own.key), { recursive: true });
    writeFileSync(own.key, key);
    writeFileSync(own.certificate, certificate);
    return certificate;
  };

  try {
    for (const [name, user] of Object.entries(users)) await addUser(data, name, { password: PASSWORD, ...user });
    for (const [name, content] of Object.entries(files)) writeFileSync(join(data, name), content);
    if (rules) setRules(rules);
    const ca = await renewCertificate();
    const broker = await startBroker({ data, settings, logger: { debug: log, info: log, warn: log, error: log } });
    const stop = async () => {
      await broker.stop();
      directory[Symbol.dispose]();
    };
    return { broker, ports: broker.ports, data, ca, logs, setRules, renewCertificate, [Symbol.asyncDispose]: stop };
  } catch (error) {
    directory[Symbol.dispose]();
    throw error;
  }
}

export type SecuredBroker = Awaited<ReturnType<typeof securedBroker>>;

/** For `vi.waitFor`, so that a slow machine only takes longer. */
export const PATIENTLY = { timeout: 60_000, interval: 20 };
