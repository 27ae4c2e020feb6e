// The operations as a node of a cluster answers them: for the whole cluster, whichever node is asked.

import type { Call, Handlers, Plan } from "../host.ts";
import { operationEntries } from "../table/index.ts";
import { bridgesAcross } from "./bridges.ts";
import { brokerAcross } from "./broker.ts";
import { clientsAcross } from "./clients.ts";
import { destinationsAcross } from "./destinations.ts";
import type { Dispatch } from "./dispatch.ts";
import { insightAcross } from "./insight.ts";
import { messagesAcross } from "./messages.ts";
import { clusterHandlers } from "./operations.ts";
import { requireDatabase } from "./parts.ts";
import { remotesAcross } from "./remotes.ts";
import { transactionsAcross } from "./transactions.ts";

/** The rest are about this node, or need nothing but the front. */
export function acrossCluster(dispatch: Dispatch, lone: Handlers): Handlers {
  const destinations = destinationsAcross(dispatch);
  return {
    ...lone,
    ...filesAcross(dispatch, lone),
    ...clusterHandlers(dispatch),
    ...brokerAcross(dispatch),
    ...destinations,
    ...remotesAcross(dispatch, destinations),
    ...bridgesAcross(dispatch),
    ...transactionsAcross(dispatch),
    ...messagesAcross(dispatch),
    ...clientsAcross(dispatch),
    ...insightAcross(dispatch),
  };
}

/** A change to users or objects is made in this node's files, and is in every node's by the time it is reported. */
function filesAcross(dispatch: Dispatch, lone: Handlers): Partial<Handlers> {
  const { files, view } = dispatch.cluster;
  if (files === undefined) return {};
  const share = async (call: Call, work: () => unknown): Promise<unknown> => {
    requireDatabase(dispatch.cluster);
    const output = await files.edit(work);
    const others = dispatch.nodes.filter((node) => node !== view.self);
    // One that fails to catch up now does so by itself, and says why not in its log.
    await dispatch.onNodes(call, "catchUp", { withFiles: true }, others).catch(() => {});
    return output;
  };
  const changes = operationEntries.filter(([name, { effect }]) => /^(user|object)\./.test(name) && effect !== "read");
  return Object.fromEntries(
    changes.map(([name, { effect }]) => {
      const handle = lone[name] as (input: unknown, call: Call) => unknown;
      const change = (input: unknown, call: Call) => share(call, () => handle(input, call));
      const destroy = async (input: unknown, call: Call): Promise<Plan<unknown>> => {
        const plan = (await handle(input, call)) as Plan<unknown>;
        return { warning: () => plan.warning(), run: () => share(call, () => plan.run()) };
      };
      return [name, effect === "destroy" ? destroy : change];
    }),
  );
}
