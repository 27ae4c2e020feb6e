// Every AMQP type and section crosses the broker unchanged: byte for byte to the clients that show their bytes,
// and value for value to those that decode first.

import rhea, { type Message } from "rhea";
import { beforeAll, describe, expect, test } from "vitest";
import { newNode } from "./clients/client.ts";
import { forwardThroughJms, protonC, protonPython, qpidJms } from "./clients/programs.ts";
import { RheaConnection, rheaClient } from "./clients/rhea.ts";
import { bareMessage, ENCODED_MESSAGES, VALUE_MESSAGES } from "./encoded-messages.ts";
import { sharedBroker } from "./shared-broker.ts";

const broker = sharedBroker();
const sent = Object.values(ENCODED_MESSAGES);

beforeAll(() => Promise.all([protonC, protonPython, qpidJms].map((program) => program.install())));

function byName<T>(catalogue: object, values: T[]): Record<string, T | undefined> {
  return Object.fromEntries(Object.keys(catalogue).map((name, index) => [name, values[index]]));
}

const bareBytes = (messages: Buffer[]) =>
  byName(
    ENCODED_MESSAGES,
    messages.map((message) => bareMessage(message).toString("hex")),
  );

const decode = (encoded: Buffer) => rhea.message.decode(encoded) as unknown as Message;

function bareValues(messages: Message[]) {
  const bare = ({ durable, priority, ttl, first_acquirer, delivery_count, message_annotations, ...rest }: Message) =>
    rest;
  return byName(ENCODED_MESSAGES, messages.map(bare));
}

describe.each(["queue", "topic"] as const)("through a %s", (kind) => {
  describe.each([rheaClient, protonC, protonPython])("from $name", (sender) => {
    test.each([protonC, protonPython])("$name gets the same bytes", async (receiver) => {
      const node = newNode(kind);
      const { messages } = await receiver.receive(broker, node, "encoded", sent.length);
      const [received] = await Promise.all([messages, sender.send(broker, node, "encoded", sent)]);
      expect(bareBytes(received)).toEqual(bareBytes(sent));
    });

    test("rhea gets the same values", async () => {
      const node = newNode(kind);
      await using client = new RheaConnection(broker);
      const inbox = await client.inbox(node, { autoaccept: true });
      await sender.send(broker, node, "encoded", sent);
      const received = (await inbox.drain()).map(({ message }) => message);
      expect(bareValues(received)).toEqual(bareValues(sent.map(decode)));
    });
  });
});

test("Qpid JMS receives a body of every type and sends the same value on", async () => {
  const [toJms, fromJms] = [newNode("queue"), newNode("queue")];
  const values = Object.values(VALUE_MESSAGES);
  await using client = new RheaConnection(broker);
  await client.put(toJms, ...values);
  await forwardThroughJms(broker, toJms, fromJms, values.length);
  const received = (await (await client.inbox(fromJms)).drain()).map(({ message }) => message);
  const bodies = (messages: Message[]) =>
    byName(
      VALUE_MESSAGES,
      messages.map(({ body }) => body),
    );
  const original = bodies(values.map(decode));
  expect(bodies(received)).toEqual({
    ...original,
    // The clients' own doing: rhea reads a two-byte boolean as a number, and JMS sends binary on as a data section.
    boolean: true,
    vbin8: rhea.message.data_section(original.vbin8),
    vbin32: rhea.message.data_section(original.vbin32),
  });
});
