// Puts an exact number of messages into a queue of Waybill's, takes them out, or both.

import { amqpLoad, faultsOf, type LoadOptions, type LoadReport } from "../test/support/tools/amqp-load.ts";

export interface Login {
  ports: { amqp: number };
  user: string;
  password: string;
}

export const LONGEST_STAGE_SECONDS = 600;

export function loginOptions({ ports, user, password }: Login): LoadOptions {
  return { port: ports.amqp, user, password };
}

/** Throws unless all `count` moved without a fault. They are durable. */
export async function moveMessages(
  broker: Login,
  options: Partial<LoadOptions> & { count: number },
  cpu: number,
): Promise<LoadReport> {
  const client = await amqpLoad();
  const defaults = { durable: true, seconds: LONGEST_STAGE_SECONDS };
  const report = await client.run({ ...loginOptions(broker), ...defaults, ...options }, cpu);
  const moved = Math.max(report.accepted, report.received);
  const faults = [...faultsOf(report), ...(moved === options.count ? [] : [`${moved} of ${options.count} moved`])];
  if (faults.length > 0) throw new Error(faults.join(", "));
  return report;
}
