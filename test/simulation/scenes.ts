// Steps and summaries that the scripted tests share.

import { scalar } from "../../src/amqp/values.ts";
import { define } from "../../src/router/definitions.ts";
import { type MessageParts, message } from "./messages.ts";
import { Random } from "./random.ts";
import { ScriptedCoordinator, within } from "./scripted-coordinator.ts";
import type { ScriptedLink, ScriptedSession } from "./scripted-peer.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { SimulatedClock } from "./simulated-clock.ts";

export const DMQ = "mq.sys.dmq";
export const ACCEPTED = { kind: "accepted" };
export const RELEASED = { kind: "released" };
export const REJECTED = { kind: "rejected" };
export const FAILED = { kind: "modified", deliveryFailed: true };
export const LIMIT_EXCEEDED = "amqp:resource-limit-exceeded";

export const bodiesOf = (messages) => messages.map(({ body }) => body);

/** Each body with its delivery count. */
export const summary = (messages) => messages.map(({ body, deliveryCount }) => `${body}:${deliveryCount}`);

/** Each dead message's body with the reason for its death. */
export const deaths = (messages) =>
  messages.map(({ body, properties }) => `${body}:${properties.JMS_SUN_DMQ_UNDELIVERED_REASON}`);

/** The condition of a refusal, else the kind of the outcome. */
export function verdict(state): string | undefined {
  const outcome = state?.outcome ?? state;
  return outcome?.error?.condition ?? outcome?.kind;
}

/** One message for each letter. */
export const lettered = (letters: string, parts: MessageParts = {}) => [...letters].map((body) => message(body, parts));

export const numbered = (count: number, parts: MessageParts = {}) =>
  Array.from({ length: count }, (_, i) => message(`${i}`, parts));

export const delayed = (ms: number) => ({ annotations: { "x-opt-delivery-delay": scalar("long", BigInt(ms)) } });

/** A broker whose queue `q` has these settings and messages. */
export async function withQueue(entry = {}, messages: Buffer[] = [], settings = {}): Promise<SimulatedBroker> {
  const broker = await SimulatedBroker.start({ settings: { destinations: [{ name: "q", ...entry }], ...settings } });
  if (messages.length > 0) await broker.send("q", ...messages);
  return broker;
}

/** A consumer on a connection of its own, which has had time to be served. */
export async function consumer(broker: SimulatedBroker, terminus, credit = 100, open = {}, fields = {}) {
  const receiver = broker.session(open).receiver(terminus, credit, fields);
  await broker.run();
  return receiver;
}

export const depth = (broker: SimulatedBroker, name: string) => broker.control(name).counts().messages;

/** The store's rows, without the ages of queues, which stay for up to a minute after their messages. */
export function rowsLeft({ core }: SimulatedBroker): number {
  const { rowCount, byId } = core.store.tables;
  const ages = [...byId.values()].find(({ definition }) => definition === define({ type: "ages" }));
  return rowCount - (ages?.count ?? 0);
}

export async function browse(broker: SimulatedBroker, address: string) {
  return (await consumer(broker, { address, distributionMode: "copy" })).messages;
}

export async function producer(broker: SimulatedBroker, terminus, open = {}): Promise<ScriptedLink> {
  const sender = broker.session(open).sender(terminus);
  await broker.run();
  return sender;
}

/** Settles the latest delivery of a body, and gives the broker time to act. */
export async function settle(broker: SimulatedBroker, receiver: ScriptedLink, body: string, state: object = ACCEPTED) {
  receiver.settle(
    receiver.messages.findLast((received) => received.body === body),
    state,
  );
  await broker.run();
}

export async function beginTransaction(
  broker: SimulatedBroker,
  session: ScriptedSession,
  outcomes?: string[],
  fields = {},
) {
  const coordinator = new ScriptedCoordinator(session, outcomes, fields);
  await broker.until(() => coordinator.link.credit > 0);
  const { answers } = coordinator.declare();
  await broker.until(() => answers.length > 0);
  const id = answers[0].transactionId;
  const discharge = async (fail: boolean) => {
    const command = coordinator.discharge(id, fail);
    await broker.run();
    return verdict(command.answers[0]);
  };
  return {
    id,
    coordinator,
    send: (sender: ScriptedLink, bytes: Buffer) => sender.send(bytes, { state: within(id) }),
    accept: (receiver: ScriptedLink, received, settled = true) =>
      receiver.settle(received, within(id, ACCEPTED), settled),
    commit: () => discharge(false),
    rollBack: () => discharge(true),
    async prepare(xid: string) {
      coordinator.ask("prepare", id, xid);
      await broker.run();
    },
  };
}

/** Decides a prepared transaction, from a new connection. */
export async function decide(broker: SimulatedBroker, xid: string, commit: boolean): Promise<void> {
  (await beginTransaction(broker, broker.session())).coordinator.ask("decide", xid, commit);
  await broker.run();
}

/** Brokers on what a power cut would have left, several times over, at each change to the disk during `act` and after. */
export async function* afterEachCut(
  broker: SimulatedBroker,
  act: () => unknown,
  times = 12,
): AsyncGenerator<SimulatedBroker> {
  const disks = [];
  const cut = () => {
    for (let i = 0; i < times; i++)
      disks.push(broker.disk.afterPowerCut(new SimulatedClock(), new Random(disks.length)));
  };
  broker.disk.onChange = cut;
  await act();
  await broker.run();
  cut();
  broker.disk.onChange = () => {};
  for (const left of disks) {
    const disk = (clock, random) => left.afterKill(clock, random);
    yield SimulatedBroker.start({ ...broker.options, epoch: broker.clock.now(), disk });
  }
}
