// Our client's end of an AMQP connection, with a link each way, against a broker that says anything.

import assert from "node:assert";
import { FAILOVER_LIST, readFailoverList } from "../../../src/amqp/failover-list.ts";
import { AMQP_HEADER, SASL_HEADER } from "../../../src/amqp/handshake.ts";
import { ACCEPTED } from "../../../src/amqp/performatives.ts";
import { map, scalar, symbol } from "../../../src/amqp/values.ts";
import { WaybillError } from "../../../src/base/errors.ts";
import { parseBrokerUrl } from "../../../src/client/broker-url.ts";
import { refusal } from "../../../src/client/failures.ts";
import { Wire } from "../../../src/client/wire.ts";
import { Random } from "../../simulation/random.ts";
import { encodeFrame } from "../../simulation/scripted-peer.ts";
import { SimulatedClock } from "../../simulation/simulated-clock.ts";
import { hashOf, type Input, lend, piecesOf } from "../harness.ts";
import { MESSAGES } from "../samples.ts";

const url = parseBrokerUrl("amqp://guest:secret@127.0.0.1");

function attachLinks({ session, remote }: Wire, events: unknown[]): void {
  events.push(readFailoverList(remote!.properties?.get(FAILOVER_LIST)));
  const [sender, receiver] = [session.newSender("out"), session.newReceiver("in")];
  const onDetached = ({ error }) => events.push(refusal(error).message);
  let sent = 0;
  sender.attach(
    { target: { kind: "target", address: "q" } },
    {
      onDetached,
      onSendable() {
        while (sent < 3 && sender.canSend()) sender.send(MESSAGES[1], 0, MESSAGES[1].length, sent++);
      },
      onOutcome: (token, _, state) => events.push([token, state?.kind, refusal(state?.error).code]),
    },
  );
  receiver.attach(
    { source: { kind: "source", address: "q" } },
    {
      onDetached,
      onAttached: () => receiver.grant(3),
      onAborted: () => events.push("aborted"),
      onPayload(bytes, start, end, more) {
        events.push(bytes.toString("hex", start, end));
        if (!more) receiver.settle(receiver.deliveryId, ACCEPTED);
      },
    },
  );
}

async function listen(input: Input, random?: Random): Promise<unknown[]> {
  const clock = new SimulatedClock();
  const events: unknown[] = [];
  const endings: unknown[] = [];
  const owner = {
    onWireOpened: (wire) => attachLinks(wire, events),
    onSessionRefused: (_, error) => events.push(error.message),
    onWireEnded: (_, error) => endings.push(error),
  };
  const wire = new Wire(url, { idleTimeoutMs: 60_000 }, { containerId: "client" }, owner, clock);
  wire.opened.catch(() => {});
  wire.onConnected({ start() {}, write: () => true, end() {}, pause() {}, resume() {} }, true);
  const connection = wire.connection!;
  for (const part of input) {
    for (const piece of random ? piecesOf(part, random) : [part]) lend(piece, connection.receive.bind(connection));
    await clock.run(part.length === 0 ? 1000 : 0);
  }
  connection.inputEnded();
  await clock.run(0);
  assert(endings.length === 1 && endings[0] instanceof WaybillError, "The client was not told once of the end.");
  assert.equal(clock.pendingTimers, 0, "A timer outlives the connection.");
  return [...events, endings[0].message];
}

function seeds(): Input[] {
  const windows = { nextIncomingId: 0, incomingWindow: 2, nextOutgoingId: 0, outgoingWindow: 100 };
  const error = { condition: "amqp:not-found", description: "no", info: new Map([["waybill:code", symbol("PAUSED")]]) };
  const node = map(Object.entries({ "network-host": "other", port: scalar("int", 1), scheme: "amqp" }));
  const login = (mechanism: string) => [SASL_HEADER, encodeFrame({ kind: "sasl-mechanisms", mechanisms: [mechanism] })];
  const frames = [
    {
      kind: "open",
      containerId: "b",
      maxFrameSize: 512,
      idleTimeoutMs: 900,
      properties: new Map([[FAILOVER_LIST, [node]]]),
    },
    { kind: "begin", remoteChannel: 0, ...windows },
    { kind: "attach", name: "out", handle: 0, isReceiver: true, target: { kind: "target" } },
    { kind: "attach", name: "in", handle: 1, isReceiver: false, source: { kind: "source" }, initialDeliveryCount: 0 },
    { kind: "flow", ...windows, handle: 0, deliveryCount: 0, linkCredit: 5 },
    { kind: "transfer", handle: 1, deliveryId: 0, tag: Buffer.of(1), more: true },
    { kind: "transfer", handle: 1 },
    { kind: "flow", ...windows, incomingWindow: 100, echo: true },
    { kind: "disposition", isReceiver: true, first: 0, last: 1, settled: true, state: ACCEPTED },
    { kind: "disposition", isReceiver: true, first: 2, settled: true, state: { kind: "rejected", error } },
    { kind: "attach", name: "unasked", handle: 2, isReceiver: true },
    { kind: "detach", handle: 1, closed: true, error },
  ].map((frame) => encodeFrame(frame, 0, frame.kind === "transfer" ? MESSAGES[0] : undefined));
  const opened = [...login("PLAIN"), encodeFrame({ kind: "sasl-outcome", code: 0 }), AMQP_HEADER, ...frames];
  return [
    [...opened, encodeFrame({ kind: "close", error })],
    [...opened, encodeFrame({ kind: "end", error })],
    [...login("SCRAM-SHA-256"), encodeFrame({ kind: "sasl-challenge", challenge: Buffer.from("r=a,s=AAAA,i=4096") })],
  ];
}

export const clientEnd = {
  seeds,
  async run(input: Input) {
    assert.deepStrictEqual(await listen(input, new Random(hashOf(input))), await listen(input));
  },
};
