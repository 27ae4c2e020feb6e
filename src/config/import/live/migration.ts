// `waybill import openmq --from`: moves destinations, durable subscriptions and messages out of a running Open MQ.

import { createHash } from "node:crypto";
import { WaybillError } from "../../../base/errors.ts";
import { isPattern } from "../../../base/name-pattern.ts";
import { counted } from "../../../base/text.ts";
import type { Connection } from "../../../client/index.ts";
import { type Attributes, attributesOf, Bit } from "../../../management/imqcmd/attributes.ts";
import { CONFIRMED } from "../../../management/imqcmd/verb.ts";
import type { Manage } from "../../../management/table/index.ts";
import type { Fields } from "../../../protocols/openmq/admin/graph-reader.ts";
import { DestinationTrait, Paused, TransactionState } from "../../../protocols/openmq/admin/messages.ts";
import { fromOpenMqName, type Named } from "../../../protocols/openmq/conversion/names.ts";
import { DestinationType } from "../../../protocols/openmq/wire/constants.ts";
import { DEAD_MESSAGE_QUEUE } from "../../../router/death.ts";
import { Findings } from "../findings.ts";
import { FLOW_LIMIT_WARNING } from "../openmq/properties.ts";
import type { Source } from "./address.ts";
import { Ledger } from "./ledger.ts";
import { Mover, type Tally } from "./mover.ts";
import { about, SourceAdmin } from "./source-admin.ts";
import { Target } from "./target.ts";

const OWN_PREFIX = "waybill.import.";
const NOT_FOR_APPLICATIONS = DestinationType.temporary | DestinationTrait.internal | DestinationTrait.admin;
const DEFAULT_LIMITS: Readonly<Record<string, number>> = { maxProducers: 100, consumerFlowLimit: 1000 };
/** These end the run. Any other failure leaves one place behind. */
const FATAL = /^(CONNECTION_|CLOSED|TIMEOUT|TRANSACTION_IN_DOUBT|PROTOCOL_VIOLATION|STORE_)/;

/** found = moved + earlier + gone + left, where `gone` have expired or been taken meanwhile. */
export interface Count extends Tally {
  readonly place: string;
  readonly found: number;
  gone: number;
  /** Still in Open MQ. */
  left: number;
  inWaybill: number;
}

export interface Outcome {
  readonly findings: Findings;
  readonly counts: readonly Count[];
  readonly isComplete: boolean;
}

interface Found {
  readonly info: Fields;
  /** As Open MQ spells it, and as Waybill does. */
  readonly there: Named;
  readonly here: Named;
}

export class Migration {
  readonly #findings = new Findings();
  readonly #counts: Count[] = [];
  readonly #source: Source;
  readonly #target: Target;
  #admin!: SourceAdmin;
  #mover: Mover | undefined;
  #isComplete = true;

  constructor(source: Source, manage: Manage) {
    this.#source = source;
    this.#target = new Target(manage, this.#findings);
  }

  get moved(): number {
    return this.#mover?.moved ?? 0;
  }

