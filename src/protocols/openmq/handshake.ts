// The start of a connection: the client's hello, the broker's challenge, and the login.

import { WaybillError } from "../../base/errors.ts";
import type { Peer } from "../../security/authenticator.ts";
import type { Admission } from "../../security/gate.ts";
import { digestAnswer, openMqHash } from "../../security/openmq-digest.ts";
import type { ServiceContext } from "../service.ts";
import type { PacketOutput } from "./output.ts";
import { OK, type Request } from "./request.ts";
import { PacketType, PROTOCOL_LEVEL, Status } from "./wire/constants.ts";
import { readLogin } from "./wire/login.ts";
import { int, long } from "./wire/properties.ts";

/** That of Message Queue 3.5, since when each message has named its producer. */
const LOWEST_LEVEL = 350;
const GUEST = "guest";
const LACKS_BASE64 = /^6\.[3-9]\b/;
const BASE64_ADVICE =
  "The client did not log in. The imq.jar of Open MQ 6.3 to 6.9 lacks a class for that: put imqutil.jar beside it, " +
  "or set the service's authentication to digest.";

export interface OpenMqOptions extends ServiceContext {
  readonly authentication: "basic" | "digest";
  readonly idleTimeoutMs: number;
}

export class Handshake {
  /** Deliveries between pauses of the whole connection. */
  readonly batch: number;
  readonly willReconnect: boolean;
  /** Of the connection that this one replaces, or 0. */
  readonly earlierId: number;
  /** Why the client may never answer the challenge. */
  readonly flaw: WaybillError | undefined;
  readonly #options: OpenMqOptions;
  readonly #nonce: string;

  /** Answers the hello. Throws a WaybillError, having refused it, if the connection cannot go on. */
  constructor(options: OpenMqOptions, hello: Request, output: PacketOutput, connectionId: number) {
    const { authentication, version } = options;
    const level = hello.id("JMQProtocolLevel");
    this.batch = hello.id("JMQRBufferSize");
    this.willReconnect = hello.properties.isTrue("JMQReconnectable");
    this.earlierId = hello.id("JMQConnectionID");
    const isFlawed = authentication === "basic" && LACKS_BASE64.test(hello.properties.text("JMQVersion") ?? "");
    this.flaw = isFlawed ? new WaybillError("LOGIN_REFUSED", BASE64_ADVICE) : undefined;
    this.#options = options;
    this.#nonce = options.uniqueName();
    if (level < LOWEST_LEVEL || level > PROTOCOL_LEVEL) {
      hello.answer({ JMQStatus: int(Status.badVersion), JMQProtocolLevel: int(PROTOCOL_LEVEL) });
      const message = `The client speaks protocol level ${level}. Use one from ${LOWEST_LEVEL} to ${PROTOCOL_LEVEL}.`;
      throw new WaybillError("NOT_SUPPORTED", message);
    }
    hello.answer({
      JMQConnectionID: long(connectionId),
      JMQProtocolLevel: int(level),
      JMQVersion: version,
      // XAResource.isSameRM compares this. Connections share no transaction, so each must seem a broker of its own.
      JMQBrokerSessionID: long(connectionId),
      JMQHA: false,
      JMQService: options.service,
    });
    output.control({
      type: PacketType.authenticateRequest,
      correlation: hello.correlation,
      properties: { ...OK, JMQAuthType: authentication, JMQChallenge: true },
      body: authentication === "digest" ? Buffer.from(this.#nonce) : undefined,
    });
  }

  logIn(peer: Peer, body: Buffer): Promise<Admission> {
    const { gate, authentication } = this.#options;
    const { user, credential } = readLogin(body);
    const isDigest = authentication === "digest";
    const password = isDigest ? undefined : Buffer.from(credential, "base64").toString();
    // An application that gives no login is sent in as guest, whose password is no secret.
    if (user === GUEST && (password === GUEST || credential === digestAnswer(openMqHash(GUEST, GUEST), this.#nonce))) {
      const { certificate, anonymous } = gate.offers(peer);
      if (certificate || anonymous) return gate.logIn(peer);
    }
    if (password === undefined) return gate.logInByDigest(peer, user, this.#nonce, credential);
    return gate.logIn(peer, { user, password });
  }
}
