// One broker on files, which the scenarios of a test file share, kill and start again.

import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import {
  AMQP_ONLY,
  type BrokerProcess,
  type BrokerProcessOptions,
  startBrokerProcess,
} from "../../../support/broker-process.ts";
import { PROBE_FLAGS } from "../../../support/probe.ts";
import { amqpLoad, faultsOf, type LoadOptions } from "../../../support/tools/amqp-load.ts";
import { scratchDirectory } from "../../../support/tools/paths.ts";
import { Saboteur } from "./saboteur.ts";
import { Scene } from "./scene.ts";

export const SERVICES = { ...AMQP_ONLY, "services.admin.enabled": true, "services.stomp.enabled": true };

interface SceneOptions extends Pick<BrokerProcessOptions, "settings" | "env"> {
  destinations?: object[];
  /** Gives the data directory. */
  place?(): Promise<string>;
}

/** Each test of the file ends with the five checks. */
export function sharedScene(options: SceneOptions = {}): LoneScene {
  const scene = new LoneScene(options);
  beforeAll(() => scene.open());
  afterEach(() => scene.conclude());
  afterAll(() => scene.close());
  return scene;
}

class LoneScene extends Scene {
  saboteur!: Saboteur;
  dataDir!: string;
  readonly #options: SceneOptions;
  readonly #scratch = scratchDirectory("faults");
  #broker!: BrokerProcess;
  #idleSockets = 0;

  constructor(options: SceneOptions) {
    super();
    this.#options = options;
  }

  get broker(): BrokerProcess {
    return this.#broker;
  }

  get url(): string {
    const { user, password, ports } = this.#broker;
    return `amqp://${user}:${password}@127.0.0.1:${ports.amqp}`;
  }

  async open(): Promise<void> {
    this.saboteur = await Saboteur.in(this.#scratch.path);
    this.dataDir = (await this.#options.place?.()) ?? join(this.#scratch.path, "data");
    await this.start();
  }

  async close(): Promise<void> {
    await this.#broker?.kill();
    this.#scratch[Symbol.dispose]();
  }

  /** `extra` holds for this start only. */
  async start(extra: BrokerProcessOptions = {}): Promise<void> {
    const { settings, env, destinations = [] } = this.#options;
    this.#broker = await startBrokerProcess({
      ...extra,
      dataDir: this.dataDir,
      settings: { ...SERVICES, destinations: JSON.stringify(destinations), ...settings, ...extra.settings },
      nodeFlags: [...PROBE_FLAGS, ...(extra.nodeFlags ?? [])],
      env: { ...this.saboteur.env, ...env, ...extra.env },
    });
    this.#idleSockets = this.#socketCount();
  }

  async killAndStart(extra?: BrokerProcessOptions): Promise<void> {
    await this.#broker.kill();
    this.saboteur.disarm();
    await this.start(extra);
  }

  /** What a start that must fail prints. */
  refusedStart(): Promise<string> {
    return this.start().then(
      () => "It started.",
      (error) => error.message,
    );
  }

  /** Many messages, which the load generator audits by itself. */
  async load(options: Partial<LoadOptions>) {
    const { ports, user, password } = this.#broker;
    const report = await (await amqpLoad()).run({
      port: ports.amqp,
      user,
      password,
      seconds: 400,
      durable: true,
      ...options,
    });
    expect(faultsOf(report)).toEqual([]);
    expect(Math.max(report.accepted, report.received)).toBeGreaterThanOrEqual(options.count!);
    return report;
  }

  journalPath(name = ""): string {
    return join(this.dataDir, "journal", name);
  }

  /** Oldest first. */
  segments(): string[] {
    return readdirSync(this.journalPath())
      .filter((name) => name.endsWith(".log"))
      .sort()
      .map((name) => this.journalPath(name));
  }

  /** Differs if any byte of the journal does. */
  fingerprint(): string[] {
    const digestOf = (name: string) =>
      createHash("md5")
        .update(readFileSync(this.journalPath(name)))
        .digest("hex");
    return readdirSync(this.journalPath()).map((name) => `${name} ${digestOf(name)}`);
  }

  protected override async expectIdle(): Promise<void> {
    await super.expectIdle();
    expect(this.#socketCount()).toBeLessThanOrEqual(this.#idleSockets);
  }

  #socketCount(): number {
    return this.handles().filter(({ target }) => target.startsWith("socket:")).length;
  }
}
