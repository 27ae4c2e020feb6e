// The jobs whose growth is timed. Each checks its own result.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "waybill/client";
import { type BrokerProcess, waybillCommand } from "../test/support/broker-process.ts";
import { run } from "../test/support/tools/child.ts";
import { greet } from "./connecting.ts";

export interface Scene {
  broker: BrokerProcess;
  readonly client: Connection;
  open(): Promise<Connection>;
  /** Another broker on the same data. */
  start(): Promise<BrokerProcess>;
}

export interface Job {
  title: string;
  usual: number;
  endsBroker?: true;
  /** Gives the part that is timed. */
  prepare(scene: Scene, size: number): Timed | Promise<Timed>;
}

type Timed = () => Promise<unknown>;

const each = <T>(count: number, make: (i: number) => T) =>
  Promise.all(Array.from({ length: count }, (_, i) => make(i)));
const fields = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, i) => [`p${i}`, `v${i}`]));
const fill = (client: Connection, count: number, to = (_: number) => "q") =>
  each(count, (i) => client.send(to(i), { text: `m${i}`, properties: { n: i } }));

async function countOf(items: AsyncIterable<unknown>): Promise<number> {
  let count = 0;
  for await (const _ of items) count++;
  return count;
}

const command = ({ broker }: Scene, ...words: string[]) =>
  run(process.execPath, [waybillCommand, ...words, "--data", broker.dataDir]);

async function stomp({ broker: { ports, user, password } }: Scene, frames: string[]) {
  const login = `CONNECT\naccept-version:1.2\nhost:/\nlogin:${user}\npasscode:${password}\n\n\0`;
  const last = "BEGIN\ntransaction:last\nreceipt:done\n\n\0";
  return greet({ port: ports.stomp! }, Buffer.from(login + frames.join("") + last), "receipt-id:done");
}

const subscribe = (i: number) => `SUBSCRIBE\nid:${i}\ndestination:/queue/q${i}\nack:client\n\n\0`;

function roundTrips(title: string, usual: number, make: (size: number) => Parameters<Connection["send"]>[1]): Job {
  const prepare: Job["prepare"] = ({ client }, size) => {
    const message = make(size);
    return async () => {
      await each(100, () => client.send("q", message));
      for await (const { body, properties } of client.messages("q", { limit: 100 })) assert(body && properties);
    };
  };
  return { title: `Client: 100 messages, ${title}`, usual, prepare };
}

