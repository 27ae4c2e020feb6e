// Reads the files that settings name: certificates, keys and secrets. No message repeats what is in them.

import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { WaybillError } from "../base/errors.ts";
import { describeFileFailure } from "../base/files.ts";
import { quote } from "../base/text.ts";

export function readNamedFile(path: string, key: string): Buffer {
  try {
    return readFileSync(path);
  } catch (cause) {
    const message = `Cannot read ${key}, ${quote(path)}: ${describeFileFailure(cause)}. Check its path and permissions.`;
    throw new WaybillError("SETTING_INVALID", message, { cause });
  }
}

export function readNamedText(path: string, key: string): string {
  return new TextDecoder("utf-8").decode(readNamedFile(path, key));
}

/** The line break with which an editor or `echo` ends a file is no part of the secret. */
export function readSecret(
  value: string | undefined,
  path: string | undefined,
  key: string,
  fileKey = `${key}File`,
): string | undefined {
  return path === undefined ? value : readNamedText(path, fileKey).replace(/[\r\n]+$/, "");
}

/** The authorities that a command is to trust, as PEM, if WAYBILL_CA names them. */
export function authoritiesFromEnvironment(): string | undefined {
  const { WAYBILL_CA } = process.env;
  return WAYBILL_CA ? readCertificates(WAYBILL_CA, "WAYBILL_CA") : undefined;
}

/** TLS would take any other text for a list of no certificates. */
export function readCertificates(path: string, key: string): string {
  const text = readNamedText(path, key);
  try {
    new X509Certificate(text);
    return text;
  } catch (cause) {
    const message = `${key}, ${quote(path)}, holds no certificate in PEM. It must have a line -----BEGIN CERTIFICATE-----.`;
    throw new WaybillError("CERTIFICATE_INVALID", message, { cause });
  }
}
