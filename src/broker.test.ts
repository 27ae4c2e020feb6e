import { execFile } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { connect as connectSocket, Server } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { connectRhea } from "../test/support/rhea-connection.ts";
import { testDirectory } from "../test/support/test-directory.ts";
import { type Broker, startBroker } from "./broker.ts";

async function send(broker: Broker, body: string): Promise<void> {
  const sender = (await connectRhea(broker)).open_sender("q");
  await once(sender, "sendable");
  sender.send({ body, durable: true });
  await once(sender, "accepted");
}

async function receive(broker: Broker): Promise<string> {
  const [{ message }] = await once((await connectRhea(broker)).open_receiver("q"), "message");
  return message.body;
}

test("brokers in memory run side by side, each on its own port with its own login and messages", async () => {
  await using one = await startBroker();
  await using two = await startBroker();
  await send(one, "for one");
  await send(two, "for two");
  expect([await receive(two), await receive(one)]).toEqual(["for two", "for one"]);
  expect(one.password).not.toBe(two.password);
  expect(new URL(one.url)).toMatchObject({ hostname: "127.0.0.1", port: `${one.ports.amqp}`, password: one.password });
});

test("a broker on a directory keeps messages for the next, in files that only their owner can read", async () => {
  const data = join(testDirectory(), "data");
  const first = await startBroker({ data });
  await send(first, "kept");
  expect(JSON.parse(readFileSync(join(data, "connection.json"), "utf8"))).toMatchObject({ ports: first.ports });
  const modes = readdirSync(data, { recursive: true }).map((name) => statSync(join(data, name)).mode & 0o777);
  expect(new Set(modes)).toEqual(new Set([0o600, 0o700]));
  await first.stop();
  await using second = await startBroker({ data });
  expect(await receive(second)).toBe("kept");
});

test("F10: a directory in use is refused, and a start that fails lets go of its directory", async () => {
  const [data, other] = [testDirectory(), testDirectory()];
  await using owner = await startBroker({ data });
  await expect(startBroker({ data })).rejects.toMatchObject({ code: "DATA_DIRECTORY_LOCKED" });
  const settings = { services: { amqp: { port: owner.ports.amqp } } };
  await expect(startBroker({ data: other, settings })).rejects.toMatchObject({ code: "LISTEN_FAILED" });
  await using second = await startBroker({ data: other });
  expect(second.ports.amqp).not.toBe(owner.ports.amqp);
});

test("F44: sockets that never speak do not keep a real client out, and the connection limit holds", async () => {
  await using broker = await startBroker({ settings: { services: { amqp: { maxConnections: 202 } } } });
  const dial = () => connectSocket(broker.ports.amqp, "127.0.0.1").resume();
  await Promise.all(Array.from({ length: 200 }, () => once(dial(), "connect")));
  await send(broker, "through");
  expect(await receive(broker)).toBe("through");
  const oneTooMany = dial();
  await once(oneTooMany, "close");
  expect(oneTooMany.bytesRead).toBe(0);
});

test("B13: a service listens with its backlog", async () => {
  const listen = vi.spyOn(Server.prototype, "listen");
  onTestFinished(() => listen.mockRestore());
  await using _ = await startBroker({ settings: { services: { amqp: { backlog: 50 } } } });
  expect(listen.mock.calls).toMatchObject([[{ backlog: 50 }]]);
});

test("F42: a program that stops or crashes 500 brokers keeps a flat heap, and exits by itself", async () => {
  const program = `
    import { startBroker } from "waybill";
    const heaps = [];
    for (let i = 0; i < 500; i++) {
      const broker = await startBroker(i % 99 ? {} : { data: process.argv[1] });
      if (i % 7 === 0) await broker.clock.advance(1500);
      if (i % 3 === 0) await broker.crash();
      if (i % 5 === 0) await broker.restart();
      await broker.stop();
      if (i === 99 || i === 499) heaps.push((gc(), process.memoryUsage().heapUsed));
    }
    if (heaps[1] - heaps[0] > 2e6) throw new Error("The heap grew: " + heaps);
    setImmediate(() => console.log(process.getActiveResourcesInfo().filter((name) => !/Pipe|TTY|Immediate/.test(name))));
  `;
  const { stdout } = await promisify(execFile)(process.execPath, [
    "--expose-gc",
    "--input-type=module",
    "-e",
    program,
    testDirectory(),
  ]);
  expect(stdout).toBe("[]\n");
});

test("F42: a client that vanishes leaves little more than the count of its sends", async () => {
  const program = `
    import { Socket } from "node:net";
    import { startBroker } from "waybill";
    import { connect } from "waybill/client";
    const broker = await startBroker();
    const server = await connect(broker.url);
    await server.listen("q", (request) => server.reply(request, "reply"));
    let dialled;
    const dial = Socket.prototype.connect;
    Socket.prototype.connect = function (...args) { return dial.apply((dialled = this), args); };
    const heapAfter = async (rounds) => {
      for (let i = 0; i < rounds; i++) {
        const client = await connect(broker.url, { reconnectAttempts: 0, onError() {} });
        await client.request("q", "request");
        dialled.resetAndDestroy();
        await client.closed;
      }
      gc();
      return process.memoryUsage().heapUsed;
    };
    const before = await heapAfter(300);
    console.log(((await heapAfter(500)) - before) / 500);
    await server.close();
    await broker.stop();
  `;
  const { stdout } = await promisify(execFile)(process.execPath, ["--expose-gc", "--input-type=module", "-e", program]);
  // A connection that is kept takes 30,000 bytes.
  expect(Number.parseFloat(stdout)).toBeLessThan(10_000);
});
