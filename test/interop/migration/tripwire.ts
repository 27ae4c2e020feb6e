// Stands between an import and Open MQ, and holds back a chosen acknowledgement: at that moment a batch is in both brokers.

import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { onTestFinished } from "vitest";
import { PacketType } from "../../../src/protocols/openmq/wire/constants.ts";
import { PacketReader } from "../../../src/protocols/openmq/wire/packet-reader.ts";

export async function tripwireTo(adminPort: number) {
  let trap: { left: number; spring(release: () => void): void } | undefined;
  const service = await listen((client) => {
    const broker = connect({ port: adminPort, host: "127.0.0.1", noDelay: true });
    const reader = new PacketReader(
      {
        onPacket({ type, bytes, start, end }) {
          const pass = broker.write.bind(broker, Buffer.from(bytes.subarray(start, end)));
          if (type === PacketType.acknowledge && trap && --trap.left === 0) trap.spring(pass);
          else pass();
        },
      },
      2 ** 20,
    );
    client.on("data", (bytes) => reader.receive(bytes)).on("close", () => broker.destroy());
    broker.on("error", () => {}).on("close", () => client.destroy());
    broker.pipe(client);
  });
  return {
    /** Of its port mapper. */
    port: await listen((client) => client.resume().end(`101 imqbroker 301\nadmin tcp ADMIN ${service}\n.\n`)),
    /** Resolves, at the nth acknowledgement from now, to what lets it through. */
    atAcknowledgement: (nth: number) =>
      new Promise<() => void>((spring) => {
        trap = { left: nth, spring };
      }),
  };
}

async function listen(serve: (client: Socket) => void): Promise<number> {
  const server = createServer({ noDelay: true }, (client) => serve(client.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}
