// TLS and WebSockets.

import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startBroker } from "../../src/broker.ts";
import { connect } from "../../src/client/index.ts";
import { createCertificate } from "../../src/security/self-signed.ts";
import { addUser } from "../../src/security/user-edits.ts";
import { Relay } from "../support/relay.ts";
import { testDirectory } from "../support/test-directory.ts";
import { drain, failsWith } from "./scene.ts";

const [own, alice, stranger] = await Promise.all(
  [["127.0.0.1"], ["alice"], ["127.0.0.1"]].map((hosts) => createCertificate(hosts)),
);
const SERVICES = { amqp: "amqp", amqps: "amqps", ws: "web", wss: "webs" };

async function secured(identity = own, service = {}) {
  const data = testDirectory();
  writeFileSync(join(data, "own.pem"), identity.certificate + identity.key);
  writeFileSync(join(data, "clients.pem"), alice.certificate);
  await addUser(data, "alice", { certificate: "alice" });
  const tls = { certificate: "own.pem", clientAuthority: "clients.pem" };
  const broker = await startBroker({ data, settings: { tls, services: { amqps: service, web: {}, webs: service } } });
  onTestFinished(() => broker.stop());
  const portOf = (scheme) => broker.ports[SERVICES[scheme]];
  const url = (scheme, port = portOf(scheme)) => `${scheme}://127.0.0.1:${port}`;
  return { url, portOf, login: { user: broker.user, password: broker.password, ca: identity.certificate } };
}

test.each(["amqps", "ws", "wss"])("%s carries messages of any size, once, through a cut", async (scheme) => {
  const { url, portOf, login } = await secured();
  const relay = await Relay.to(portOf(scheme));
  await using connection = await connect(url(scheme, relay.port), { ...login, reconnectDelayMs: 1 });
  const producer = await connection.producer("q");
  const bodies = [0, 100, 3_000_000, 5].map((size) => randomBytes(size));
  void relay.lose("broker").then(() => relay.cut());
  await Promise.all(bodies.map((body) => producer.send(body)));
  const consumer = await connection.consumer("q");
  for (const body of bodies) expect((await consumer.receive()).bytes().equals(body)).toBe(true);
  expect([await consumer.receive({ timeoutMs: 0 }), relay.arrivals]).toEqual([undefined, 2]);
});

describe.each(["amqps", "wss"])("%s", (scheme) => {
  test("refuses an unknown certificate, whatever the environment says", async () => {
    const { url, login } = await secured();
    vi.stubEnv("NODE_TLS_REJECT_UNAUTHORIZED", "0");
    const warning = vi.spyOn(process, "emitWarning").mockReturnValue();
    onTestFinished(() => void [vi.unstubAllEnvs(), warning.mockRestore()]);
    for (const ca of [undefined, stranger.certificate]) {
      await expect(connect(url(scheme), { ...login, ca })).rejects.toEqual(failsWith("CONNECTION_FAILED", / as ca\./));
    }
  });

  test("refuses a trusted certificate for another name", async () => {
    const { url, login } = await secured(alice);
    await expect(connect(url(scheme), login)).rejects.toEqual(failsWith("CONNECTION_FAILED", /by a name that/));
  });

  test("logs in by certificate", async () => {
    const { url } = await secured(own, { clientCertificates: "require" });
    const savedOnWindows = (pem) => `\uFEFF${pem.replace(/\r?\n/g, "\r\n")}`;
    const [ca, cert, key] = [own.certificate, alice.certificate, alice.key].map(savedOnWindows);
    await using connection = await connect(url(scheme), { ca, cert, key });
    await connection.send("q", "signed");
    expect(await drain(connection, "q")).toMatchObject([{ body: "signed" }]);
    await expect(connect(url(scheme), { ca })).rejects.toEqual(failsWith("CONNECTION_FAILED", /cert and key/));
    const mismatched = { ca, cert: alice.certificate, key: stranger.key };
    await expect(connect(url(scheme), mismatched)).rejects.toEqual(failsWith("CERTIFICATE_INVALID"));
  });
});

test.each([
  ["amqps", "amqp", /speaks TLS/],
  ["wss", "ws", /speaks TLS/],
  ["ws", "amqp", /serves WebSockets/],
  ["amqp", "amqps", /amqps:\/\//],
  ["amqp", "ws", /ws:\/\//],
])("%s to the port for %s says what is wrong", async (scheme, served, message) => {
  const { url, portOf, login } = await secured();
  await expect(connect(url(scheme, portOf(served)), login)).rejects.toEqual(failsWith("CONNECTION_FAILED", message));
});
