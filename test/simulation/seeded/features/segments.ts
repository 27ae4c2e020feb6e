// Groups of segmented messages arrive in any order, and are consumed under get options. Nothing comes before its
// options allow, all comes in the end, and the reports on each message join into one.

import { COA, COD, fieldsOf } from "../../mq.ts";
import { within } from "../../scripted-coordinator.ts";
import type { ScriptedLink } from "../../scripted-peer.ts";
import type { Part } from "../part.ts";
import { type Group, type Item, itemName, LARGEST_SEGMENT, makeGroup, type Send } from "../segmented-groups.ts";
import { declareQueues, SideClient } from "../side-client.ts";
import type { Simulation } from "../simulation.ts";

const [QUEUE, RECEIPTS] = ["parts", "part-receipts"];
const ADMIN = { name: "admin", admin: true };
const ACCEPTED = { kind: "accepted" };
const ENDS = ["commit", "roll back", "prepare"];
const MODES = ["complete", "all-segments", "all-messages", "complete,all-messages"]
  .flatMap((mode) => [mode, `${mode},logical-order`])
  .concat("logical-order");

interface Worker {
  readonly client: SideClient;
  readonly sender: ScriptedLink;
  readonly receiver: ScriptedLink;
  readonly held: { item: Item; received: object }[];
  last?: Group;
}

