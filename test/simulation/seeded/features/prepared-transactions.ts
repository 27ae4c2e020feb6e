// A transaction manager prepares some transactions, finds them again after restarts, and decides each once.

import type { Client } from "../client.ts";
import { interrupt } from "../interruption.ts";
import type { Part } from "../part.ts";
import type { Transaction } from "../records.ts";
import type { Simulation } from "../simulation.ts";

const USER = { name: "app", admin: false };

interface Branch {
  readonly transaction: Transaction;
  /** Made once, and repeated until the broker has answered it. */
  commit?: boolean;
  isWaiting: boolean;
}

export default (simulation: Simulation): Part => {
  const { random } = simulation;
  const branches = new Set<Branch>();
  const decided = new Set<string>();
  const idle = () => [...branches].filter(({ isWaiting }) => !isWaiting);

  async function prepare(client: Client): Promise<void> {
    const transaction = client.transaction!;
    const branch: Branch = { transaction, isWaiting: true };
    client.transaction = undefined;
    transaction.state = "preparing";
    branches.add(branch);
    simulation.note(`${transaction.name} is being prepared`);
    transaction.handle!.prepare(transaction.name, (error) => {
      simulation.note(`${transaction.name} is ${error ? "refused" : "prepared"}`, error?.message);
      branch.isWaiting = false;
      transaction.state = "prepared";
      if (error) finish(branch);
    });
    if (random.chance(0.15)) await interrupt(simulation);
  }

  function finish(branch: Branch): void {
    const { transaction, commit } = branch;
    transaction.state = commit ? "committed" : "rolled back";
    if (commit) transaction.committed = simulation.now();
    branches.delete(branch);
    decided.add(transaction.name);
  }

  function decide(branch: Branch): void {
    const { transaction } = branch;
    branch.commit ??= random.chance(0.6);
    branch.isWaiting = true;
    transaction.state = branch.commit ? "committing" : "rolled back";
    simulation.note(`${transaction.name} is decided: ${transaction.state}`);
    simulation.broker.core.router.decide(transaction.name, branch.commit, USER, (error) => {
      simulation.check(!error, `${transaction.name} could not be decided: ${error?.message}`);
      simulation.reach(branch.commit ? "a prepared transaction committed" : "a prepared transaction rolled back");
      finish(branch);
    });
  }

  async function recover(): Promise<void> {
    const { core, clock } = simulation.broker;
    const xids = await clock.finish(new Promise<string[]>((resolve) => core.router.recover(USER, resolve)));
    simulation.note("the broker lists as prepared", xids);
    for (const xid of xids) simulation.check(!decided.has(xid), `${xid} is prepared again after it was decided`);
    for (const branch of branches) {
      const { name, state } = branch.transaction;
      const isListed = xids.includes(name);
      branch.isWaiting = false;
      simulation.check(isListed || state !== "prepared", `${name} was prepared, and is forgotten`);
      simulation.reach("a prepared transaction recovered", isListed);
      if (!isListed) finish(branch);
      else if (state === "preparing") branch.transaction.state = "prepared";
    }
  }

  const isPreparable = ({ transaction }: Client) =>
    transaction?.handle && transaction.sends.every(({ answer }) => answer);
  return {
    optional: true,
    reaches: ["committed", "rolled back", "recovered"].map((fate) => `a prepared transaction ${fate}`),
    actions: [
      [5, () => simulation.withAny(simulation.readyClients.filter(isPreparable), prepare)],
      [3, () => simulation.withAny(idle(), decide)],
    ],
    afterRestart: recover,
    async calmDown() {
      idle().forEach(decide);
      await simulation.broker.run();
      simulation.check(branches.size === 0, "a prepared transaction was never answered");
    },
  };
};
