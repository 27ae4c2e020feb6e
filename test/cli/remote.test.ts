// `waybill remote`, against real brokers.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { createAuthority } from "../security/authority.ts";
import { PASSWORD, PATIENTLY, securedBroker } from "../security/secured-broker.ts";
import { testDirectory } from "../support/test-directory.ts";
import { expectOneLineFailure, outputOf, runningBroker, waybill } from "./waybill-command.ts";

const WRONG = "wr0ng-s3cret";

test("a remote destination shows its trouble everywhere, is mended, and never shows a password", async () => {
  await using far = await securedBroker({ users: { shop: {} } });
  const data = testDirectory();
  const near = await runningBroker(data);
  const env = { WAYBILL_DATA: data };
  const place = `127.0.0.1:${far.ports.amqp}/orders`;
  const said: string[] = [];
  const run = async (words: string[], input?: string) => said[said.push(await outputOf(words, { env, input })) - 1];

  await run(["remote", "add", "hq", `amqp://shop:${WRONG}@${place}`, "retryDelay=1h"]);
  await run(["send", "hq", "one kettle"]);
  const row = new RegExp(`hq +amqp://shop@${place} +retrying +1 .* in .*refused the login`);
  await vi.waitFor(async () => expect(await run(["remote", "list"])).toMatch(row), PATIENTLY);
  expect(await run(["why", "hq"])).toMatch(
    /! It cannot be forwarded .* The next retry is in .*\n.*\n.* remote retry hq/,
  );
  const authorization = `Basic ${btoa(`${near.user}:${near.password}`)}`;
  const metrics = await (
    await fetch(`http://127.0.0.1:${near.ports.admin}/metrics`, { headers: { authorization } })
  ).text();
  expect(metrics).toMatch(
    /_remote_messages{name="hq"} 1\n.*_up{name="hq"} 0\n.*_next_retry_timestamp_seconds{name="hq"} \d{10}/s,
  );
  const swapped = await waybill(["remote", "add", `amqp://shop:${WRONG}@${place}`, "hq"], { env });
  expectOneLineFailure(swapped, 2, /the local name comes before the URL/);

  await run(["remote", "update", "hq", "--password-stdin"], `${PASSWORD}\n`);
  await vi.waitFor(() => expect(far.broker.destination("orders").counts().messages).toBe(1), PATIENTLY);
  await run(["remote", "show", "hq", "--json"]);
  const everything = [
    ...said,
    swapped.stderr,
    metrics,
    near.output(),
    readFileSync(join(data, "audit.log"), "utf8"),
  ].join();
  expect([everything.includes(WRONG), everything.includes(PASSWORD)]).toEqual([false, false]);
});

test("under TLS the far side is verified, and the login is by a password file or a certificate", async () => {
  const authority = await createAuthority();
  const { cert, key } = await authority.issue("shop.example");
  await using far = await securedBroker({
    users: { shop: {}, till: { password: undefined, certificate: "shop.example" } },
    files: { "clients.pem": authority.certificate },
    settings: { tls: { clientAuthority: "clients.pem" }, services: { amqps: { clientCertificates: "accept" } } },
  });
  const place = `127.0.0.1:${far.ports.amqps}/q`;
  await using near = await securedBroker({
    files: { "far.pem": far.ca, secret: `\ufeff${PASSWORD}\r\n`, "own.pem": `${cert}\n${key}` },
    settings: {
      remotes: [
        { name: "byPassword", url: `amqps://shop@${place}`, passwordFile: "secret", caFile: "far.pem" },
        { name: "byCertificate", url: `amqps://${place}`, certFile: "own.pem", caFile: "far.pem" },
        {
          name: "trusting",
          url: `amqps://shop@${place}`,
          passwordFile: "secret",
          caFile: "other.pem",
          retryDelay: "20ms",
          maxRetryDelay: "20ms",
        },
      ],
    },
  });
  const { manage } = near.broker;
  const errorIs = (text: string) =>
    vi.waitFor(
      async () => expect((await manage("remote.show", { name: "trusting" })).lastError).toContain(text),
      PATIENTLY,
    );
  for (const name of ["byPassword", "byCertificate", "trusting"])
    await manage("message.send", { address: name, body: name });
  await errorIs("Cannot read caFile");
  writeFileSync(join(near.data, "other.pem"), authority.certificate);
  await errorIs("self-signed");
  await vi.waitFor(() => expect(far.broker.destination("q").counts().messages).toBe(2), PATIENTLY);
  expect(near.broker.destination("trusting").counts().messages).toBe(1);
});
