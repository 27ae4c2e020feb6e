// Changes the settings of a running broker, and checks the settings that an operator gives a destination.
// The broker's parts keep the sections that they were given and read them at each use, so a change is made in place.

import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { WaybillError } from "../base/errors.ts";
import { isPattern } from "../base/name-pattern.ts";
import type { Entries, EntryList, Reloaded, SettingDetails, SettingsDesk, SettingValues } from "../management/host.ts";
import { Policies, type Policy, type PolicyChanges } from "../router/policy.ts";
import type { DestinationKind } from "../router/shard.ts";
import { bridgeEntry } from "./bridge-settings.ts";
import { destinationEntry, keysForeignTo } from "./destination-settings.ts";
import { remoteEntry } from "./remote-settings.ts";
import { findKey, type KnownKey, listKeys, nearestKey, setAt, settingError, unknownKeyError } from "./setting-keys.ts";
import { knownKeys, resolveSettings, type Settings } from "./settings.ts";

type Section = Record<string, unknown>;

const LIVE = /^(autoCreate|limits|delivery|deadMessages|duplicates|log)\.|^transactions\.(timeout|max)/;
/** Where the broker writes is for whoever may edit its files to say. */
const ONLY_BY_FILE = /^log\.\w+\.(path|address)$/;
const SAME_ON_EVERY_NODE =
  /^(destinations|profiles|remotes|bridges|accessFile|ldap\.urls)$|^(autoCreate|limits|delivery|duplicates|transactions)\./;
const ORIGIN = "Settings";

const allKeys = knownKeys.filter(({ facts }) => facts);
const liveKeys = allKeys.filter(({ key }) => LIVE.test(key) && !ONLY_BY_FILE.test(key));
const destinationKeys = listKeys(findKey(knownKeys, "destinations")!.facts!.entry!).filter(
  ({ key }) => key !== "name" && key !== "kind",
);

/** The lists to which operators can add. `urls` are the keys that an entry must have besides its name. */
const ENTRY_LISTS = {
  remotes: { origin: "The remote destination's settings", schema: remoteEntry, urls: ["url"] },
  bridges: { origin: "The bridge's settings", schema: bridgeEntry, urls: ["source", "target"] },
};

export interface LiveSettingsOptions {
  /** Undefined if they came from no place that can be read again. */
  readonly read: (() => Promise<Settings>) | undefined;
  onChange(settings: Settings): void;
}

export class LiveSettings implements SettingsDesk {
  readonly #settings: Settings;
  readonly #options: LiveSettingsOptions;

  constructor(settings: Settings, options: LiveSettingsOptions) {
    this.#settings = settings;
    this.#options = options;
  }

