// `waybill import openmq --from`: moves destinations, durable subscriptions and messages out of a running Open MQ,
// and reconciles the counts. A place that cannot be moved is left as it is, and holds up no other.

import { createHash } from "node:crypto";
import { WaybillError } from "../../../base/errors.ts";
import { hostAndPort } from "../../../base/host-and-port.ts";
import { counted } from "../../../base/text.ts";
import type { Connection } from "../../../client/index.ts";
import type { Manage } from "../../../management/table/index.ts";
import { TransactionState } from "../../../protocols/openmq/admin/messages.ts";
import { Findings } from "../findings.ts";
import { FLOW_LIMIT_WARNING } from "../openmq/properties.ts";
import type { Source } from "./address.ts";
import { Ledger } from "./ledger.ts";
import { Mover, type Tally } from "./mover.ts";
import { type Ends, moveDelayed, moveQueue, moveSubscription } from "./moves.ts";
import { SourceAdmin } from "./source-admin.ts";
import { attributesFor, delayedTitleOf, type Found, isDead, type Survey, survey } from "./survey.ts";
import { OWN_PREFIX, Target } from "./target.ts";

/** These end the run. */
const FATAL = /^(CONNECTION_|CLOSED|TIMEOUT|TRANSACTION_IN_DOUBT|PROTOCOL_VIOLATION|STORE_)/;

export interface Count extends Tally {
  readonly place: string;
  /** In Open MQ at the start, and at the end. */
  readonly found: number;
  left: number;
  /** Expired in Open MQ meanwhile, or taken by someone else. */
  gone: number;
  /** Undefined if its move failed. */
  inWaybill?: number;
}

export class Migration {
  readonly findings = new Findings();
  readonly counts = new Map<string, Count>();
  readonly #source: Source;
  readonly #failed = new Set<string>();

  constructor(source: Source) {
    this.#source = source;
  }

  get moved(): number {
    return [...this.counts.values()].reduce((sum, { moved }) => sum + moved, 0);
  }

  get isComplete(): boolean {
    return this.#failed.size === 0;
  }

  /** Without Waybill it only counts what there is. */
  async run(waybill?: { readonly connection: Connection; readonly manage: Manage }): Promise<void> {
    const admin = await SourceAdmin.open(this.#source);
    try {
      const found = await survey(admin);
      for (const [place, messages] of found.waiting) this.#countOf(place, messages);
      for (const transaction of await admin.transactions()) {
        if (transaction.get("state") !== TransactionState.prepared) continue;
        this.#leave(`transaction ${transaction.get("txnid")}`, "It is prepared. Let it be decided in Open MQ.");
      }
      if (waybill === undefined) return;
      const target = new Target(waybill.manage, this.findings);
      const address = await target.prepareOwn(await ledgerNameOf(admin));
      const ledger = await Ledger.open(waybill.connection, address, hostAndPort(this.#source.host, this.#source.port));
      await this.#moveAll({ admin, target, mover: new Mover({ source: this.#source, admin, ledger, target }) }, found);
      this.#reconcile(await survey(admin));
      if (this.isComplete && !(await ledger.discard(target.manage))) {
        const remedy = "Finish that import or, if that was this broker too, delete the queue.";
        this.findings.add("warnings", address, `It has the records of an import from another address. ${remedy}`);
      }
    } finally {
      await admin.close();
    }
  }

  async #moveAll(ends: Ends, { destinations, durables }: Survey): Promise<void> {
    const ordinary = destinations.filter((one) => !isDead(one));
    for (const one of ordinary) await this.#try(one.title, () => ends.target.prepare(one.here, attributesFor(one)));
    for (const durable of durables) {
      await this.#move(durable.title, (tally) => moveSubscription(ends, durable, tally));
      if (this.#failed.has(durable.title)) continue;
      this.findings.add("carried", durable.title, "It will belong to the first user who opens it.");
    }
    // A delayed message would miss a subscription that is not there yet, and a limit could refuse a later move.
    const areSubscribed = durables.every(({ title }) => !this.#failed.has(title));
    for (const one of ordinary) {
      if (one.here.kind === "queue") await this.#move(one.title, (tally) => moveQueue(ends, one, tally));
      else if (!areSubscribed) continue;
      else if (one.info.nInDelayMessages)
        await this.#move(delayedTitleOf(one), (tally) => moveDelayed(ends, one, tally));
      await this.#try(one.title, () => this.#finish(ends.target, one));
    }
    // Last, since what has expired meanwhile has gone there.
    for (const dead of destinations.filter(isDead))
      await this.#move(dead.title, (tally) => moveQueue(ends, dead, tally));
  }

  async #finish(target: Target, one: Found): Promise<void> {
    const { info, here, title } = one;
    const attributes = attributesFor(one);
    await target.finish(here, attributes);
    if ("consumerFlowLimit" in attributes.settings) this.findings.add("warnings", title, FLOW_LIMIT_WARNING);
    if (info.validateXMLSchemaEnabled) this.findings.add("left", title, "Waybill does not validate XML.");
    if (info.destState) this.findings.add("left", title, "It was paused in Open MQ, and runs in Waybill.");
    if (info.nProducers)
      this.findings.add("warnings", title, "It has producers in Open MQ. Stop them, and import again.");
  }

  #reconcile({ waiting }: Survey): void {
    for (const place of waiting.keys()) this.#countOf(place, 0);
    for (const count of this.counts.values()) {
      const { place, found, moved, earlier, inWaybill = moved + earlier } = count;
      count.left = waiting.get(place) ?? 0;
      count.gone = Math.max(0, found - moved - earlier - count.left);
      if (inWaybill < moved + earlier) {
        this.findings.add(
          "warnings",
          place,
          `Since the move, ${moved + earlier - inWaybill} have expired or been consumed.`,
        );
      }
      if (count.left === 0 || this.#failed.has(place)) continue;
      this.#leave(place, `Open MQ still has ${counted(count.left, "message")}: new, or held by a transaction.`);
    }
  }

  #move(place: string, move: (tally: Tally) => Promise<number>): Promise<void> {
    const count = this.#countOf(place, 0);
    return this.#try(place, async () => {
      count.inWaybill = await move(count);
    });
  }

  #countOf(place: string, found: number): Count {
    if (!this.counts.has(place)) this.counts.set(place, { place, found, moved: 0, earlier: 0, gone: 0, left: found });
    return this.counts.get(place)!;
  }

  async #try(subject: string, work: () => Promise<void>): Promise<void> {
    try {
      if (!this.#failed.has(subject)) await work();
    } catch (error) {
      if (!(error instanceof WaybillError) || FATAL.test(error.code)) throw error;
      this.#leave(subject, error.message);
    }
  }

  #leave(subject: string, why: string): void {
    this.#failed.add(subject);
    this.findings.add("left", subject, why);
  }
}

/** The same for one broker, however its address is spelt. */
async function ledgerNameOf(admin: SourceAdmin): Promise<string> {
  const properties = await admin.properties();
  const identity = ["instancename", "varhome", "portmapper.port"].map((key) => properties.get(`imq.${key}`)).join();
  return `${OWN_PREFIX}ledger-${createHash("sha256").update(identity).digest("hex").slice(0, 8)}`;
}
