// Gathers settings from their sources. Weakest first: defaults, file, variables, flags, --set.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { systemCode, WaybillError } from "../base/errors.ts";
import { describeFileFailure } from "../base/files.ts";
import { quote } from "../base/text.ts";
import { YamlSource } from "../base/yaml-source.ts";
import { readEntryList } from "./entry-list.ts";
import {
  type Assignment,
  findKey,
  type KnownKey,
  nearestKey,
  setAt,
  settingError,
  unknownKeyError,
  variableName,
} from "./setting-keys.ts";
import { knownKeys, resolveSettings, type Settings } from "./settings.ts";
import { parseSettingsFile } from "./settings-file.ts";

export interface SettingsSources {
  /** Its `waybill.yaml` is read, if there is one and no other file is named. */
  readonly directory: string;
  readonly file?: string;
  readonly variables?: NodeJS.ProcessEnv;
  readonly randomPorts?: boolean;
  /** What the flags that stand for a setting were given, by the setting's key. */
  readonly flags?: Readonly<Record<string, string | undefined>>;
  /** Each of the form `key=value`. */
  readonly set?: readonly string[];
}

const VARIABLE_PREFIX = "WAYBILL_";
const SET_FLAG = "--set";
const COMMAND_VARIABLES =
  /^WAYBILL_(DATA$|URL$|ADMIN_URL$|CA$|OBJECTS$|OBJECTS_|OVERRIDE_|SETUP_(USER|PASSWORD|PASSWORD_FILE|HOSTS)$)/;
const settingKeys = knownKeys.filter(({ facts }) => facts);

export async function loadSettings(sources: SettingsSources): Promise<Settings> {
  const assignments: Assignment[] = [
    ...(await fromFile(sources)),
    ...fromVariables(sources.variables ?? {}),
    ...Object.entries(sources.flags ?? {}).flatMap(([key, value]) =>
      value === undefined ? [] : [{ key, value, origin: "The command line" }],
    ),
    ...(sources.set ?? []).map(fromSetFlag),
  ];
  const input: Record<string, unknown> = {};
  const origins = new Map<string, string>();
  const strongest = new Map(assignments.map((assignment) => [assignment.key, assignment]));
  for (const { key, value, origin, innerOrigins = [] } of strongest.values()) {
    for (const [path, where] of [[key, origin], ...innerOrigins] as const) origins.set(path, where);
    setAt(input, key, value);
  }
  const settings = resolveSettings(input, origins);
  if (sources.randomPorts) freePorts(settings, (key) => origins.get(key) === SET_FLAG);
  return settings;
}

async function fromFile({ directory, file }: SettingsSources): Promise<Assignment[]> {
  const path = file ?? join(directory, "waybill.yaml");
  let text: string;
  try {
    text = new TextDecoder("utf-8").decode(await readFile(path));
  } catch (cause) {
    if (file === undefined && ["ENOENT", "ENOTDIR"].includes(systemCode(cause) ?? "")) return [];
    throw new WaybillError(
      "SETTING_INVALID",
      `Cannot read the settings file ${quote(path)}: ${describeFileFailure(cause)}. Check its path and permissions.`,
      { cause },
    );
  }
  if (text.includes("\0")) throw settingError(quote(path), "this is not UTF-8 text. Save the file as UTF-8.");
  return parseSettingsFile(text, path);
}

function fromVariables(variables: NodeJS.ProcessEnv): Assignment[] {
  return Object.entries(variables).flatMap(([name, value]) => {
    // Compose files and unit files pass on a variable that is unset as an empty one.
    if (!value || !name.startsWith(VARIABLE_PREFIX)) return [];
    if (COMMAND_VARIABLES.test(name) || isServiceLink(name, value)) return [];
    const written = name.slice(VARIABLE_PREFIX.length);
    const known = findKey(settingKeys, written);
    if (!known) throw unknownKeyError("Environment", name, variableName(nearestKey(settingKeys, written)));
    return [fromText(known, value, `Variable ${quote(name)}`)];
  });
}

/** Kubernetes describes each service whose name starts with "waybill" in variables that look like ours. */
function isServiceLink(name: string, value: string): boolean {
  return (
    /_SERVICE_(HOST|PORT)$|_SERVICE_PORT_|_PORT_\d+_(TCP|UDP|SCTP)/.test(name) ||
    (name.endsWith("_PORT") && /^(tcp|udp|sctp):\/\//.test(value))
  );
}

function freePorts({ services, extraServices }: Settings, isPinned: (key: string) => boolean): void {
  for (const [name, service] of Object.entries(services)) if (!isPinned(`services.${name}.port`)) service.port = 0;
  if (!isPinned("extraServices")) for (const service of extraServices) service.port = 0;
}

function fromSetFlag(text: string): Assignment {
  const origin = SET_FLAG;
  const split = text.indexOf("=");
  if (split < 0) throw settingError(origin, `${quote(text)} has no value. Write key=value, such as log.level=debug.`);
  const written = text.slice(0, split);
  const known = findKey(settingKeys, written);
  if (!known) throw unknownKeyError(origin, written, nearestKey(settingKeys, written));
  return fromText(known, text.slice(split + 1), origin);
}

function fromText(known: KnownKey, text: string, origin: string): Assignment {
  if (!known.facts?.entry) return { key: known.key, value: text, origin };
  const source = new YamlSource(text, () => origin, settingError);
  return readEntryList(source, source.root, known, origin);
}
