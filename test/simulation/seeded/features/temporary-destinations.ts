// Clients make temporary queues, to which anyone sends, and which end with their link or connection.

import type { ScriptedLink } from "../../scripted-peer.ts";
import type { Client } from "../client.ts";
import { queueOf } from "../destinations.ts";
import type { Part } from "../part.ts";
import type { Backlog, Destination } from "../records.ts";
import type { Simulation } from "../simulation.ts";

export default (simulation: Simulation): Part => {
  const makers = new Map<Backlog, ScriptedLink>();
  const live = () => [...makers.keys()].filter(({ ended }) => !ended);

  function make(owner: Client): void {
    if (live().length > 0) return;
    const link = owner.session.sender({ dynamic: true, capabilities: ["temporary-queue"] });
    owner.when(
      () => link.attached,
      () => {
        if (link.attached.target === undefined) return;
        const { address } = link.attached.target;
        const name = address.replace("/queue/", "");
        const destination: Destination = { name, address, kind: "queue", origin: "temporary", entry: {}, owner };
        const backlog = Object.assign(queueOf(destination, simulation.now()), { lasting: false });
        simulation.note(`${owner.id} has made ${address}`);
        simulation.destinations.push(destination);
        simulation.backlogs.push(backlog);
        makers.set(backlog, link);
        sweep();
      },
    );
    owner.when(
      () => link.condition,
      () => simulation.judgeRefusal(link.detached.error, undefined),
    );
  }

  function markDeleted(backlog: Backlog): void {
    backlog.ended = true;
    backlog.destination!.deleted = true;
  }

  function remove(backlog: Backlog): void {
    if (!backlog.destination!.owner!.isReady) return;
    simulation.note(`${backlog.name} is deleted`);
    markDeleted(backlog);
    makers.get(backlog)!.detach();
  }

  function sweep(): void {
    for (const backlog of live()) if (backlog.destination!.owner!.hasLeft) markDeleted(backlog);
  }

  return {
    optional: true,
    reaches: ["a message from a temporary queue", "amqp:not-found", "amqp:resource-deleted"],
    actions: [
      [2, () => simulation.withAny(simulation.readyClients, make)],
      [1, () => simulation.withAny(live(), remove)],
    ],
    afterStep: sweep,
    explainsRefusal(condition, destination) {
      sweep();
      const isGone = destination?.deleted === true && ["amqp:not-found", "amqp:resource-deleted"].includes(condition);
      simulation.reach(condition, isGone);
      return isGone;
    },
    onAnswer({ destination: { owner }, sent, answer, serial }) {
      if (owner && sent.restarts > owner.restarts)
        simulation.check(!answer!.accepted, `#${serial} was accepted by a temporary queue from before a restart`);
    },
    onDelivery: ({ message }) => simulation.reach("a message from a temporary queue", message.destination.owner),
  };
};
