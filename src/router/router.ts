// One shard, put together: its destinations, subscriptions, transactions and clients, on one store.

import { type Clock, coalesce, type Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { StoppableClock } from "../base/stoppable-clock.ts";
import { quote } from "../base/text.ts";
import { TurnClock } from "../base/turn-clock.ts";
import type { Row } from "../store/row.ts";
import type { Store } from "../store/store.ts";
import { Ages } from "./ages.ts";
import { Catalogue, type CatalogueOptions } from "./catalogue.ts";
import { Chores } from "./chores.ts";
import { Client, type ClientHost, type OwnTopics } from "./client.ts";
import { ClientIds } from "./client-ids.ts";
import type { DiscardReason, RouterContext } from "./context.ts";
import { controlOf, type DestinationControl } from "./control.ts";
import { FoundTables } from "./definitions.ts";
import { Destination } from "./destination.ts";
import { DispatchRound } from "./dispatch-round.ts";
import { Duplicates, type DuplicatesOptions } from "./duplicates.ts";
import { Handovers } from "./handover.ts";
import { Ledger } from "./ledger.ts";
import { type DestinationEntry, Policies } from "./policy.ts";
import type { Queue } from "./queue.ts";
import { Quotas } from "./quotas.ts";
import type { ReportsHost } from "./reports/report-post.ts";
import { Reports } from "./reports/reports.ts";
import type {
  Address,
  ClientDetails,
  ProducerListener,
  Reply,
  ShardClient,
  Survey,
  User,
  WholeShard,
} from "./shard.ts";
import { Subscriptions } from "./subscriptions.ts";
import { surveyOf } from "./survey.ts";
import { checkThresholds } from "./thresholds.ts";
import { History, MOST_CLIENTS, Step } from "./trace/history.ts";
import { Traffic } from "./traffic.ts";
import { Transactions, type TransactionsOptions } from "./transactions.ts";

const TICK_MS = 1000;
const FORWARDERS_IDLE_MS = 400 * 24 * 60 * 60 * 1000;

export interface RouterOptions {
  readonly name: string;
  readonly store: Store;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly destinations: readonly DestinationEntry[];
  readonly autoCreate: CatalogueOptions["autoCreate"];
  readonly limits: RouterContext["limits"] & { readonly maxDestinations: number };
  readonly delivery: { readonly maxAttempts: number };
  readonly deadMessages: RouterContext["deadMessages"];
  readonly duplicates: DuplicatesOptions;
  readonly transactions: TransactionsOptions;
  readonly trace: { readonly size: number };
  /** Text that nobody can guess, different each time. */
  uniqueName(): string;
}

export class Router implements WholeShard, ClientHost {
  readonly brokerName: string;
  node: string | undefined;
  shard: string | undefined;
  readonly store: Store;
  readonly clock: StoppableClock;
  readonly turnClock: TurnClock;
  readonly history: History;
  readonly traffic = new Traffic();
  readonly logger: Logger;
  readonly chores: Chores;
  readonly round: DispatchRound;
  readonly ages: Ages;
  readonly limits: RouterContext["limits"];
  readonly deadMessages: RouterContext["deadMessages"];
  readonly quotas = new Quotas();
  readonly totals = { messages: 0, bytes: 0 };
  readonly expiring: RouterContext["expiring"] = new Set();
  readonly discards = new Map<DiscardReason, number>();
  readonly waitingForRelief = new Set<ProducerListener>();
  readonly relieve: Task;
  readonly catalogue: Catalogue;
  readonly survey: Survey;
  readonly subscriptions: Subscriptions;
  readonly duplicates: Duplicates;
  readonly senders: Ledger;
  /** As `senders`, for the brokers that forward to this one. */
  readonly forwarders: Ledger;
  /** What this one's own forwarding keeps, by name. */
  readonly forwarding: Ledger;
  readonly bridges: Ledger;
  readonly handovers: Handovers;
  readonly groupProgress: Ledger;
  readonly reports: Reports;
  readonly uniqueName: () => string;
  readonly transactions: Transactions;
  /** By number, oldest first. */
  readonly clients = new Map<number, Client>();
  /** The services whose clients are paused. */
  readonly pausedServices = new Set<string | undefined>();
  ownTopics: OwnTopics | undefined;
  waitingPublishers: Task[] | undefined;
  awaitRemaking: ClientHost["awaitRemaking"];
  keepLocal: ClientHost["keepLocal"];
  transitFor: ReportsHost["transitFor"];
  readonly #clientIds = new ClientIds();
  #lastClient = 0;
  #tickedAt: number;

  constructor(options: RouterOptions) {
    const { store, limits, autoCreate, uniqueName } = options;
    this.brokerName = options.name;
    this.store = store;
    this.clock = new StoppableClock(options.clock);
    this.turnClock = new TurnClock(this.clock);
    this.history = new History(this.turnClock, options.trace.size);
    this.logger = options.logger;
    this.limits = limits;
    this.deadMessages = options.deadMessages;
    this.chores = new Chores(store, this.clock);
    this.round = new DispatchRound(this.clock);
    this.relieve = coalesce(this.clock, () => this.#tellProducers());
    store.onRelief = () => this.#tellProducers();

    const found = new FoundTables(store.tables.byId.values());
    this.uniqueName = uniqueName;
    this.ages = new Ages(this, found);
    this.groupProgress = new Ledger(this, "group-progress", found);
    this.reports = new Reports(this, found);
    const naming = { autoCreate, uniqueName, limits };
    this.catalogue = new Catalogue(this, naming, new Policies(options.destinations, options.delivery), found);
    this.survey = surveyOf(this.catalogue);
    this.subscriptions = new Subscriptions(this, naming, this.catalogue, found);
    this.duplicates = new Duplicates(this, options.duplicates, found);
    this.senders = new Ledger(this, "senders", found);
    this.forwarders = new Ledger(this, "forwarders", found, FORWARDERS_IDLE_MS);
    this.forwarding = new Ledger(this, "forwarding", found);
    this.bridges = new Ledger(this, "bridges", found);
    this.handovers = new Handovers(this, found, this.#queues);
    this.transactions = new Transactions(this, options.transactions, this.duplicates, (done) => this.flush(done));
    this.ages.restore(this.#queues);
    this.transactions.restore(found, this.#queues);
    this.#tickedAt = this.clock.elapsed();
    this.clock.after(TICK_MS, this.#tick);
  }

  connect(details: ClientDetails, reply: Reply<ShardClient>): void {
    reply(this.#clientIds.claim(details) ?? this.admit(details));
  }

  /** Without a claim to its client id. */
  admit(details: ClientDetails): Client {
    do this.#lastClient = (this.#lastClient % (MOST_CLIENTS - 1)) + 1;
    while (this.clients.has(this.#lastClient));
    const client = new Client(this, details, this.#lastClient);
    client.isPaused = this.pausedServices.has(details.service);
    this.clients.set(client.number, client);
    return client;
  }

  onClientClosed({ details, number, title }: Client): void {
    this.#clientIds.release(details);
    this.clients.delete(number);
    this.history.onClientGone(number, title);
  }

  flush(done: Task): void {
    this.chores.whenDone(() => this.store.answerWhenSynced({ onSynced: () => done() }, 0));
  }

  recover(user: User, reply: (xids: string[]) => void, only?: string): void {
    const xids = this.transactions.recover(user, only);
    this.flush(() => reply(xids));
  }

  decide(xid: string, commit: boolean, user: User, reply: Reply<undefined>): void {
    this.transactions.decide(xid, commit, user, reply);
  }

  control(address: Address): DestinationControl {
    const destination = this.catalogue.find(address) ?? this.catalogue.findPattern(address.name);
    if (destination !== undefined) return controlOf(destination, this, (done) => this.flush(done));
    throw new WaybillError(
      "NOT_FOUND",
      `There is no ${address.kind ?? "destination"} ${quote(address.name)}. Check the name.`,
    );
  }

  /** For a clean stop, once every session has closed. The store may be closed when this calls back. */
  finish(done: Task): void {
    this.flush(() => {
      for (const queue of this.#queues) {
        queue.prepareToStop();
        this.ages.save(queue);
      }
      done();
    });
  }

  /** After `finish` and `stop`, for a planned move: the next owner is to have what a restart would lose. */
  async keepAllMessages(): Promise<void> {
    const tables = this.#queues.map(({ table }) => table);
    for (const table of tables) if (!table.durable) this.store.tables.declare(table);
    // This declares the tables of their sends to those.
    this.transactions.storeAgain();
    const staged = [...this.transactions.prepared.values()].flatMap(({ work }) => work.stagedTables);
    await this.store.keepSpilled([...tables, ...staged]);
    this.transactions.storeAgain();
    await this.duplicates.keepAll();
  }

  /** Ends its timers and any long work. */
  stop(): void {
    this.clock.stop();
  }

  addDeadMessage(row: Row, name?: string): void {
    const { catalogue } = this;
    const named = name && (this.transitFor?.({ name, kind: "queue" }) ?? catalogue.ensure("queue", name));
    const queue = named instanceof Destination ? named.queues[0]! : catalogue.deadMessages;
    this.history.noteArrival(Step.arrived, queue.table);
    queue.add(row);
  }

  countDiscards(reason: DiscardReason, count: number): void {
    if (count > 0) this.discards.set(reason, (this.discards.get(reason) ?? 0) + count);
  }

  get #queues(): Queue[] {
    return [...this.catalogue.queues, ...this.subscriptions.queues];
  }

  /** Ends whatever has run out of time. */
  sweep(): void {
    for (const queue of this.expiring) queue.sweep();
    this.transactions.expire();
    this.duplicates.sweep();
    this.senders.sweep();
    this.forwarders.sweep();
    this.groupProgress.sweep();
    this.ages.sweep(() => this.#queues);
    this.catalogue.reaper.sweep();
  }

  readonly #tick = (): void => {
    this.clock.after(TICK_MS, this.#tick);
    this.sweep();
    const seconds = Math.max(TICK_MS, this.clock.elapsed() - this.#tickedAt) / 1000;
    this.#tickedAt = this.clock.elapsed();
    this.traffic.sample(seconds);
    for (const destination of this.catalogue.destinations()) {
      destination.traffic.sample(seconds);
      checkThresholds(destination, this.logger);
    }
  };

  #tellProducers(): void {
    if (this.waitingForRelief.size === 0) return;
    const listeners = [...this.waitingForRelief];
    this.waitingForRelief.clear();
    for (const listener of listeners) listener.onRelief();
  }
}