  list(): SettingDetails[] {
    return liveKeys.map((known) => describe(known, valueAt(this.#settings, known.key)));
  }

  set(values: SettingValues, unset: readonly string[]): string[] {
    const changes = changesOf(allKeys, values, unset, ORIGIN);
    const input: Section = {};
    for (const [known, value] of changes) {
      const { key } = known;
      const remedy = `Change it in the settings file, and run \`waybill broker ${isReloaded(key) ? "reload" : "restart"}\`.`;
      if (!liveKeys.includes(known)) throw settingError(ORIGIN, `${key} cannot be set this way. ${remedy}`);
      setAt(input, key, value);
    }
    const checked = resolveSettings(input);
    this.#take(checked, [...changes.keys()]);
    return Array.from(
      changes.keys(),
      (known) => `${known.key}=${describe(known, valueAt(checked, known.key)).value ?? "(not set)"}`,
    );
  }

  async reload(): Promise<Reloaded> {
    const fresh = await this.read();
    const differing = allKeys.filter(
      ({ key }) => !isDeepStrictEqual(valueAt(fresh, key), valueAt(this.#settings, key)),
    );
    const applied = differing.filter(({ key }) => isReloaded(key));
    this.#take(fresh, applied);
    const namesOf = (keys: KnownKey[]) => keys.map(({ key }) => key);
    return { applied: namesOf(applied), needRestart: namesOf(differing.filter((known) => !applied.includes(known))) };
  }

  async read(): Promise<Settings> {
    if (this.#options.read !== undefined) return this.#options.read();
    throw new WaybillError(
      "NOT_SUPPORTED",
      "This broker runs inside a program, which gave it its settings. Restart that.",
    );
  }

  fingerprints(): Record<string, string> {
    const hashOf = (value: unknown) =>
      createHash("sha256")
        .update(JSON.stringify([value]))
        .digest("base64");
    const shared = allKeys.filter(({ key }) => SAME_ON_EVERY_NODE.test(key));
    return Object.fromEntries(shared.map(({ key }) => [key, hashOf(valueAt(this.#settings, key))]));
  }

  policies(): Policies {
    return new Policies(this.#settings.destinations, this.#settings.delivery);
  }

  changeDestination(
    { kind, name }: { readonly kind: DestinationKind; readonly name: string },
    earlier: PolicyChanges,
    values: SettingValues,
    unset: readonly string[],
  ): PolicyChanges {
    const origin = `The ${kind}'s settings`;
    if (isPattern(name))
      throw settingError(origin, "a pattern takes its settings from the settings file. Put them there.");
    const changes = Array.from(changesOf(destinationKeys, values, unset, origin), ([{ key }, value]) => [key, value]);
    const entry = { ...earlier, ...Object.fromEntries(changes), kind, name: `/${kind}/${name}` };
    const result: Section = checked(destinationEntry, entry, origin);
    const stated = destinationKeys.map(({ key }) => [key, result[key]]);
    return Object.fromEntries(stated.filter(([, value]) => value !== undefined));
  }

  describeDestination(kind: DestinationKind, policy: Policy): SettingDetails[] {
    return destinationKeys
      .filter(({ key }) => !keysForeignTo(kind).includes(key as never))
      .map((known) => {
        const value = (policy as Section)[known.key];
        // A policy has 0 for a time limit that is not set.
        return describe(known, value === 0 && known.facts!.form.endsWith("more than 0") ? undefined : value);
      });
  }

  entries<List extends EntryList>(list: List): readonly Entries[List][] {
    return this.#settings[list] as Entries[List][];
  }

  changeEntry<List extends EntryList>(
    list: List,
    earlier: Partial<Entries[List]>,
    values: SettingValues,
    unset: readonly string[],
  ): Entries[List] {
    const { origin, schema, urls } = ENTRY_LISTS[list];
    const changes = Object.fromEntries(
      Array.from(changesOf(keysOfEntry(list), values, unset, origin), ([{ key }, value]) => [key, value]),
    );
    // The broker would send any file that it can read to whatever host is named.
    if (changes.passwordFile !== undefined) {
      throw settingError(origin, "passwordFile can be given only in the settings file. Use --password-stdin.");
    }
    const kept: Section = { ...earlier };
    for (const key of urls) {
      // A password belongs to the host that it was given for.
      if (key in changes && `${kept[key]}${changes[key]}`.includes("://")) kept.password = undefined;
      if ("password" in changes)
        kept[key] = (kept[key] as string | undefined)?.replace(/^([^/]*\/\/[^:/]*):[^/]*@/, "$1@");
    }
    return checked(schema as z.ZodType, { ...kept, ...changes }, origin) as Entries[List];
  }

  describeEntry<List extends EntryList>(list: List, entry: Entries[List]): (SettingDetails & { isDefault: boolean })[] {
    const { schema, urls } = ENTRY_LISTS[list];
    const defaults = z
      .object(schema.shape)
      .parse(Object.fromEntries(["name", ...urls].map((key) => [key, valueAt(entry, key)])));
    return keysOfEntry(list)
      .filter(({ facts }) => !facts!.jsonSchema.writeOnly)
      .map((known) => {
        const value = valueAt(entry, known.key);
        return { ...describe(known, value), isDefault: value === valueAt(defaults, known.key) };
      });
  }

  #take(from: Settings, keys: readonly KnownKey[]): void {
    for (const { key } of keys) setAt(this.#settings, key, valueAt(from, key));
    this.#options.onChange(this.#settings);
  }
}

function keysOfEntry(list: EntryList): KnownKey[] {
  return listKeys(findKey(knownKeys, list)!.facts!.entry!).filter(({ key }) => key !== "name");
}

function checked<Entry>(schema: z.ZodType<Entry>, entry: object, origin: string): Entry {
  const result = schema.safeParse(entry);
  if (result.success) return result.data;
  const issue = result.error.issues[0]!;
  throw settingError(origin, `${String(issue.path[0])} ${issue.code === "custom" ? issue.message : "must be a list"}.`);
}

function isReloaded(key: string): boolean {
  return LIVE.test(key) || key === "destinations" || Object.hasOwn(ENTRY_LISTS, key);
}

function changesOf(keys: KnownKey[], values: SettingValues, unset: readonly string[], origin: string) {
  const changes = new Map<KnownKey, unknown>();
  for (const [written, value] of [...Object.entries(values), ...unset.map((key) => [key, undefined] as const)]) {
    const known = findKey(keys, written);
    if (known === undefined) throw unknownKeyError(origin, written, nearestKey(keys, written));
    if (changes.has(known)) throw settingError(origin, `${known.key} is given twice. Remove one of them.`);
    changes.set(known, value);
  }
  return changes;
}

function describe({ key, facts }: KnownKey, value: unknown): SettingDetails {
  const { description, form, withUnit = String } = facts!;
  if (value === undefined || value === Number.POSITIVE_INFINITY || String(value) === "") {
    return { key, value: undefined, description, form };
  }
  return { key, value: withUnit(value as number), description, form };
}

function valueAt(settings: object, key: string): unknown {
  return key.split(".").reduce<unknown>((section, name) => (section as Section)[name], settings);
}
