// The broker under a soak, the ways to reach it, and the books of what it was given.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { connect } from "../../src/client/index.ts";
import { ownCertificateFiles } from "../../src/config/security-settings.ts";
import { createCertificate } from "../../src/security/self-signed.ts";
import { addUser } from "../../src/security/user-edits.ts";
import { Random } from "../simulation/random.ts";
import { type BrokerProcess, startBrokerProcess } from "../support/broker-process.ts";
import { openStream } from "../support/byte-stream.ts";
import { DeliveryAudit } from "../support/delivery-audit.ts";
import { PATIENCE_MS, until } from "../support/until.ts";

const APPLICATION = { user: "application", password: "correct horse" };

/** Small enough for the bounded stores to fill, and short enough for what is kept a while to go, within a soak. */
const SETTINGS = {
  "store.cacheSize": "8MiB",
  "store.segmentSize": "4MiB",
  "trace.size": "64KiB",
  "autoCreate.reapAfter": "500ms",
  "delivery.maxAttempts": 1000,
  ...Object.fromEntries(
    ["amqp", "stomp", "jms", "web", "admin"].flatMap((name) => [
      [`services.${name}s.enabled`, true],
      [`services.${name}.handshakeTimeout`, "2min"],
      [`services.${name}s.handshakeTimeout`, "2min"],
    ]),
  ),
};

export class Site {
  readonly random = new Random(1);
  /** Of the queue that every protocol sends to and takes from, and of a durable subscription that all publish to. */
  readonly audits = { orders: new DeliveryAudit("orders"), prices: new DeliveryAudit("prices") };
  broker!: BrokerProcess;
  ca!: string;
  #names = 0;

  static async open(dataDir: string, nodeFlags: readonly string[]): Promise<Site> {
    const site = new Site();
    const files = ownCertificateFiles(dataDir);
    const { certificate, key } = await createCertificate(["127.0.0.1"]);
    mkdirSync(dirname(files.key), { recursive: true });
    writeFileSync(files.key, key, { mode: 0o600 });
    writeFileSync(files.certificate, certificate);
    await addUser(dataDir, APPLICATION.user, { password: APPLICATION.password });
    site.ca = certificate;
    site.broker = await startBrokerProcess({ dataDir, nodeFlags, settings: SETTINGS });
    return site;
  }

  newName(): string {
    return `n${++this.#names}`;
  }

  /** Seldom the user of the users file, whose password is slow to check on purpose. */
  login(): { user: string; password: string } {
    return this.random.chance(0.05) ? APPLICATION : { user: this.broker.user, password: this.broker.password };
  }

  /** Has `send` store a new message, which is then owed to a consumer. */
  async owe(book: keyof Site["audits"], send: (text: string) => Promise<unknown>): Promise<void> {
    const name = this.newName();
    await send(name);
    this.audits[book].confirm(name, 0);
  }

  see(book: keyof Site["audits"], text: string, isMarked: boolean): void {
    this.audits[book].see({ unit: text, index: 0, isMarked });
  }

  client(options = {}) {
    const [scheme, service] = this.random.pick(
      Object.entries({ amqp: "amqp", amqps: "amqps", ws: "web", wss: "webs" }),
    );
    const timeouts = {
      connectTimeoutMs: PATIENCE_MS,
      timeoutMs: PATIENCE_MS,
      sendTimeoutMs: PATIENCE_MS,
      closeTimeoutMs: PATIENCE_MS,
    };
    const all = {
      ...this.login(),
      ...timeouts,
      ...(scheme.endsWith("ss") || scheme === "amqps" ? { ca: this.ca } : {}),
    };
    return connect(`${scheme}://127.0.0.1:${this.broker.ports[service]}`, { ...all, reconnectAttempts: 0, ...options });
  }

  /** To the service or its twin under TLS. */
  route(service: string, isSecure = this.random.chance(0.3)) {
    const tls = isSecure ? { ca: this.ca } : undefined;
    return { port: this.broker.ports[tls ? `${service}s` : service], tls };
  }

  /** Stands in for a simulated broker, so that a scripted peer speaks through a real socket. */
  async line(route) {
    let peer;
    const stream = await openStream(
      route,
      (bytes) => peer.write(bytes),
      () => peer?.end(),
    );
    const accept = (transport) => {
      peer = transport;
      return { receive: (bytes) => stream.write(Buffer.from(bytes)) };
    };
    return { serve: () => ({ accept }), until, run() {}, clock: Date, [Symbol.dispose]: stream.destroy };
  }
}
