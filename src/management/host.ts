// What management is given of the broker that it manages, and the form of a handler.

import type { z } from "zod";
import type { Task } from "../base/clock.ts";
import type { Registry } from "../cluster/database/registry.ts";
import type { Front } from "../cluster/front/front.ts";
import type { Peers } from "../cluster/link/reach.ts";
import type { ClusterControl, ClusterView } from "../cluster/node/view.ts";
import type { SharedAmendments } from "../cluster/shared/amendments.ts";
import type { SharedFiles } from "../cluster/shared/files.ts";
import type { BridgeDefinition } from "../forwarding/bridges/definition.ts";
import type { RemoteSettings } from "../forwarding/remote.ts";
import type { ServiceCounts } from "../protocols/counts.ts";
import type { Policies, Policy, PolicyChanges } from "../router/policy.ts";
import type { Router } from "../router/router.ts";
import type { DestinationKind } from "../router/shard.ts";
import type { OperationName, Operations, OutputOf } from "./table/index.ts";

export type SettingValues = Readonly<Record<string, unknown>>;

export interface SettingDetails {
  readonly key: string;
  readonly value: string | undefined;
  readonly description: string;
  readonly form: string;
}

export interface Reloaded {
  readonly applied: string[];
  readonly needRestart: string[];
}

/** The lists of the settings to which operators can add, each with what it holds. */
export interface Entries {
  readonly remotes: RemoteSettings;
  readonly bridges: BridgeDefinition;
}

export type EntryList = keyof Entries;

/** The settings' schema, which lies in a higher layer. Each method throws SETTING_INVALID for what it cannot take. */
export interface SettingsDesk {
  /** Those that can change while the broker runs. */
  list(): SettingDetails[];
  /** Returns each as `key=value`. */
  set(values: SettingValues, unset: readonly string[]): string[];
  reload(): Promise<Reloaded>;
  /** A hash of each setting that the nodes of a cluster should agree on. */
  fingerprints(): Record<string, string>;
  /** For the settings as they are now. */
  policies(): Policies;
  changeDestination(
    destination: { readonly kind: DestinationKind; readonly name: string },
    earlier: PolicyChanges,
    values: SettingValues,
    unset: readonly string[],
  ): PolicyChanges;
  describeDestination(kind: DestinationKind, policy: Policy): SettingDetails[];
  entries<List extends EntryList>(list: List): readonly Entries[List][];
  changeEntry<List extends EntryList>(
    list: List,
    earlier: Partial<Entries[List]>,
    values: SettingValues,
    unset: readonly string[],
  ): Entries[List];
  /** Without its secrets. */
  describeEntry<List extends EntryList>(
    list: List,
    entry: Entries[List],
  ): (SettingDetails & { readonly isDefault: boolean })[];
}

export interface ManagedService {
  readonly name: string;
  readonly title: string;
  readonly url: string;
  /** It is never paused, or nobody could resume it. */
  readonly isAdmin: boolean;
  readonly listener: { readonly connections: number; maxConnections: number; isAccepting: boolean };
  readonly counts: ServiceCounts;
  readonly port: number;
  moveTo(port: number): Promise<void>;
}

export interface ManagedCluster {
  readonly front: Front;
  readonly peers: Peers;
  readonly amendments: SharedAmendments;
  /** A simulated node has none. */
  readonly files?: Pick<SharedFiles, "sync" | "edit"> | undefined;
  readonly view: ClusterView;
  readonly control: ClusterControl;
  readonly registry: Registry;
  /** It may hold a password. */
  readonly databaseUrl: string;
}

export interface Host {
  /** On a node of a cluster it has no messages. A handler that is run for a shard is given that shard's. */
  readonly router: Router;
  readonly cluster?: ManagedCluster | undefined;
  readonly settings: SettingsDesk;
  readonly services: readonly ManagedService[];
  /** Undefined for a broker in memory. */
  readonly directory: string | undefined;
  readonly version: string;
  readonly startedAt: number;
  /** Who may read `/metrics` besides administrators. */
  readonly scrapers: { readonly allowAnonymous: boolean; readonly token: string | undefined };
  /** Whether every service is open. */
  hasStarted(): boolean;
  memory(): { readonly usedBytes: number; readonly share: number };
  stop(): void;
  /** Rejects if the broker could not start again. Otherwise resolves to what restarts it. */
  prepareRestart(): Promise<Task>;
}

/** Those that hold messages in this process. */
export function routersOf({ router, cluster }: Pick<Host, "router" | "cluster">): Router[] {
  return cluster === undefined ? [router] : Array.from(cluster.view.local.values(), (shard) => shard.router);
}

export interface Caller {
  readonly user: string;
  readonly peer: string;
}

export interface Call extends Host {
  readonly caller: Caller;
  /** Runs the task once the answer is in the audit log and on its way. */
  afterwards(task: Task): void;
}

/** What an operation that destroys would do. Working that out changes nothing. */
export interface Plan<Output> {
  warning(): string | Promise<string>;
  run(): Output | Promise<Output>;
}

type Result<Name extends OperationName> = Operations[Name]["effect"] extends "destroy"
  ? Plan<OutputOf<Name>>
  : OutputOf<Name>;

export type Checked<Name extends OperationName> = z.output<Operations[Name]["input"]>;

export type Handlers<Names extends OperationName = OperationName> = {
  readonly [Name in Names]: (input: Checked<Name>, call: Call) => Result<Name> | Promise<Result<Name>>;
};

/** The handlers of every verb of these nouns. */
export type HandlersOf<Noun extends string> = Handlers<Extract<OperationName, `${Noun}.${string}`>>;
