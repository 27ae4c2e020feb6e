// IBM MQ's descriptor and chain of headers: the parts are messages whose data begins with such a chain.

import assert from "node:assert";
import { ProtocolError } from "../../../src/amqp/conditions.ts";
import { WaybillError } from "../../../src/base/errors.ts";
import { dataIn } from "../../../src/message/body-data.ts";
import { Envelope } from "../../../src/message/envelope.ts";
import { MqProperty } from "../../../src/message/mq/constants.ts";
import { MOST_HEADERS } from "../../../src/message/mq/header-chain.ts";
import { layoutOf } from "../../../src/message/mq/layout.ts";
import { COA, EXPIRATION, mqMessage, pattern, WITH_DATA } from "../../simulation/mq.ts";
import { headerChain as chainOf } from "../../support/mq-headers.ts";
import { toVersion1, toVersion2 } from "../../support/mq-versions.ts";
import { reshapeValues } from "../amqp-shapes.ts";
import { attempt, type Input, type Target } from "../harness.ts";
import { MQ_SERIES } from "../samples.ts";
import { checkMessage, passThroughBroker } from "../stage.ts";
import { FORMATS, GET_OPTIONS } from "../words.ts";

const read = (bytes: Buffer) => new Envelope().read(bytes, 0, bytes.length);

function seeds(): Input[] {
  const codings = [273, 546, 785].map((encoding, i) => ({ encoding, characterSet: [1208, 819, 500][i] }));
  const lengths = [
    { MQDEAD: 172, MQHRF2: 40 },
    { MQXMIT: 428, MQIMS: 84 },
    { MQHX: 28, MQHRF: 32, MQHWIH: 120 },
  ];
  const chained = lengths.map((headers, i) => {
    const plans = Object.entries(headers).map(([format, length], n) => ({ format, length, ...codings[(i + n) % 3] }));
    const { bytes, first } = chainOf(plans, codings[i], "MQSTR");
    const properties = { [MqProperty.format]: first.format, [MqProperty.characterSet]: first.characterSet };
    const mq = { group: "M", flags: [6, 24, 3][i], report: (COA + EXPIRATION) * WITH_DATA, encoding: first.encoding };
    return mqMessage(Buffer.concat([bytes, pattern(120)]), mq, { properties, ttl: i * 1000 });
  });
  const properties = { [MqProperty.format]: "MQHMDE" };
  const report = mqMessage(
    dataIn(read(toVersion1(chained[0])!)).subarray(0, 100),
    { feedback: 260, type: 4 },
    { properties },
  );
  const tooMany = Array(MOST_HEADERS + 1).fill({ format: "MQHX", length: 28, ...codings[0] });
  const endless = mqMessage(
    chainOf(tooMany, codings[0], "").bytes,
    {},
    { properties: { [MqProperty.format]: "MQHX" } },
  );
  return [...MQ_SERIES, [report], [endless], ...chained.flatMap((bytes) => [[bytes], [toVersion1(bytes)!]])];
}

function check(bytes: Buffer): void {
  try {
    checkMessage(bytes);
  } catch (error) {
    if (error instanceof ProtocolError) return;
    throw error;
  }
  const data = Buffer.from(dataIn(read(bytes)));
  const layout = attempt(() => layoutOf(read(bytes), data), "MESSAGE_INVALID");
  attempt(() => toVersion2(bytes), "MESSAGE_INVALID");
  const older = attempt(() => toVersion1(bytes), "MESSAGE_INVALID");
  if (layout instanceof WaybillError) return;
  assert(layout.headerBytes >= 0 && layout.headerBytes <= layout.data.length, "The headers end outside the data.");
  if (older === undefined || older instanceof WaybillError) return;
  checkMessage(older);
  const back = read(toVersion2(older)!);
  assert(dataIn(back).equals(data), "The data changed on its way to version 1 and back.");
  const after = layoutOf(back, data);
  const summary = ({ fields: { flags, offset, sequenceNumber }, headerBytes }) => [
    flags,
    offset,
    sequenceNumber,
    headerBytes,
  ];
  assert.deepEqual(summary(after), summary(layout), "The fields changed on their way to version 1 and back.");
}

const shared = { seeds, reshape: reshapeValues, words: [...FORMATS.map((name) => name.padEnd(8)), "MDE "] };

export const headerChain: Target = {
  files: /^src\/message\/mq\//,
  harnesses: {
    layout: { ...shared, run: (input) => input.forEach(check) },
    broker: { ...shared, run: (input) => passThroughBroker(input, GET_OPTIONS) },
  },
};