export const JOBS: Record<string, Job> = {
  properties: roundTrips("properties in each", 100, (size) => ({ text: "m", properties: fields(size) })),
  map: roundTrips("entries in each map", 1000, (size) => ({ map: fields(size) })),
  text: roundTrips("characters in each text", 100_000, (size) => "é".repeat(size)),
  queues: {
    title: "Client: one send to each of many new queues",
    usual: 1000,
    prepare:
      ({ client }, size) =>
      () =>
        fill(client, size, (i) => `q${i}`),
  },
  consumers: {
    title: "Client: open and close consumers of one queue",
    usual: 1000,
    prepare:
      ({ client }, size) =>
      async () => {
        await each(size, (i) => client.consumer("q", { selector: `n = ${i}` }));
        await client.close();
      },
  },
  backups: {
    title: "Client: open and close backups of an exclusive consumer",
    usual: 1000,
    async prepare(scene, size) {
      await command(scene, "queue", "create", "q", "maxActiveConsumers=1");
      return async () => {
        await each(size, () => scene.client.consumer("q"));
        await scene.client.close();
      };
    },
  },
  selectors: {
    title: "Client: one message for each of many selectors",
    usual: 100,
    async prepare({ client }, size) {
      const consumers = await each(size, (i) => client.consumer("q", { selector: `n = ${i}` }));
      return async () => {
        await fill(client, size);
        for (const [i, consumer] of consumers.entries()) assert.equal((await consumer.receive())?.text(), `m${i}`);
      };
    },
  },
  subscriptions: {
    title: "Client: durable subscriptions, made, fed and removed",
    usual: 500,
    prepare:
      ({ client }, size) =>
      async () => {
        const consumers = await each(size, (i) => client.consumer("/topic/t", { subscription: `s${i}`, shared: true }));
        await each(size, (i) => consumers[i]!.close());
        await fill(client, 10, () => "/topic/t");
        await each(size, (i) => client.unsubscribe(`s${i}`));
      },
  },
  wildcards: {
    title: "Client: new topics under as many patterns",
    usual: 500,
    async prepare({ client }, size) {
      await each(size, (i) => client.consumer(`/topic/t${i}.*`));
      return () => fill(client, size, (i) => `/topic/t${i}.a`);
    },
  },
  fetch: {
    title: "Client: receive with no prefetch",
    usual: 1000,
    async prepare({ client }, size) {
      await fill(client, size);
      return async () => assert.equal(await countOf(client.messages("q", { limit: size, prefetch: 0 })), size);
    },
  },
  browse: {
    title: "Client: browse",
    usual: 10_000,
    async prepare({ client }, size) {
      await fill(client, size);
      return async () => assert.equal(await countOf(client.browse("q")), size);
    },
  },
  transaction: {
    title: "Client: receive and send in one transaction, rolled back and then committed",
    usual: 2000,
    async prepare({ client }, size) {
      await fill(client, size);
      const session = await client.transactedSession();
      const consumer = await session.consumer("q");
      return async () => {
        for (const end of ["rollback", "commit"] as const) {
          for (let i = 0; i < size; i++) session.send("out", (await consumer.receive())!.text()).catch(() => {});
          await session[end]();
        }
      };
    },
  },
  requests: {
    title: "Client: requests at once",
    usual: 2000,
    async prepare({ client, open }, size) {
      const service = await open();
      await service.listen("q", (request) => void service.reply(request, request.text()));
      return () => each(size, async (i) => assert.equal((await client.request("q", `${i}`)).text(), `${i}`));
    },
  },
  temporary: {
    title: "Client: temporary queues, made and gone with their connection",
    usual: 500,
    prepare:
      ({ client }, size) =>
      async () => {
        await each(size, () => client.temporaryQueue());
        await client.close();
      },
  },
  "send-lines": {
    title: "Command: send lines",
    usual: 20_000,
    prepare(scene, size) {
      const file = join(scene.broker.dataDir, "lines.txt");
      writeFileSync(file, "an order\n".repeat(size));
      return () => command(scene, "send", "q", "--lines", "--file", file);
    },
  },
  receive: {
    title: "Command: receive",
    usual: 10_000,
    async prepare(scene, size) {
      await fill(scene.client, size);
      return async () =>
        assert.match(await command(scene, "receive", "q", "--count", `${size}`), RegExp(`m${size - 1}`));
    },
  },
  list: {
    title: "Command: list queues",
    usual: 1000,
    async prepare(scene, size) {
      await fill(scene.client, size, (i) => `q${i}`);
      return async () => assert.match(await command(scene, "queue", "list"), /q1/);
    },
  },
  metrics: {
    title: "API: metrics of many queues",
    usual: 1000,
    async prepare({ client, broker: { ports, user, password } }, size) {
      await fill(client, size, (i) => `q${i}`);
      const headers = { authorization: `Basic ${btoa(`${user}:${password}`)}` };
      return async () =>
        assert.match(await (await fetch(`http://127.0.0.1:${ports.admin}/metrics`, { headers })).text(), /q1/);
    },
  },
  stomp: {
    title: "STOMP: subscribe to many queues",
    usual: 1000,
    prepare: (scene, size) => async () => stomp(scene, await each(size, subscribe)),
  },
  "stomp-gone": {
    title: "STOMP: take back what a vanished client held of many queues",
    usual: 1000,
    async prepare(scene, size) {
      await fill(scene.client, size, (i) => `q${i}`);
      const stream = await stomp(scene, await each(size, subscribe));
      await sleep(500);
      const heir = await scene.client.consumer(`q${size - 1}`);
      return async () => {
        stream.destroy();
        assert(await heir.receive());
      };
    },
  },
  stop: {
    title: "Stop, with a consumer holding a message of each queue",
    usual: 1000,
    endsBroker: true,
    async prepare({ client, broker }, size) {
      await fill(client, size, (i) => `q${i}`);
      await each(size, async (i) => (await client.consumer(`q${i}`)).receive());
      return async () => assert.equal((await broker.stop()).code, 0);
    },
  },
  start: {
    title: "Start after a kill, with ten messages in each queue",
    usual: 1000,
    endsBroker: true,
    async prepare(scene, size) {
      await fill(scene.client, 10 * size, (i) => `q${i % size}`);
      await scene.broker.kill();
      return async () => {
        scene.broker = await scene.start();
      };
    },
  },
};
