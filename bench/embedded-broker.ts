// Runs Waybill as a pinned process that also takes the commands which only the embedded API has.

import { fileURLToPath } from "node:url";
import { loadSettings } from "../src/config/load-settings.ts";
import { AS_NPM_START } from "../test/support/broker-process.ts";
import { Child } from "../test/support/tools/child.ts";
import type { WaybillOptions } from "./brokers.ts";
import type { Login } from "./move-messages.ts";

export interface EmbeddedBrokerOptions extends WaybillOptions {
  dataDir: string;
  cpu: number;
  /** As in the settings file. */
  destinations: readonly object[];
}

/** Takes one command at a time. */
export interface EmbeddedBroker extends Login, AsyncDisposable {
  messagesIn(queue: string): Promise<number>;
  purge(queue: string): Promise<number>;
}

const MAIN = fileURLToPath(new URL("embedded-broker-main.js", import.meta.url));
const LONGEST_COMMAND_MS = 600_000;

export async function startEmbeddedBroker(options: EmbeddedBrokerOptions): Promise<EmbeddedBroker> {
  const { dataDir, cpu, destinations, nodeFlags = [], settings = {} } = options;
  const set = Object.entries(settings).map(([key, value]) => `${key}=${value}`);
  const loaded = { ...(await loadSettings({ directory: dataDir, set })), destinations, services: undefined };
  const words = [...AS_NPM_START, ...nodeFlags, MAIN, dataDir, JSON.stringify(loaded)];
  const child = new Child(process.execPath, words, { cpu, ipc: true });

  const answer = async <T>(goal: string): Promise<T> => {
    const { result, error } = await child.nextMessage<{ result: T; error?: string }>(goal, LONGEST_COMMAND_MS);
    if (error !== undefined) throw new Error(`Waybill could not ${goal}: ${error}`);
    return result;
  };
  const ask = <T>(method: string, queue: string) => {
    child.send({ method, address: `/queue/${queue}` });
    return answer<T>(`answer ${method}() on ${queue}`);
  };
  return {
    ...(await answer<Login>("start")),
    messagesIn: async (queue) => (await ask<{ messages: number }>("counts", queue)).messages,
    purge: (queue) => ask<number>("purge", queue),
    // A clean stop, which also lets --cpu-prof write its file.
    async [Symbol.asyncDispose]() {
      if ((await child.stop()).code !== 0) throw child.failure("did not stop cleanly");
    },
  };
}
