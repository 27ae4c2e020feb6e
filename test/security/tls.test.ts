import { createPrivateKey } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect as connectPlain } from "node:net";
import { join } from "node:path";
import { connect } from "node:tls";
import { describe, expect, test, vi } from "vitest";
import { startBroker } from "../../src/broker.ts";
import { ownCertificateFiles } from "../../src/config/security-settings.ts";
import { changeUser } from "../../src/security/user-edits.ts";
import { createAuthority } from "./authority.ts";
import { amqpCaller, BODY, FORBIDDEN, httpCaller, NO_LOGIN, stompCaller } from "./callers.ts";
import { PASSWORD, PATIENTLY, type SecuredBroker, securedBroker } from "./secured-broker.ts";

const ANA = { user: "ana", password: PASSWORD };
const authority = await createAuthority();
const [billing, own] = await Promise.all([authority.issue("billing.example"), authority.issue("broker")]);

const logged = ({ logs }: SecuredBroker, text: string) =>
  vi.waitFor(() => expect(logs.join("\n")).toContain(text), PATIENTLY);

async function sendThrough({ ports }: SecuredBroker, tls: object, login: typeof ANA | "EXTERNAL" = ANA) {
  using caller = await amqpCaller({ port: ports.amqps, tls }, login);
  await caller.send("q");
}

describe("the broker's certificate", () => {
  test("a new one is used at once, and nobody is dropped", async () => {
    await using secured = await securedBroker({ users: { ana: {} }, settings: { services: { amqps: {} } } });
    using earlier = await amqpCaller({ port: secured.ports.amqps, tls: { ca: secured.ca } }, ANA);
    const next = await earlier.listen("q");
    const ca = await secured.renewCertificate();
    await logged(secured, "The new certificate is in use");
    await sendThrough(secured, { ca });
    expect(await next()).toBe(BODY);
    await expect(sendThrough(secured, { ca: secured.ca })).rejects.toThrow("self-signed");
  });

  test.each([
    ["whose key is another's", async () => ({ ...own, key: billing.key }), "does not belong"],
    ["that is cut short", async () => ({ ...own, cert: own.cert.slice(0, 200) }), "holds no certificate"],
    ["that has expired", () => authority.issue("broker", -1), "expired"],
  ])("a new one %s leaves the old in use", async (_, make, cause) => {
    await using secured = await securedBroker({ users: { ana: {} }, settings: { services: { amqps: {} } } });
    const [files, { cert, key }] = [ownCertificateFiles(secured.data), await make()];
    writeFileSync(files.key, key);
    writeFileSync(files.certificate, cert);
    await logged(secured, cause);
    await sendThrough(secured, { ca: secured.ca });
  });

  test("one that ends within a month is warned of", async () => {
    const { cert, key } = await authority.issue("broker", 10);
    const settings = { tls: { certificate: "both.pem" }, services: { amqps: {} } };
    await using secured = await securedBroker({ files: { "both.pem": `${cert}\n${key}` }, settings });
    await logged(secured, "expires soon");
  });

  test("files saved with a byte-order mark and CRLF are read, and a passphrase is never shown", async () => {
    const encrypted = { type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: "open sesame" } as const;
    const windows = (text) => `\ufeff${text}\n`.replaceAll("\n", "\r\n");
    const start = (passphrase: string) =>
      securedBroker({
        users: { ana: {} },
        files: {
          c: windows(own.cert),
          k: windows(createPrivateKey(own.key).export(encrypted)),
          p: windows(passphrase),
        },
        settings: { tls: { certificate: "c", key: "k", passphraseFile: "p" }, services: { amqps: {} } },
      });
    await using secured = await start("open sesame");
    await sendThrough(secured, { ca: authority.certificate });
    const { message } = await start("shut sesame").catch((error) => error);
    expect(message).toContain("tls.passphrase");
    expect(message + secured.logs).not.toContain("sesame");
  });

  test("a TLS service without one does not start", async () => {
    await expect(startBroker({ settings: { services: { amqps: {} } } })).rejects.toThrow("waybill cert create");
  });
});

