// One remote destination: its outbox, its connection, and the way back for its replies and reports.

import { resolve } from "node:path";
import { Capability, RETURN_ID } from "../amqp/extensions.ts";
import type { Clock, Task } from "../base/clock.ts";
import type { Wire } from "../client/wire.ts";
import type { Outbound } from "../router/outbound.ts";
import type { Queue } from "../router/queue.ts";
import type { Router } from "../router/router.ts";
import type { WhenFarFull } from "../router/shard.ts";
import { readCertificates, readNamedText, readSecret } from "../security/named-files.ts";
import type { RetryOptions } from "./backoff.ts";
import { type Dial, Dialler, type Whereabouts } from "./dialler.ts";
import { Forwarder } from "./forwarder.ts";
import type { Qualities } from "./quality.ts";
import { parseRemoteUrl, type RemoteUrl } from "./remote-url.ts";
import type { Lane, WaysBack } from "./returns/lane.ts";
import { type Status, statusOf } from "./status.ts";

/** For a broker that a URL names. */
export interface Login {
  readonly password?: string | undefined;
  readonly passwordFile?: string | undefined;
  readonly allowPlainTextPassword: boolean;
  readonly caFile?: string | undefined;
  readonly certFile?: string | undefined;
  readonly keyFile?: string | undefined;
}

export interface RemoteSettings extends RetryOptions, Login, Qualities, Omit<Outbound, "kind"> {
  readonly name: string;
  readonly url: string;
  readonly whenFarFull: WhenFarFull;
  readonly knowsSegments: boolean;
  readonly maxMessageSize?: number | undefined;
}

export interface Surroundings {
  /** For connections, whose time-outs a test must not move. */
  readonly clock: Clock;
  readonly dial: Dial;
  /** Where relative paths start. */
  readonly directory: string | undefined;
}

export class Remote {
  readonly settings: RemoteSettings;
  readonly url: RemoteUrl;
  readonly forwarder: Forwarder;
  readonly #dialler: Dialler;
  #lane: Lane | undefined;

  constructor(router: Router, returns: WaysBack, queue: Queue, settings: RemoteSettings, world: Surroundings) {
    const { name, quality, nonPersistentQuality, knowsSegments } = settings;
    const url = parseRemoteUrl(settings.url);
    const returnId = returns.idOf(["remote", name]);
    this.settings = settings;
    this.url = url;
    this.forwarder = new Forwarder(router, { ...settings, id: "remote", queue, peer: url.shown, retry: settings });
    const onConnected = ({ connection, session, remote }: Wire): void => {
      const lane = returns.open(returnId, { connection: connection!, remote: remote!, peer: url.shown, knowsSegments });
      this.#lane = lane;
      this.forwarder.connect({
        session,
        remote: remote!,
        address: url.address,
        kind: url.kind,
        quality,
        nonPersistentQuality,
        knowsSegments,
        onAttached: ({ properties }) => lane.edits.learnFarId(properties),
        adapt: lane.edits.forForwarding,
      });
    };
    this.#dialler = new Dialler({
      ...world,
      logger: router.logger,
      about: { remote: name },
      retry: settings,
      greeting: {
        containerId: `forwarder-${router.uniqueName()}`,
        offeredCapabilities: [Capability.forwarding],
        properties: new Map([[RETURN_ID, returnId]]),
      },
      locate: () => locate(settings, url, world.directory),
      onConnected,
      onLink: (link) => this.#lane?.onLink(link) ?? false,
      onDisconnected: () => {
        this.forwarder.disconnect();
        this.#lane?.close();
        this.#lane = undefined;
      },
    });
  }

  get status(): Status {
    return statusOf(this.forwarder, this.#dialler);
  }

  /** Makes the next retry now. */
  hurry(): void {
    this.#dialler.backoff.hurry();
    this.forwarder.backoff.hurry();
  }

  /** Stops once what is on its way has been answered, or that has taken too long. */
  finish(done: Task): void {
    this.forwarder.finish(() => {
      this.stop();
      done();
    });
  }

  stop(): void {
    this.forwarder.stop();
    this.#dialler.stop();
  }
}

/** The files are read for each attempt, so that a renewed one needs no restart. */
export function locate(settings: Login, { broker }: RemoteUrl, directory: string | undefined): Whereabouts {
  const { passwordFile, caFile, certFile, keyFile, allowPlainTextPassword } = settings;
  const at = (path: string): string => resolve(directory ?? ".", path);
  return {
    urls: [broker],
    allowPlainTextPassword,
    password: readSecret(settings.password, passwordFile && at(passwordFile), "password"),
    ca: caFile && readCertificates(at(caFile), "caFile"),
    cert: certFile && readCertificates(at(certFile), "certFile"),
    key: keyFile && readNamedText(at(keyFile), "keyFile"),
  };
}
