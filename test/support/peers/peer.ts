// What tests and the benchmark need from any broker that they compare: Waybill or a rival.

import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

export interface Destination {
  name: string;
  topic: boolean;
  /** Whether a confirm must mean that the message is on the disk. */
  durable: boolean;
  consumers: number;
  /** Through which service it is used, if not plain AMQP. */
  service?: string;
}

export interface PeerOptions {
  /** Pins the broker, with all its threads, to this CPU. */
  cpu?: number;
  /** Named ahead because not every broker creates them on first use. */
  destinations: readonly Destination[];
  /** By `_AMQ_DUPL_ID`, if it can. */
  detectsDuplicates?: boolean;
  /** Set up to start cheaply, for a test, instead of to run fast. */
  isBrief?: boolean;
}

export interface Peer extends AsyncDisposable {
  /** As the running broker gives it. */
  readonly version: string;
  readonly pid: number;
  readonly port: number;
  /** By the name that Waybill gives the service. */
  readonly otherPorts?: Readonly<Record<string, number>>;
  readonly user: string;
  readonly password: string;
  /** Where producers send and consumers receive. A `%d` stands for the number of each. */
  addressesOf(destination: Destination): { address: string; source: string };
}

export const LOOPBACK = "127.0.0.1";

/** Below the ports that the system hands out, so that no other test is given one while its program restarts. */
const [FIRST_PORT, END_PORT] = [10_000, 32_000];

/** Distinct loopback ports that were free a moment ago, for programs that cannot choose their own. */
export async function freePorts(count: number): Promise<number[]> {
  const ports = new Set<number>();
  while (ports.size < count) {
    const port = randomInt(FIRST_PORT, END_PORT);
    const server = createServer().listen(port, LOOPBACK);
    try {
      await once(server, "listening");
    } catch (error) {
      if (error.code === "EADDRINUSE") continue;
      throw error;
    }
    await once(server.close(), "close");
    ports.add(port);
  }
  return [...ports];
}
