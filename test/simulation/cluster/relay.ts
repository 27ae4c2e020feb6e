// Puts a link between a lone broker's sessions and its router, so that any scenario runs through the remote shard.

import { WaybillError } from "../../../src/base/errors.ts";
import { Links } from "../../../src/cluster/link/links.ts";
import type { SimulatedBroker } from "../simulated-broker.ts";
import { ProcessClock } from "./process-clock.ts";
import { SimulatedNetwork } from "./simulated-network.ts";

const NAMES = ["owner", "relay"];

export async function relaySessions(broker: SimulatedBroker): Promise<void> {
  const { clock, random } = broker;
  const { router } = broker.core;
  const network = new SimulatedNetwork(clock, random);
  const host = { name: "both", clock: new ProcessClock(clock) };
  const accepts = new Map();
  const nodes = new Map(NAMES.map((name) => [name, { name, incarnation: 1, state: "live", link: { host: name } }]));
  const shards = new Map([["shard", { name: "shard", owner: "owner", epoch: 1, state: "serving" }]]);
  let made = 0;
  const [, relay] = NAMES.map((self) => {
    const watch = (watcher) => {
      if (self === "owner") queueMicrotask(() => watcher.onShardOpened({ name: "shard", epoch: 1, router }));
      return () => {};
    };
    return new Links({
      view: { self, nodes, shards, watch, refresh() {}, reportLink() {} },
      registry: { space: () => ({ list() {}, claim() {} }) },
      network: {
        serve: (_secret, accept) => accepts.set(self, accept),
        dial: (to, _secret, open) => network.connect(host, host, open, (far) => accepts.get(to.host)(far)),
      },
      // Its timers end with the router's.
      clock: router.clock,
      logger: router.logger,
      secret: "secret",
      randomBytes: (count) => Buffer.alloc(count, made++),
      uniqueName: () => `${clock.now()}-${made++}`,
    });
  });
  const shard = relay.shard("shard");
  await clock.finish(new Promise((resolve) => shard.recover({ name: "", admin: true }, resolve)));

  // In a cluster it is the front that claims client ids.
  const claim = router.connect.bind(router);
  router.connect = (details, reply) =>
    claim(details, (claimant) => {
      if (claimant instanceof WaybillError) return reply(claimant);
      router.clients.delete(claimant.number);
      shard.connect(details, (client) => {
        const close = client.close.bind(client);
        client.close = () => {
          claimant.close();
          close();
        };
        reply(client);
      });
    });
}
