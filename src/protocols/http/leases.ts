// POST /receive and all that follows from it, for one user: the leases that are waiting, held or free for reuse.

import { MIB } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import { convertingStrings } from "../../selector/selector.ts";
import type { Settlement } from "../../session/session.ts";
import { answerEmpty, answerJson, badRequest } from "./answers.ts";
import type { Caller } from "./caller.ts";
import type { Exchange } from "./exchange.ts";
import { Lease, type LeaseHost } from "./lease.ts";
import { type Query, readOptions, timeOption } from "./request-target.ts";

const RECEIVE_OPTIONS = ["wait", "lease", "selector", "subscription", "get", "truncate"] as const;
const LONGEST_WAIT_MS = 5 * 60_000;
const LONGEST_LEASE_MS = 12 * 60 * 60_000;
const SHORTEST_LEASE_MS = 100;
/** A consumer that is used again keeps its place in a deep queue. While it lingers, it counts as one of the queue's. */
const LINGER_MS = 1000;
const MOST_OMITTED_BYTES = 64 * MIB;

export interface LeaseOptions {
  readonly maxLeases: number;
  uniqueName(): string;
}

export class Leases implements LeaseHost {
  readonly caller: Caller;
  readonly #options: LeaseOptions;
  readonly #byId = new Map<string, Lease>();
  readonly #freeBySource = new Map<string, Set<Lease>>();
  #count = 0;
  #omittedBytes = 0;

  constructor(caller: Caller, options: LeaseOptions) {
    this.caller = caller;
    this.#options = options;
  }

  receive(exchange: Exchange, destination: string, query: Query): void {
    const {
      wait = "0",
      lease: time = "60",
      selector,
      subscription: name,
      ...get
    } = readOptions(query, RECEIVE_OPTIONS);
    const terms = { waitMs: timeOption("wait", wait, 0, LONGEST_WAIT_MS), leaseMs: leaseTime(time) };
    const suffix = Object.entries(get).map((option) => option.join("="));
    const address = suffix.length === 0 ? destination : `${destination}?${suffix.join("&")}`;
    const source = JSON.stringify([name, address, selector]);
    if (this.#omittedBytes > MOST_OMITTED_BYTES) throw tooMany("messages with very long headers. Settle some first");
    const free = this.#freeBySource.get(source)?.values().next().value;
    if (free !== undefined) {
      this.#unlist(free);
      free.serve(exchange, terms);
      return;
    }
    const { maxLeases } = this.#options;
    // A lingering consumer must not keep a subscription from being changed.
    if (name !== undefined) this.#closeFree(name);
    if (this.#count >= maxLeases) this.#closeFree();
    if (this.#count >= maxLeases)
      throw tooMany(`${maxLeases} leases and waiting receives. Settle some, or raise maxLeases`);

    const lease = new Lease(this, source, destination);
    this.#count++;
    this.caller.work.add(lease);
    lease.serve(exchange, terms);
    const durable = name !== undefined;
    const subscription = { name: name ?? "", global: true, durable, shared: durable };
    const newKind = durable ? "topic" : undefined;
    const wanted = {
      address,
      kind: undefined,
      newKind,
      selector: convertingStrings(selector),
      browse: false,
      noLocal: false,
      subscription,
    } as const;
    this.caller.session.openConsumer(wanted, lease, (consumer) => {
      if (consumer instanceof WaybillError) return lease.cancel(consumer);
      lease.onOpened(consumer);
      if ((consumer.kind === "topic") === durable) return;
      const message = durable
        ? "A queue has no subscriptions. Leave that option out, or name a topic."
        : "A topic keeps messages between requests only for a subscription. Add the option subscription=NAME.";
      lease.cancel(badRequest(message));
    });
  }

  settle(exchange: Exchange, id: string, how: Settlement): void {
    if (!this.#held(id).settle(how)) throw noLease();
    this.caller.confirm(exchange);
  }

  renew(exchange: Exchange, id: string, query: Query): void {
    const lease = this.#held(id);
    const time = readOptions(query, ["lease"]).lease;
    if (time !== undefined) lease.leaseMs = leaseTime(time);
    lease.renew(lease.leaseMs);
    answerEmpty(exchange);
  }

  showHeaders(exchange: Exchange, id: string): void {
    const json = this.#held(id).omittedHeaders;
    if (json === undefined) throw badRequest("That message's headers came with it. Read them from that answer.");
    answerJson(exchange, 200, json);
  }

  unsubscribe(exchange: Exchange, name: string): void {
    const { session } = this.caller;
    this.#closeFree(name);
    session.unsubscribe({ name, global: true }, (error) =>
      error === undefined ? this.caller.confirm(exchange) : this.caller.refuse(exchange, error),
    );
  }

  onTaken(lease: Lease): string {
    const id = this.#options.uniqueName();
    this.#byId.set(id, lease);
    this.#omittedBytes += lease.omittedHeaders?.length ?? 0;
    return id;
  }

  onFree(lease: Lease): void {
    this.#unlist(lease);
    this.#freeBySource.set(lease.source, (this.#freeBySource.get(lease.source) ?? new Set<Lease>()).add(lease));
    lease.renew(LINGER_MS);
  }

  onClosed(lease: Lease): void {
    this.#unlist(lease);
    this.#count--;
    this.caller.work.delete(lease);
  }

  #held(id: string): Lease {
    const lease = this.#byId.get(id);
    if (lease === undefined) throw noLease();
    return lease;
  }

  #unlist(lease: Lease): void {
    const free = this.#freeBySource.get(lease.source);
    if (free?.delete(lease) && free.size === 0) this.#freeBySource.delete(lease.source);
    if (lease.id !== undefined) this.#byId.delete(lease.id);
    this.#omittedBytes -= lease.omittedHeaders?.length ?? 0;
    lease.id = undefined;
    lease.omittedHeaders = undefined;
  }

  /** Those of one subscription, or all. */
  #closeFree(subscription?: string): void {
    const prefix = subscription === undefined ? "" : `[${JSON.stringify(subscription)},`;
    for (const [source, free] of this.#freeBySource) {
      if (source.startsWith(prefix)) for (const lease of free) lease.close("mark");
    }
  }
}

function leaseTime(text: string): number {
  return timeOption("lease", text, SHORTEST_LEASE_MS, LONGEST_LEASE_MS);
}

function tooMany(what: string): WaybillError {
  return new WaybillError("LIMIT_EXCEEDED", `This user holds ${what}.`);
}

function noLease(): WaybillError {
  return new WaybillError(
    "NOT_FOUND",
    "This user holds no such lease: it has expired, or has been settled already. Ask for a longer lease, or renew it.",
  );
}