export default (simulation: Simulation): Part => {
  const { random, settings } = simulation;
  const get = random.pick(MODES);
  const report = random.pick([COD, COA | COD]);
  const groups: Group[] = [];
  const workers: Worker[] = [];
  let branches = 0;
  const live = () => workers.filter(({ client }) => client.isLive);
  const maySend = ({ sender }: Worker) => sender.detached === undefined;
  const unconfirmed = () => groups.flatMap(({ sends }) => sends).filter(({ state }) => state !== "confirmed");
  // The other parts would not know these messages if they died.
  declareQueues(simulation, { name: QUEUE, maxMessageSize: LARGEST_SEGMENT, maxAttempts: 1000 }, { name: RECEIPTS });

  function connect(): void {
    const client = new SideClient(simulation);
    client.coordinate();
    const receiver = client.session.receiver(`${QUEUE}?get=${get}`, random.pick([1, 3, 50]));
    const worker: Worker = { client, receiver, sender: client.session.sender(QUEUE), held: [] };
    simulation.note(`worker ${workers.push(worker) - 1} attaches with ${get}`);
    client.watch(() => receiver.messages.splice(0).forEach((received) => void onDelivery(worker, received)));
  }

  function onDelivery(worker: Worker, received): void {
    const group = groups[Number(received.fields.groupId)];
    const name = itemName(group.id, ...fieldsOf([received], "number", "offset")[0]);
    const item = group.items.find((candidate) => candidate.name === name);
    const check = (holds: unknown, fault: string) => simulation.check(holds, `part ${name} came ${fault} under ${get}`);
    simulation.note(`worker ${workers.indexOf(worker)} gets part ${name}`);
    check(item?.body.equals(received.body), "damaged");
    if (item === undefined) return;
    check(item.ack !== "confirmed", "again after it was accepted");
    check(!live().some(({ held }) => held.some((other) => other.item === item)), "while it was held");
    const awaited = get.includes("all-messages") ? group.sends : get === "logical-order" ? [] : item.sends;
    check(
      awaited.every(({ state }) => state),
      "before the rest was sent",
    );
    if (get.includes("logical-order")) {
      const { last = group } = worker;
      check(
        group.items.slice(0, group.items.indexOf(item)).every(({ wasSeen }) => wasSeen),
        "out of order",
      );
      check(last === group || last.wasGivenBack || last.items.at(-1)!.wasSeen, `in the middle of group ${last.id}`);
    }
    simulation.reach(`a part under ${get} after a crash`, simulation.now().crashes > 0);
    Object.assign(item, { wasSeen: true, ack: undefined });
    worker.last = group;
    worker.held.push({ item, received });
  }

  function send({ client, sender }: Worker, one: Send): void {
    if (sender.credit <= 0) return;
    simulation.note(`part ${one.name} is sent`);
    one.state = "sent";
    client.onAnswer(sender.send(one.bytes), (isAccepted) => {
      if (isAccepted) one.state = "confirmed";
    });
  }

  function sendAny(worker: Worker): void {
    // Under a limit on the whole broker, incomplete messages could leave no room for their own rest.
    if (unconfirmed().length < 5 && !settings.limits)
      groups.push(makeGroup(random, `${groups.length}`, get.includes("complete"), report, RECEIPTS));
    worker.client.askForTransaction();
    for (let i = 0; i < 3; i++) simulation.withAny(unconfirmed(), (one) => send(worker, one));
  }

  function settle({ client, receiver, held }: Worker, how: string, index = 0): void {
    const id = ENDS.includes(how) ? client.takeTransaction() : undefined;
    const [{ item, received }] = held.splice(index, 1);
    const confirm = (isAccepted: boolean) => void (isAccepted && Object.assign(item, { ack: "confirmed" }));
    simulation.note(`part ${item.name} is settled: ${how}`, id && "in a transaction");
    simulation.reach(`a part in a transaction: ${how}`, id);
    if (how !== "accept") item.group.wasGivenBack = true;
    if (how === "released" || how === "modified") {
      receiver.settle(received, { kind: how, deliveryFailed: true });
      return;
    }
    if (id === undefined || how !== "roll back") item.ack = "sent";
    receiver.settle(received, id ? within(id, ACCEPTED) : ACCEPTED, id !== undefined);
    if (id === undefined) client.onAnswer(received, confirm);
    else if (how === "prepare") client.coordinate().ask("prepare", id, `part-${branches++}`);
    else if (how === "commit") client.onAnswer(client.coordinate().discharge(id, false), confirm);
    else client.coordinate().discharge(id, true);
  }

  function work(worker: Worker): void {
    const { held, receiver } = worker;
    for (let left = random.between(1, 3); left > 0 && held.length > 0; left--) {
      const how = random.chance(0.6) ? "accept" : random.pick(["released", "modified", ...ENDS]);
      settle(worker, how, random.chance(0.8) ? 0 : random.below(held.length));
    }
    worker.client.askForTransaction();
    receiver.grant(Math.max(receiver.granted, random.pick([0, 1, 3, 50])));
  }

  function decide(): void {
    const { router } = simulation.broker.core;
    for (const xid of router.transactions.recover(ADMIN).filter((name) => name.startsWith("part-"))) {
      const commit = random.chance(0.7);
      simulation.note(`${xid} is decided: ${commit}`);
      router.decide(xid, commit, ADMIN, () => {});
    }
  }

  async function judgeReports(): Promise<void> {
    const reports = await simulation.broker.drain(`${RECEIPTS}?get=complete`);
    const told = reports.map((one) => `${one.fields.groupId},${fieldsOf([one], "number", "feedback", "length")}`);
    const codes = report & COA ? [259, 260] : [260];
    const due = groups.flatMap(({ id, sizes }) =>
      sizes.flatMap((size, i) => codes.map((code) => `${[id, i + 1, code, size]}`)),
    );
    simulation.check(
      `${told.sort()}` === `${due.sort()}`,
      `the reports on parts are ${told.join(" ")}, not ${due.join(" ")}`,
    );
  }

  return {
    optional: true,
    reaches: [
      ...MODES.map((mode) => `a part under ${mode} after a crash`),
      ...ENDS.map((end) => `a part in a transaction: ${end}`),
    ],
    actions: [
      [5, () => live().length < 2 && connect()],
      [10, () => simulation.withAny(live(), sendAny)],
      [12, () => simulation.withAny(live(), work)],
      [1, () => simulation.withAny(live(), ({ client }) => client.leave(random.chance(0.5)))],
      [1, decide],
    ],
    // Those that are attached stay, since a new consumer would look at every row afresh and hide a lost offer.
    async beforeDraining() {
      if (!live().some(maySend)) connect();
      await simulation.broker.run();
    },
    drain() {
      decide();
      for (const one of unconfirmed()) send(live().find(maySend)!, one);
      for (const worker of live()) {
        while (worker.held.length > 0) settle(worker, "accept");
        worker.receiver.grant(1000);
      }
    },
    async audit() {
      const stuck = groups.flatMap(({ items }) => items).find(({ ack }) => ack === undefined);
      simulation.check(stuck === undefined, `part ${stuck?.name} never came under ${get}`);
      await judgeReports();
      for (const name of [QUEUE, RECEIPTS]) {
        const { messages } = simulation.broker.control(name).counts();
        simulation.check(messages === 0, `${name} is left with ${messages} messages under ${get}`);
      }
    },
    cleanUp: () => live().map(({ client }) => client.leave(true)),
  };
};