describe("clients' certificates", () => {
  const start = (clientCertificates = "accept") =>
    securedBroker({
      users: { ana: {}, billing: { password: undefined, certificate: "billing.example" } },
      files: { "clients.pem": authority.certificate },
      settings: {
        tls: { clientAuthority: "clients.pem" },
        services: { amqps: { clientCertificates }, stomps: {}, webs: {} },
      },
    });

  test("one that is mapped logs in as its user on every protocol, and is no administrator", async () => {
    await using secured = await start();
    const tls = { ca: secured.ca, ...billing };
    const { amqps, stomps, webs } = secured.ports;
    for (const dial of [
      () => amqpCaller({ port: amqps, tls }, "EXTERNAL"),
      () => amqpCaller({ port: webs, tls, webSocket: "amqp" }, "EXTERNAL"),
      () => stompCaller({ port: stomps, tls }, undefined),
      () => httpCaller({ port: webs, tls }, undefined),
    ]) {
      using caller = await dial();
      await caller.send("/queue/q", { userId: "billing" });
      await expect(caller.listen("/queue/mq.sys.dmq")).rejects.toThrow(FORBIDDEN);
    }
  });

  test("one that is not mapped, expired, from a look-alike authority or an inactive user's logs nobody in", async () => {
    await using secured = await start();
    const others = await Promise.all([
      authority.issue("ana"),
      authority.issue("billing.example", -1),
      (await createAuthority()).issue("billing.example"),
    ]);
    for (const pair of others) {
      await expect(sendThrough(secured, { ca: secured.ca, ...pair }, "EXTERNAL")).rejects.toThrow(NO_LOGIN);
    }
    await changeUser(secured.data, "billing", { active: false });
    await expect(sendThrough(secured, { ca: secured.ca, ...billing }, "EXTERNAL")).rejects.toThrow(NO_LOGIN);
    expect(() => secured.broker.destination("q").counts()).toThrow("no destination");
  });

  test("its connections outlast a new password, and end when another certificate takes its place", async () => {
    await using secured = await start();
    const route = { port: secured.ports.amqps, tls: { ca: secured.ca, ...billing } };
    using caller = await amqpCaller(route, "EXTERNAL");
    const next = await caller.listen("/queue/q");
    await changeUser(secured.data, "billing", { password: PASSWORD });
    using byPassword = await amqpCaller(route, { user: "billing", password: PASSWORD });
    const ending = (await byPassword.listen("/queue/other"))().catch(({ message }) => message);
    await changeUser(secured.data, "billing", { password: "another" });
    expect(await ending).toBe(FORBIDDEN);
    await caller.send("/queue/other");

    const ownEnding = next().catch(({ message }) => message);
    await changeUser(secured.data, "billing", { certificate: "new.example" });
    expect(await ownEnding).toBe(FORBIDDEN);
  });

  test("a user who has only a certificate has no password", async () => {
    await using secured = await start();
    await expect(sendThrough(secured, { ca: secured.ca }, { ...ANA, user: "billing" })).rejects.toThrow(NO_LOGIN);
  });

  test("where one is required, a password is not enough", async () => {
    await using secured = await start("require");
    await expect(sendThrough(secured, { ca: secured.ca })).rejects.toThrow();
    await logged(secured, "no certificate from tls.clientAuthority");
    await sendThrough(secured, { ca: secured.ca, ...billing });
  });

  test("an authority that is taken away lets nobody in, not even by resuming a session", async () => {
    await using secured = await start();
    const socket = connect({ host: "127.0.0.1", port: secured.ports.amqps, ca: secured.ca, ...billing }).resume();
    const [session] = await once(socket, "session");
    socket.destroy();
    await sendThrough(secured, { ca: secured.ca, session }, "EXTERNAL");
    writeFileSync(join(secured.data, "clients.pem"), (await createAuthority("Another")).certificate);
    await logged(secured, "The new certificate is in use");
    await expect(sendThrough(secured, { ca: secured.ca, session }, "EXTERNAL")).rejects.toThrow(NO_LOGIN);
  });
});

test("F44: a client that does not begin TLS, or never finishes it, is ended, and the log says why", async () => {
  await using secured = await securedBroker({
    settings: { services: { amqps: {}, stomps: { handshakeTimeout: 50 } } },
  });
  const dial = (port: number) =>
    connectPlain(port, "127.0.0.1")
      .on("error", () => {})
      .resume();
  dial(secured.ports.amqps).write("AMQP\x03\x01\x00\x00");
  await once(dial(secured.ports.stomps), "close");
  await logged(secured, "did not begin TLS");
  await logged(secured, "did not log in within 50 ms");
});
