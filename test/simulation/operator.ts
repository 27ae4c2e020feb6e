// Management of a simulated broker. Every answer is checked against the table.

import { z } from "zod";
import { createManagement } from "../../src/assembly/management.ts";
import { answerPeers } from "../../src/manage.ts";
import { type Manage, operations } from "../../src/management/table/index.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";

const operators = new WeakMap<SimulatedBroker, Manage>();

/** Its requests get on only while the broker's clock runs. */
export function operatorOf(broker: SimulatedBroker): Manage {
  // A node asks the others, which must be listening.
  for (const node of broker.cluster?.running ?? []) makeOperator(node);
  return makeOperator(broker);
}

function makeOperator(broker: SimulatedBroker): Manage {
  if (!operators.has(broker)) {
    const { cluster } = broker.core;
    const listener = { connections: 0, maxConnections: 10, isAccepting: true };
    const counts = broker.core.counts.get("amqp");
    const management = createManagement({
      router: broker.core.router,
      cluster,
      settings: broker.settings,
      services: [{ name: "amqp", title: "AMQP", url: "amqp://simulated", isAdmin: false, listener, counts }],
      directory: undefined,
      supervisor: undefined,
      version: "test",
      startedAt: broker.clock.now(),
      memory: () => ({ usedBytes: 0, share: broker.memoryShare }),
      stop() {},
    });
    if (cluster !== undefined) answerPeers(cluster.peers, async () => management);
    operators.set(broker, management.as({ user: "oncall", peer: "desk" }));
  }
  return operators.get(broker)!;
}

/** Runs the clock until the operation has ended. One that destroys is confirmed, unless the input says otherwise. */
export async function manage(broker: SimulatedBroker, name, input = {}) {
  const { effect, output } = operations[name];
  const asked = effect === "destroy" ? { confirm: true, ...input } : input;
  const answer = await broker.clock.finish(operatorOf(broker)(name, asked));
  return z.strictObject(output.shape).parse(answer);
}

export async function refusalOf(broker: SimulatedBroker, name, input = {}) {
  const error = await manage(broker, name, input).then(
    () => undefined,
    (thrown) => thrown,
  );
  if (error?.name !== "WaybillError") throw error ?? new Error(`${name} was not refused.`);
  return `${error.code}: ${error.message}`;
}

/** The refs of a queue's messages, by their previews. */
export async function refsOf(broker: SimulatedBroker, queue: string, previews: Iterable<string>): Promise<string[]> {
  const { items } = await manage(broker, "message.list", { queue, limit: 1000 });
  return Array.from(previews, (wanted) => items.find(({ preview }) => preview.startsWith(wanted)).ref);
}

export async function previewsOf(broker: SimulatedBroker, queue: string, input = {}): Promise<string> {
  const { items } = await manage(broker, "message.list", { queue, ...input });
  return items.map(({ preview }) => preview[0]).join("");
}
