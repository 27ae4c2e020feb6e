// A Waybill process that tests in another language can restart, on the same port and with the same data.
// They POST to /stop or /kill on the control port, and the answer is the new broker's local password.

import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { copyFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { type BrokerProcessOptions, startBrokerProcess, waybillCommand } from "../support/broker-process.ts";
import { freePorts, LOOPBACK } from "../support/peers/peer.ts";
import { scratchDirectory } from "../support/tools/paths.ts";
import { loginEnvironment } from "./clients/programs.ts";

const ORDINARY_USER = "application";

export interface RestartableBroker extends AsyncDisposable {
  /** Tells a program the ports, the administrator's login, and a login that outlasts restarts. */
  readonly environment: NodeJS.ProcessEnv;
  /** Rejects unless the broker was still running and ends in order. */
  stop(): Promise<void>;
}

export interface RestartableOptions {
  /** Those whose ports stay the same, besides `amqp`. Programs find each in a variable such as `WEB_PORT`. */
  readonly services?: readonly string[];
  readonly settings?: BrokerProcessOptions["settings"];
  /** Adds to the data directory before the first start. */
  prepare?(directory: string): Promise<unknown>;
}

export async function startRestartableBroker(
  settingsFile: string,
  options: RestartableOptions = {},
): Promise<RestartableBroker> {
  const data = scratchDirectory("restartable");
  copyFileSync(settingsFile, join(data.path, "waybill.yaml"));
  const ordinaryPassword = randomUUID();
  const addUser = [waybillCommand, "user", "add", ORDINARY_USER, "--password-stdin", "--data", data.path];
  execFileSync(process.execPath, addUser, { input: ordinaryPassword });

  await options.prepare?.(data.path);

  const names = ["amqp", ...(options.services ?? [])];
  const ports = await freePorts(names.length);
  const byService = (key: (name: string) => string) =>
    Object.fromEntries(names.map((name, i) => [key(name), `${ports[i]}`]));
  const settings = { ...options.settings, ...byService((name) => `services.${name}.port`) };
  const start = () => startBrokerProcess({ dataDir: data.path, settings });
  let broker = await start();

  const end = async (how: "stop" | "kill") => {
    const { code, signal } = await broker[how]();
    const asAsked = how === "stop" ? code === 0 : signal === "SIGKILL";
    if (!asAsked) throw new Error(`The broker ended with ${signal ?? code}:\n${broker.output().slice(-8000)}`);
  };

  const control = createServer(async (request, response) => {
    try {
      await end(request.url === "/kill" ? "kill" : "stop");
      broker = await start();
      response.end(broker.password);
    } catch (error) {
      response.writeHead(500).end(String(error));
    }
  });
  await once(control.listen(0, LOOPBACK), "listening");

  return {
    environment: {
      ...loginEnvironment(broker),
      ...byService((name) => `${name.toUpperCase()}_PORT`),
      ORDINARY_USER,
      ORDINARY_PASSWORD: ordinaryPassword,
      CONTROL_PORT: String((control.address() as AddressInfo).port),
    },
    stop: () => end("stop"),
    async [Symbol.asyncDispose]() {
      control.close();
      await broker.kill();
      data[Symbol.dispose]();
    },
  };
}
