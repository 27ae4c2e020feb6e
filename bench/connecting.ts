// Opens connections to Waybill by the thousand, with no client library in the way.

import { readFileSync } from "node:fs";
import { type ConnectionOptions, createSecureContext } from "node:tls";
import { waybillCommand } from "../test/support/broker-process.ts";
import { type ByteStream, openStream, type Route } from "../test/support/byte-stream.ts";
import { run } from "../test/support/tools/child.ts";

/** Gives the options with which a client trusts it. */
export async function makeCertificate(dataDir: string): Promise<ConnectionOptions> {
  const command = [waybillCommand, "cert", "create", "--host", "127.0.0.1", "--data", dataDir, "--json"];
  const { certificate } = JSON.parse(await run(process.execPath, command));
  return { secureContext: createSecureContext({ ca: readFileSync(certificate) }) };
}

/** Resolves once the broker has said the awaited text, or has hung up. */
export async function greet(route: Route, greeting: Buffer, awaited: string): Promise<ByteStream> {
  let settle!: () => void;
  const answered = new Promise<void>((resolve) => {
    settle = resolve;
  });
  let heard = "";
  const onData = (bytes: Buffer): void => {
    heard += bytes.toString("latin1");
    if (heard.includes(awaited)) settle();
  };
  const stream = await openStream(route, onData, settle);
  stream.write(greeting);
  await answered;
  return stream;
}