  /** Without a connection to Waybill it only says what there is. */
  async run(connection: Connection | undefined): Promise<Outcome> {
    this.#admin = await SourceAdmin.open(this.#source);
    try {
      const destinations = (await this.#admin.destinations()).flatMap(found);
      const durables = await this.#admin.durables();
      if (connection) await this.#moveAll(connection, destinations, durables);
      else this.#survey(destinations, durables);
      for (const transaction of await this.#admin.transactions()) {
        if (transaction.get("state") !== TransactionState.prepared) continue;
        this.#leave(`transaction ${transaction.get("txnid")}`, "It is prepared. Let it be decided in Open MQ.");
      }
    } finally {
      await this.#admin.close();
    }
    return { findings: this.#findings, counts: this.#counts, isComplete: this.#isComplete };
  }

  #survey(destinations: readonly Found[], durables: readonly Fields[]): void {
    const queues = destinations.filter(({ here }) => here.kind === "queue");
    for (const { here, info } of queues) this.#count(`queue ${here.name}`, Number(info.nMessages));
    for (const durable of durables) this.#count(titleOf(durable), Number(durable.nMessages));
  }

  async #moveAll(connection: Connection, destinations: readonly Found[], durables: readonly Fields[]): Promise<void> {
    const [source, admin, target] = [this.#source, this.#admin, this.#target];
    const properties = await admin.properties();
    const identity = ["instancename", "varhome", "portmapper.port"].map((key) => properties.get(`imq.${key}`)).join();
    const name = `${OWN_PREFIX}ledger-${createHash("sha256").update(identity).digest("hex").slice(0, 8)}`;
    const ledger = await Ledger.open(connection, await target.prepareOwn(name));
    const checkRoom = ({ address }: { address: string }, messages: number, bytes: number) =>
      target.checkRoom(address, messages, bytes);
    this.#mover = new Mover({ source, admin, ledger, checkRoom });

    const topicsInUse = new Set(durables.map(topicOf));
    const wanted = destinations.filter(
      ({ info, there: { kind, name } }) =>
        name !== DEAD_MESSAGE_QUEUE &&
        (!info.autocreated || Number(info.nMessages) > 0 || (kind === "topic" && topicsInUse.has(name))),
    );
    const ready: Found[] = [];
    for (const one of wanted) {
      if (await this.#try(labelOf(one), () => target.prepare(one.here, attributesFor(one)))) ready.push(one);
    }
    let areSubscribed = true;
    for (const durable of durables) {
      areSubscribed =
        (await this.#try(titleOf(durable), () => this.#moveSubscription(durable, destinations))) && areSubscribed;
    }
    for (const one of ready) {
      const move = () => (one.here.kind === "queue" ? this.#moveQueue(one) : this.#moveDelayed(one, areSubscribed));
      if (await this.#try(labelOf(one), move)) await this.#try(labelOf(one), () => this.#finish(one));
    }
    // Last, since what has expired meanwhile has gone there.
    for (const dead of destinations.filter(({ there }) => there.name === DEAD_MESSAGE_QUEUE)) {
      await this.#try(labelOf(dead), () => this.#moveQueue(dead));
    }
    if (this.#isComplete) await target.manage("queue.delete", { name, ...CONFIRMED });
  }

  async #moveQueue({ there, here }: Found): Promise<void> {
    const mover = this.#mover!;
    const look = async () => (await this.#admin.destinations(there))[0] ?? {};
    const info = await look();
    const count = this.#count(`queue ${here.name}`, Number(info.nMessages));
    const address = `/queue/${here.name}`;
    const place = { key: address, address, isSubscription: false };
    const waiting = async () => {
      const { nMessages, nInDelayMessages = 0, nTxnMessages, nUnackMessages } = await look();
      return Number(nMessages) - Number(nInDelayMessages) - Number(nTxnMessages) - Number(nUnackMessages);
    };
    await this.#reconciled(
      count,
      async () => Number((await look()).nMessages),
      async () => {
        if (count.found === 0) return;
        checkAtRest(info, Number(info.nConsumers) > 0);
        await mover.drain(place, { consumer: about(there), meanBytes: meanBytesOf(info), waiting }, count);
        if (hasOnlyDelayed(await look())) await mover.takeDelayed(place, there, meanBytesOf(info), count);
      },
      async () => (await this.#target.manage("queue.show", { name: address })).messages,
    );
  }

  async #moveDelayed({ there, here }: Found, areSubscribed: boolean): Promise<void> {
    const look = async () => (await this.#admin.destinations(there))[0] ?? {};
    const info = await look();
    if (!Number(info.nInDelayMessages)) return;
    const count = this.#count(`topic ${here.name}, not due yet`, Number(info.nInDelayMessages));
    const address = `/topic/${here.name}`;
    await this.#reconciled(
      count,
      async () => Number((await look()).nInDelayMessages),
      async () => {
        if (!areSubscribed)
          throw new WaybillError("IN_USE", "Its delayed messages wait until every subscription is over.");
        if (hasOnlyDelayed(info))
          await this.#mover!.takeDelayed(
            { key: address, address, isSubscription: false },
            there,
            meanBytesOf(info),
            count,
          );
      },
      async () => (await this.#target.manage("topic.show", { name: address })).messages,
    );
  }

  /** Its messages pass through a queue, from which only an operator's move can reach one subscription. */
  async #moveSubscription(durable: Fields, destinations: readonly Found[]): Promise<void> {
    const [admin, target] = [this.#admin, this.#target];
    const topic = topicOf(durable);
    const look = async () =>
      Number((await admin.durables(topic)).find(({ uidString }) => uidString === durable.uidString)?.nMessages ?? 0);
    const count = this.#count(titleOf(durable), await look());
    // Opened with anything else than it was made with, Open MQ would replace it and drop its messages.
    const noLocal = await admin.isNoLocal(durable);
    if (noLocal === undefined)
      throw new WaybillError("NOT_SUPPORTED", "Open MQ does not say if it is no-local. Drain it there.");
    const [name, clientId, selector] = [durable.name, durable.clientID, Object(durable.consumer).selector].map(
      (text) => (typeof text === "string" ? text : undefined),
    );
    const shared = durable.isJMSShared === true;
    const id = await target.subscribe({
      topic: fromOpenMqName(topic),
      name: name!,
      clientId: clientId || undefined,
      selector,
      shared,
      noLocal: noLocal && Boolean(clientId),
    });
    this.#findings.add("carried", count.place, "It will belong to the first user who opens it.");
    const info = destinations.find(({ there }) => there.kind === "topic" && there.name === topic)?.info ?? {};
    const isLegacyShared = durable.isShared === true && !shared;
    const tap = {
      identity: clientId ? { JMQClientID: clientId, JMQShare: isLegacyShared } : undefined,
      consumer: {
        ...about({ kind: "topic", name: topic }),
        JMQDurableName: name,
        JMQSelector: selector,
        JMQNoLocal: noLocal,
        JMQJMSShare: shared,
        JMQShare: isLegacyShared,
      },
      meanBytes: meanBytesOf(info),
      waiting: look,
    };
    const stage = OWN_PREFIX + id;
    await this.#reconciled(
      count,
      look,
      async () => {
        const address = await target.prepareOwn(stage);
        if (count.found > 0) checkAtRest(info, durable.isActive === true);
        await this.#mover!.drain({ key: id, address, isSubscription: true }, tap, count);
        if (!isPattern(topic)) {
          const staged = await target.manage("queue.show", { name: stage });
          await target.checkRoom(`/topic/${fromOpenMqName(topic)}`, staged.messages, staged.bytes, id);
        }
        const { left, done } = await target.manage("message.move", {
          queue: address,
          to: `/subscription/${id}`,
          all: true,
          ...CONFIRMED,
        });
        if (left > 0) throw new WaybillError("REFUSED", done);
        await target.manage("queue.delete", { name: stage, ...CONFIRMED });
      },
      async () => (await target.manage("subscription.show", { id })).messages,
    );
  }

  async #finish(one: Found): Promise<void> {
    const { info, here } = one;
    await this.#target.finish(here, attributesFor(one));
    const subject = labelOf(one);
    if ("consumerFlowLimit" in attributesFor(one).settings) this.#findings.add("warnings", subject, FLOW_LIMIT_WARNING);
    if (info.validateXMLSchemaEnabled) this.#findings.add("left", subject, "Waybill does not validate XML.");
    if (info.destState) this.#findings.add("left", subject, "It was paused in Open MQ, and runs in Waybill.");
    if (Number(info.nProducers) > 0)
      this.#findings.add("warnings", subject, "It has producers in Open MQ. Stop them, and import again.");
  }

  /** Counts both sides afresh, however the work went. */
  async #reconciled(
    count: Count,
    inOpenMq: () => Promise<number>,
    work: () => Promise<void>,
    inWaybill: () => Promise<number>,
  ): Promise<void> {
    const failure = await work().then(
      () => undefined,
      (error) => (isFatal(error) ? Promise.reject(error) : error),
    );
    count.left = await inOpenMq();
    count.gone = Math.max(0, count.found - count.moved - count.earlier - count.left);
    count.inWaybill = await inWaybill();
    if (failure) throw failure;
    const missing = count.moved + count.earlier - count.inWaybill;
    if (missing > 0)
      this.#findings.add("warnings", count.place, `${missing} have since expired or been consumed in Waybill.`);
    if (count.left === 0) return;
    throw new WaybillError(
      "INCOMPLETE",
      `Open MQ still has ${counted(count.left, "message")}: new, or held by a transaction.`,
    );
  }

  #count(place: string, found: number): Count {
    const count = { place, found, moved: 0, earlier: 0, gone: 0, left: found, inWaybill: 0 };
    this.#counts.push(count);
    return count;
  }

  async #try(subject: string, work: () => Promise<void>): Promise<boolean> {
    try {
      await work();
      return true;
    } catch (error) {
      if (isFatal(error)) throw error;
      this.#leave(subject, (error as WaybillError).message);
      return false;
    }
  }

