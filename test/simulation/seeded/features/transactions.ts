// Clients work in local transactions, and commit, roll back or dawdle. Each takes effect wholly or not at all.

import { ScriptedCoordinator } from "../../scripted-coordinator.ts";
import type { Client } from "../client.ts";
import { excuses, isMissing, isOwed, mayHaveLapsed, wasSeen } from "../deductions.ts";
import { interrupt } from "../interruption.ts";
import type { Part } from "../part.ts";
import { type Delivery, LAG_MS, type Message, type Transaction } from "../records.ts";
import type { Simulation } from "../simulation.ts";

export default (simulation: Simulation): Part => {
  const { random } = simulation;
  const limits = { timeout: random.pick([1000, 60_000]), maxMessages: random.pick([8, 1000]) };
  const coordinators = new Map<Client, ScriptedCoordinator>();
  const declaring = new Set<Client>();
  const transactions: Transaction[] = [];
  const workers = () => simulation.readyClients.filter(({ transaction }) => transaction);

  function declare(client: Client): void {
    if (!coordinators.has(client)) coordinators.set(client, new ScriptedCoordinator(client.session));
    const coordinator = coordinators.get(client)!;
    if (client.transaction || declaring.has(client) || coordinator.link.credit === 0) return;
    const { answers } = coordinator.declare();
    declaring.add(client);
    client.when(
      () => answers.length > 0 && !client.hasLeft,
      () => {
        const [name, id] = [`tx${transactions.length}`, answers[0].transactionId];
        // Nothing in it is older than this, so it cannot time out sooner.
        const fragileFromMs = simulation.now().ms + limits.timeout;
        client.transaction = { name, id, state: "open", fragileFromMs, sends: [], acknowledgements: [] };
        transactions.push(client.transaction);
        declaring.delete(client);
        simulation.note(`${client.id} has declared ${name}`);
      },
    );
  }

  /** Marks a transaction that is over its size, or whose work may have been undone behind its back. */
  function judgeHealth(transaction: Transaction): void {
    const { sends, acknowledgements } = transaction;
    const reporting = (messages: Message[]) => messages.filter(({ asksForReports }) => asksForReports);
    const arrivals = reporting(sends).flatMap((message) => simulation.backlogs.filter(({ admits }) => admits(message)));
    const reports = arrivals.length + reporting(acknowledgements.map(({ message }) => message)).length;
    const isTooLarge = sends.length + acknowledgements.length + reports > limits.maxMessages;
    const isSpoilt =
      sends.some(({ destination }) => destination.deleted) ||
      acknowledgements.some((delivery) => delivery.consumer.backlog.ended || mayHaveLapsed(simulation, delivery));
    if (isTooLarge || isSpoilt) transaction.fragileFromMs = 0;
  }

  function discharge(client: Client, fail: boolean): void {
    const transaction = client.transaction!;
    judgeHealth(transaction);
    client.transaction = undefined;
    transaction.state = fail ? "rolled back" : "committing";
    simulation.note(`${client.id} ${fail ? "rolls back" : "commits"} ${transaction.name}`);
    simulation.reach("a rollback", fail && transaction.acknowledgements.length > 0);
    const { answers } = coordinators.get(client)!.discharge(transaction.id, fail);
    if (fail) return;
    client.when(
      () => answers.length > 0,
      () => {
        const { error } = answers[0];
        simulation.note(`${transaction.name} is ${error ? "refused" : "committed"}`, error);
        const mayFail = simulation.now().ms + LAG_MS >= transaction.fragileFromMs;
        simulation.check(!error || mayFail, `${transaction.name} failed without cause: ${error?.description}`);
        const hadRefusal = transaction.sends.some(({ answer }) => answer?.accepted === false);
        simulation.check(error || !hadRefusal, `${transaction.name} committed though a send was refused`);
        transaction.state = error ? "rolled back" : "committed";
        if (!error) transaction.committed = simulation.now();
        simulation.reach("a commit that failed", error);
        simulation.reach("a transaction that timed out", error?.condition === "amqp:transaction:timeout");
        simulation.reach("a commit", !error && transaction.sends.length > 0 && transaction.acknowledgements.length > 0);
      },
    );
  }

  async function end(client: Client): Promise<void> {
    const { sends, acknowledgements } = client.transaction!;
    const work = sends.length + acknowledgements.length;
    if (work === 0 && random.chance(0.8)) return;
    const fail = random.chance(0.25);
    discharge(client, fail);
    if (!fail && work > 1 && random.chance(0.2)) await interrupt(simulation);
  }

  function cameBack(delivery: Delivery): boolean {
    const { message, consumer } = delivery;
    return (
      consumer.backlog.lastDelivery(message) !== delivery ||
      (consumer.backlog.isQueue && message.deadLetters.length > 0)
    );
  }

  /** The commit was never answered, so either result will do, but not a mix. */
  function checkAllOrNothing({ name, sends, acknowledgements }: Transaction): void {
    const stayedAway = (delivery: Delivery) => {
      const { message, consumer } = delivery;
      if (cameBack(delivery) || message.deadLetters.length > 0 || !isOwed(message, consumer.backlog)) return false;
      return excuses(simulation, message, consumer.backlog).length === 0;
    };
    const done = [
      ...sends.filter((message) => wasSeen(simulation, message)),
      ...acknowledgements.filter(stayedAway).map(({ message }) => message),
    ].map(({ serial }) => `#${serial}`);
    const undone = [
      ...sends.filter((message) => simulation.backlogs.some((backlog) => isMissing(simulation, message, backlog))),
      ...acknowledgements.filter(cameBack).map(({ message }) => message),
    ].map(({ serial }) => `#${serial}`);
    simulation.check(done.length === 0 || undone.length === 0, `${name} took effect for ${done} but not for ${undone}`);
    simulation.reach("a commit in doubt that took effect", done.length > 1);
    simulation.reach("a commit in doubt that did not", undone.length > 1);
  }

  simulation.settings.transactions = limits;
  return {
    optional: true,
    reaches: [
      "a commit",
      "a rollback",
      "a commit that failed",
      "a transaction that timed out",
      "a commit in doubt that took effect",
      "a commit in doubt that did not",
    ],
    actions: [
      [20, () => simulation.withAny(simulation.readyClients, declare)],
      [14, () => simulation.withAny(workers(), end)],
    ],
    afterStep() {
      for (const { transaction } of simulation.clients) if (transaction) judgeHealth(transaction);
    },

    async calmDown() {
      for (const client of workers()) discharge(client, random.chance(0.5));
      await simulation.broker.run();
    },
    audit() {
      for (const transaction of transactions) if (transaction.state === "committing") checkAllOrNothing(transaction);
    },
  };
};
