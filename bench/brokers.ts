// The brokers that the benchmark can run, behind one interface.

import { about } from "../src/base/about.ts";
import { type BrokerProcess, type BrokerProcessOptions, startBrokerProcess } from "../test/support/broker-process.ts";
import { installArtemis, startArtemis } from "../test/support/peers/artemis.ts";
import type { Peer, PeerOptions } from "../test/support/peers/peer.ts";
import { installRabbitMq, startRabbitMq } from "../test/support/peers/rabbitmq.ts";

export type WaybillOptions = Pick<BrokerProcessOptions, "nodeFlags" | "settings">;

export interface Broker {
  name: string;
  /** Unmeasured load before the first run, shared between the loads. */
  warmupSeconds: number;
  install?(): Promise<unknown>;
  start(options: PeerOptions & WaybillOptions): Promise<Peer>;
}

export const BROKERS = {
  // V8 compiles after so many calls, which the loads of large or single messages take seconds to make.
  waybill: { name: "Waybill", warmupSeconds: 44, start: startWaybill },
  rabbitmq: { name: "RabbitMQ", warmupSeconds: 7, install: installRabbitMq, start: startRabbitMq },
  // The JVM compiles on the core that also serves the load, and takes most of a minute to reach full speed.
  artemis: { name: "Artemis", warmupSeconds: 99, install: installArtemis, start: startArtemis },
} satisfies Record<string, Broker>;

export type BrokerId = keyof typeof BROKERS;
export const BROKER_IDS = Object.keys(BROKERS) as BrokerId[];

async function startWaybill({ cpu, nodeFlags, settings }: PeerOptions & WaybillOptions): Promise<Peer> {
  const broker = await startBrokerProcess({ cpu, nodeFlags, settings });
  return {
    ...peerOf(broker),
    async [Symbol.asyncDispose]() {
      await using _ = broker;
      // A clean stop lets --cpu-prof write its file.
      const { code } = await broker.stop();
      if (code !== 0) console.error(`Waybill did not stop cleanly. Its last output:\n${broker.output().slice(-8000)}`);
    },
  };
}

export function peerOf({ pid, ports, user, password }: BrokerProcess): Omit<Peer, typeof Symbol.asyncDispose> {
  const version = `${about.version} (Node ${process.versions.node})`;
  const addressesOf: Peer["addressesOf"] = ({ name }) => ({ address: name, source: name });
  return { version, pid, port: ports.amqp, otherPorts: ports, user, password, addressesOf };
}
