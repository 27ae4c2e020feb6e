// Every stock client sends to every other, and bodies of all sizes arrive unchanged and in order.

import { createHash, randomBytes } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { type Client, type Node, newNode } from "./clients/client.ts";
import { protonC, protonPython, qpidJms } from "./clients/programs.ts";
import { rheaClient } from "./clients/rhea.ts";
import { sharedBroker } from "./shared-broker.ts";

const KIB = 1024;
const MIB = 1024 * KIB;
// On both sides of where the length takes more bytes to encode, and of the clients' frame sizes.
const BODIES = [0, 1, 255, 256, 32 * KIB - 1, 32 * KIB, 64 * KIB + 1, MIB, 3 * MIB + 1].map((size) =>
  randomBytes(size),
);
const LARGEST_BODY = randomBytes(70 * MIB);

const programs = [protonC, protonPython, qpidJms];
const clients = [rheaClient, ...programs];
const broker = sharedBroker();

beforeAll(() => Promise.all(programs.map((program) => program.install())));

// Compared in place of the bodies, whose difference would be too long to print.
function fingerprints(bodies: Buffer[]): string[] {
  return bodies.map((body) => `${body.length} bytes, ${createHash("sha256").update(body).digest("hex")}`);
}

async function sendThenReceive(sender: Client, receiver: Client, queue: Node, bodies: Buffer[]): Promise<string[]> {
  await sender.send(broker, queue, "body", bodies);
  const { messages } = await receiver.receive(broker, queue, "body", bodies.length);
  return fingerprints(await messages);
}

describe.each(clients.map((client, index) => [client.name, client, index] as const))("from %s", (_, sender, index) => {
  test.each(clients.map((client) => [client.name, client] as const))("through a queue to %s", async (_, receiver) => {
    expect(await sendThenReceive(sender, receiver, newNode("queue"), BODIES)).toEqual(fingerprints(BODIES));
  });

  const neighbour = clients[(index + 1) % clients.length]!;
  test(`70 MiB through a queue to ${neighbour.name}`, async () => {
    const bodies = [LARGEST_BODY];
    expect(await sendThenReceive(sender, neighbour, newNode("queue"), bodies)).toEqual(fingerprints(bodies));
  });

  test("up to 70 MiB through a topic to every client at once", async () => {
    const topic = newNode("topic");
    const bodies = [...BODIES, LARGEST_BODY, Buffer.from("after the largest")];
    const receptions = await Promise.all(clients.map((client) => client.receive(broker, topic, "body", bodies.length)));
    const [, ...received] = await Promise.all([
      sender.send(broker, topic, "body", bodies),
      ...receptions.map(({ messages }) => messages.then(fingerprints)),
    ]);
    const expected = fingerprints(bodies);
    expect(received).toEqual(clients.map(() => expected));
  });
});
