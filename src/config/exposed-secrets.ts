// Finds the files of keys and passwords that any user of this machine could read.

import { realpathSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { locateTls } from "./security-settings.ts";
import type { Settings } from "./settings.ts";

const [OTHERS_READ, OTHERS_ENTER] = [0o004, 0o001];

export function exposedSecretFiles(settings: Settings, directory: string | undefined): string[] {
  // There a file's mode does not say who may read it.
  if (process.platform === "win32") return [];
  const tls = locateTls(settings.tls, directory);
  const named = [
    ...[tls?.key ?? tls?.certificate, tls?.pkcs12, tls?.passphraseFile],
    ...[settings.ldap.passwordFile, settings.metrics.tokenFile],
    ...[...settings.remotes, ...settings.bridges].flatMap((far) => [far.passwordFile, far.keyFile ?? far.certFile]),
  ];
  const paths = named.flatMap((path) => (path === undefined ? [] : [resolve(directory ?? ".", path)]));
  return [...new Set(paths)].filter(isExposed);
}

function isExposed(path: string): boolean {
  try {
    return isOpenToOthers(realpathSync(path), OTHERS_READ);
  } catch {
    // Whatever needs the file says why it cannot be read.
    return false;
  }
}

function isOpenToOthers(path: string, right: number): boolean {
  const parent = dirname(path);
  return (statSync(path).mode & right) !== 0 && (parent === path || isOpenToOthers(parent, OTHERS_ENTER));
}
