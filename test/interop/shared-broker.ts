// One Waybill process for all the tests of a file.

import { afterAll, beforeAll, beforeEach, expect } from "vitest";
import { type BrokerProcess, startBrokerProcess } from "../support/broker-process.ts";
import type { Login } from "./clients/client.ts";

/** The login is filled in before the file's first test. */
export function sharedBroker(): Login {
  const login = { ports: { amqp: 0 }, user: "", password: "" };
  let broker: BrokerProcess | undefined;
  beforeAll(async () => {
    broker = await startBrokerProcess();
    Object.assign(login, { ports: broker.ports, user: broker.user, password: broker.password });
  });
  beforeEach(({ onTestFailed }) => {
    const from = broker?.output().length;
    onTestFailed(() => console.error(`The broker's output during this test:\n${broker?.output().slice(from)}`));
  });
  afterAll(async () => {
    await using stopping = broker;
    if (stopping) expect(await stopping.stop(), stopping.output()).toEqual({ code: 0, signal: null });
  });
  return login;
}
