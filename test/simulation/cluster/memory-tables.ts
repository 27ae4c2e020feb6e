// What the cluster's PostgreSQL functions do, in memory. One contract test holds both to the same behaviour.

import {
  type FactWrite,
  LEASE_MS,
  type SessionListener,
  type StoredFact,
  type WriteBatch,
} from "../../../src/cluster/database/cluster-database.ts";
import type { KeyRange } from "../../../src/cluster/database/registry.ts";

export interface Backend {
  isOpen: boolean;
}

type Row = StoredFact & { revision?: number; incarnation?: number };

const byName = (a, b) => (a.name < b.name ? -1 : 1);
const shown = (row: Row | undefined): StoredFact | undefined =>
  row && { space: row.space, key: row.key, json: row.json, version: row.version, holder: row.holder };

export class MemoryTables {
  startedAt: number;
  readonly shards = new Map<string, { name: string; epoch: number; version: number; placement }>();
  readonly #now: () => number;
  readonly #tell: (topic: SessionListener["topic"]) => void;
  readonly #nodes = new Map();
  readonly #leases = new Map<number, { name: string; run: string; backend: Backend; renewed: number }>();
  readonly #facts = new Map<string, Row>();
  readonly #writers = new Map();
  #format = 1;
  #revision = 0;
  #forgotten = 0;
  #incarnations = 0;
  #versions = 0;

  constructor(now: () => number, tell: (topic: SessionListener["topic"]) => void) {
    this.#now = now;
    this.#tell = tell;
    this.startedAt = now();
  }

  join(backend: Backend, name: string, run: string, report) {
    const earlier = this.#nodes.get(name);
    const lease = this.#leases.get(earlier?.incarnation);
    if (lease !== undefined && lease.run !== run) return undefined;
    const incarnation = lease === undefined ? ++this.#incarnations : earlier.incarnation;
    this.#leases.set(incarnation, { name, run, backend, renewed: this.#now() });
    this.#nodes.set(name, { name, run, incarnation, report, isDraining: earlier?.run === run && earlier.isDraining });
    this.#tell("nodes");
    return incarnation;
  }

  renew(backend: Backend, incarnation: number, run: string, report) {
    const lease = this.#leases.get(incarnation);
    if (lease?.run !== run) return false;
    const node = this.#nodes.get(lease.name);
    if (JSON.stringify(node.report) !== JSON.stringify(report)) this.#tell("nodes");
    node.report = report;
    Object.assign(lease, { backend, renewed: this.#now() });
    return true;
  }

  end(_, incarnation: number, when: string) {
    const lease = this.#leases.get(incarnation);
    if (lease === undefined || (when !== "now" && !this.#hasFailed(lease))) return;
    this.#leases.delete(incarnation);
    this.#revision++;
    for (const row of this.#facts.values()) {
      if (row.incarnation === incarnation)
        this.#put({ ...row, json: undefined, isMirrored: row.revision !== undefined });
    }
    this.#tell("nodes");
    this.#tell("facts");
  }

  survey() {
    const nodes = [...this.#nodes.values()].map(({ run: _, ...node }) => {
      const lease = this.#leases.get(node.incarnation);
      return { ...node, lease: lease && { ageMs: this.#now() - lease.renewed, hasFailed: this.#hasFailed(lease) } };
    });
    return { format: this.#format, nodes: nodes.sort(byName), shards: [...this.shards.values()].sort(byName) };
  }

  place(_, name: string, version: number, placement, newOwner?: string) {
    const { epoch = 0, version: found = 0 } = this.shards.get(name) ?? {};
    if (found !== version) return undefined;
    this.shards.set(name, { name, epoch: epoch + (newOwner ? 1 : 0), version: version + 1, placement });
    this.#tell("nodes");
    return this.shards.get(name);
  }

  setDraining(_, name: string, isDraining: boolean) {
    Object.assign(this.#nodes.get(name) ?? {}, { isDraining });
    this.#tell("nodes");
  }

  remove(_, name: string) {
    if (!this.#leases.has(this.#nodes.get(name)?.incarnation)) this.#nodes.delete(name);
    this.#tell("nodes");
  }

  raiseFormat(_, format: number) {
    this.#format = Math.max(this.#format, format);
    this.#tell("nodes");
  }

  write(_, { writer, number, incarnation, writes }: WriteBatch) {
    const last = this.#writers.get(writer);
    if (last?.number >= number) return last.answer;
    const holder = this.#leases.get(incarnation)?.name;
    if (holder === undefined && writes.some(({ isTied }) => isTied)) return undefined;
    if (writes.some(({ isMirrored }) => isMirrored)) {
      this.#revision++;
      this.#tell("facts");
    }
    const answer = writes.map((write) => {
      const stands = this.#find(write);
      const isDone =
        stands === undefined
          ? write.expects === "none" || write.expects === "none-or-mine"
          : write.expects === stands.version || (/mine/.test(`${write.expects}`) && stands.incarnation === incarnation);
      if (isDone) this.#put(write, write.isTied ? { holder, incarnation } : {});
      return { isDone, fact: shown(this.#find(write)) };
    });
    this.#writers.set(writer, { number, answer });
    return answer;
  }

  read(_, addresses) {
    return addresses.map((address) => shown(this.#find(address)));
  }

  list(_, space: string, { prefix = "", after, limit }: KeyRange) {
    const order = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));
    return [...this.#facts.values()]
      .filter((row) => row.space === space && row.json !== undefined && row.key.startsWith(prefix))
      .filter(({ key }) => after === undefined || order(key, after) > 0)
      .sort((a, b) => order(a.key, b.key))
      .slice(0, limit)
      .map(shown);
  }

  changesSince(_, since = -1) {
    const isWhole = since < this.#forgotten || since > this.#revision;
    const rows = since === this.#revision ? [] : [...this.#facts.values()];
    const facts = rows.filter(({ revision = 0, json }) => (isWhole ? revision > 0 && json : revision > since));
    return { revision: this.#revision, isWhole, facts: facts.map(shown) };
  }

  forget(_, revision: number) {
    this.#forgotten = Math.max(this.#forgotten, Math.min(revision, this.#revision));
    for (const [name, row] of this.#facts) {
      if (row.json === undefined && row.revision! <= this.#forgotten) this.#facts.delete(name);
    }
  }

  #hasFailed({ backend, renewed }): boolean {
    const now = this.#now();
    return now > this.startedAt + LEASE_MS && (now > renewed + LEASE_MS || !backend.isOpen);
  }

  #find({ space, key }): Row | undefined {
    const row = this.#facts.get(`${space} ${key}`);
    return row?.json === undefined ? undefined : row;
  }

  #put({ space, key, json, isMirrored }: Omit<FactWrite, "expects" | "isTied">, tie = {}): void {
    const revision = isMirrored ? this.#revision : undefined;
    const row = { space, key, json, version: ++this.#versions, revision, holder: undefined, ...tie };
    if (json === undefined && !isMirrored) this.#facts.delete(`${space} ${key}`);
    else this.#facts.set(`${space} ${key}`, row);
  }
}
