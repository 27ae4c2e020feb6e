// The record by which `waybill import openmq --from` resumes.

import { expect, test } from "vitest";
import { manageAt } from "../../src/cli/admin-client.ts";
import { findAdmin } from "../../src/cli/find-admin.ts";
import { connect } from "../../src/client/index.ts";
import { Findings } from "../../src/config/import/findings.ts";
import { Ledger } from "../../src/config/import/live/ledger.ts";
import { Target } from "../../src/config/import/live/target.ts";
import { At, Flag, PacketType } from "../../src/protocols/openmq/wire/constants.ts";
import { Packet } from "../../src/protocols/openmq/wire/packet.ts";
import { PacketWriter } from "../../src/protocols/openmq/wire/packet-writer.ts";
import { runningBroker } from "../cli/waybill-command.ts";

const PLACE = { key: "/queue/q", address: "/queue/q", isSubscription: false };

function packetWithId(id: number): Packet {
  const out = new PacketWriter();
  out.begin(PacketType.textMessage, Flag.queue | Flag.persistent, 0);
  out.bytes[At.systemId + 31] = id;
  out.properties([]);
  out.end(0);
  const bytes = out.take();
  return new Packet().read(bytes, 0, bytes.length);
}

test("the end of one broker's import leaves the records of another that looks the same", async () => {
  const { dataDir, ports, user, password } = await runningBroker();
  const manage = manageAt(await findAdmin({ data: dataDir }));
  await using connection = await connect(`amqp://127.0.0.1:${ports.amqp}`, { user, password });
  const address = await new Target(manage, new Findings()).prepareOwn("waybill.import.ledger");
  const open = (origin: string) => Ledger.open(connection, address, origin);
  await (await open("a:7676")).put(PLACE, [packetWithId(1)]);
  const finished = await open("b:7676");
  await finished.put(PLACE, [packetWithId(2)]);
  expect(await finished.discard(manage)).toBe(false);

  const resumed = await open("a:7676");
  expect([1, 2].map((id) => resumed.has(PLACE, packetWithId(id)))).toEqual([true, false]);
  expect(await resumed.discard(manage)).toBe(true);
  await expect(manage("queue.show", { name: address })).rejects.toMatchObject({ code: "NOT_FOUND" });
});