  #leave(subject: string, why: string): void {
    this.#isComplete = false;
    this.#findings.add("left", subject, why);
  }
}

function isFatal(error: unknown): boolean {
  return !(error instanceof WaybillError) || FATAL.test(error.code);
}

function found(info: Fields): Found[] {
  const there = {
    kind: Number(info.type) & DestinationType.topic ? "topic" : "queue",
    name: String(info.name),
  } as const;
  const isOwn = (Number(info.fulltype) & NOT_FOR_APPLICATIONS) !== 0 || /^(__JMQ|mq\.)/.test(there.name);
  if (isPattern(there.name) || (isOwn && there.name !== DEAD_MESSAGE_QUEUE)) return [];
  return [{ info, there, here: { kind: there.kind, name: fromOpenMqName(there.name) } }];
}

/** Open MQ's default limits refuse ordinary use, and one that was made on first use has no others. */
function attributesFor({ info, here }: Found): Attributes {
  const { settings, unlimited } = attributesOf(info, here.kind, info.autocreated ? Bit.useDmq : -1);
  const isChosen = ([key, value]: [string, unknown]) => DEFAULT_LIMITS[key] !== value;
  return { settings: Object.fromEntries(Object.entries(settings).filter(isChosen)), unlimited };
}

function labelOf({ here }: Found): string {
  return `${here.kind} ${here.name}`;
}

function topicOf(durable: Fields): string {
  return String(Object(durable.consumer).destination);
}

function titleOf(durable: Fields): string {
  return `subscription ${durable.name}${durable.clientID ? ` of ${durable.clientID}` : ""} on ${topicOf(durable)}`;
}

function meanBytesOf({ nMessageBytes, nMessages }: Fields): number {
  return Number(nMessageBytes) / Number(nMessages) || 0;
}

/** An uncommitted message could pass for a delayed one. */
function hasOnlyDelayed({ nInDelayMessages, nTxnMessages }: Fields): boolean {
  return Number(nInDelayMessages) > 0 && !Number(nTxnMessages);
}

function checkAtRest({ destState }: Fields, hasConsumers: boolean): void {
  if (hasConsumers)
    throw new WaybillError("IN_USE", "It has consumers in Open MQ, which would break its order. Stop them.");
  if (Number(destState) & Paused.consumption) {
    throw new WaybillError("PAUSED", "Its consumers are paused in Open MQ. Pause only its producers: -pst PRODUCERS.");
  }
}
