// The same few actions in each protocol. None waits for its login to be answered, so a stranger tries them too.

import { EventEmitter, once } from "node:events";
import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { text } from "node:stream/consumers";
import { AMQP_HEADER, SASL_HEADER } from "../../src/amqp/handshake.ts";
import { message } from "../simulation/messages.ts";
import { COA, mqMessage } from "../simulation/mq.ts";
import { ScriptedCoordinator, within } from "../simulation/scripted-coordinator.ts";
import { encodeFrame, loginBytes, ScriptedPeer } from "../simulation/scripted-peer.ts";
import { lookUpSubscription, source } from "../simulation/sources.ts";
import { openStream, type Route } from "../support/byte-stream.ts";
import { FrameParser, frame, type Headers } from "../support/stomp-frames.ts";

export const BODY = "the body";

export interface Login {
  user: string;
  password: string;
}

/** An action that is refused fails with one of these as its message, or else with the broker's words. */
export const [FORBIDDEN, NO_LOGIN] = ["forbidden", "no login"];

interface Sending {
  /** The address is in the message, and not on its link. */
  relay?: boolean;
  transacted?: boolean;
  reportTo?: string;
  userId?: string;
}

interface Receiving {
  browse?: boolean;
  /** Durable, shared and tied to no client id. */
  subscription?: string;
}

export interface Caller extends Disposable {
  send(address: string, how?: Sending): Promise<void>;
  /** Resolves once it is attached, with the way to wait for a message's body. */
  listen(address: string, how?: Receiving): Promise<() => Promise<string>>;
  unsubscribe(name: string): Promise<void>;
}

/** `check` throws if the broker has refused. */
async function converse(route: Route, onData: (bytes: Buffer) => void, check: (isOpen: boolean) => void) {
  const events = new EventEmitter();
  const changed = () => void events.emit("change");
  const hear = (bytes: Buffer): void => {
    onData(bytes);
    changed();
  };
  const stream = await openStream(route, hear, changed);
  const until = async <Result>(find: () => Result): Promise<NonNullable<Result>> => {
    for (;;) {
      const found = find();
      if (found) return found;
      check(stream.isOpen);
      await once(events, "change");
    }
  };
  return { stream, until };
}

let connections = 0;

/** Without a login it asks to be anonymous, unless it is to go by its certificate. */
export async function amqpCaller(route: Route, login: Login | "EXTERNAL" | undefined) {
  const peer = new ScriptedPeer();
  let unread = Buffer.alloc(0);
  const onData = (bytes: Buffer): void => {
    unread = Buffer.concat([unread, bytes]);
    while (unread.length >= 8) {
      const size = unread.toString("latin1", 0, 4) === "AMQP" ? 8 : unread.readUInt32BE();
      if (unread.length < size) return;
      peer.write(unread.subarray(0, size));
      unread = unread.subarray(size);
    }
  };
  const { stream, until } = await converse(route, onData, (isOpen) => {
    const code = peer.of("sasl-outcome")[0]?.code;
    if (code) throw new Error(code === 1 ? NO_LOGIN : `SASL code ${code}`);
    const error = peer.frames.map((each) => each.error ?? (each.state?.outcome ?? each.state)?.error).find(Boolean);
    if (error) throw new Error(error.condition === "amqp:unauthorized-access" ? FORBIDDEN : error.description);
    if (!isOpen) throw new Error("closed");
  });
  peer.endpoint = { receive: (bytes) => stream.write(Buffer.from(bytes)) };
  const init = { kind: "sasl-init", mechanism: login ?? "ANONYMOUS" };
  stream.write(
    typeof login === "object"
      ? loginBytes(login.user, login.password)
      : Buffer.concat([SASL_HEADER, encodeFrame(init), AMQP_HEADER]),
  );
  peer.send({ kind: "open", containerId: `caller-${connections++}` });
  const session = peer.begin();
  const answerTo = (delivery) =>
    until(() => delivery.answers.find((state) => (state.outcome ?? state).kind !== "rejected"));

  return {
    peer,
    async send(address, { relay, transacted, reportTo, userId }: Sending = {}) {
      const fields = { to: relay ? address : undefined, userId: userId && Buffer.from(userId) };
      const bytes = reportTo ? mqMessage(BODY, { report: COA, replyTo: reportTo }) : message(BODY, { fields });
      const link = session.sender(relay ? {} : address);
      const coordinator = transacted ? new ScriptedCoordinator(session) : undefined;
      await until(() => link.credit > 0 && coordinator?.link.credit !== 0);
      const id = coordinator && (await answerTo(coordinator.declare())).transactionId;
      await answerTo(link.send(bytes, { state: id && within(id) }));
      if (coordinator) await answerTo(coordinator.discharge(id, false));
    },
    async listen(address, { browse, subscription: name }: Receiving = {}) {
      const isNamed = name !== undefined;
      const wanted = source(address, { browse, durable: isNamed, shared: isNamed, global: isNamed });
      const link = session.receiver(wanted, 1, { senderSettleMode: 1, ...(isNamed && { name }) });
      await until(() => link.attached?.source);
      let taken = 0;
      return async () => {
        if (taken > 0) link.grant(1);
        const index = taken++;
        return until(() => link.bodies[index]);
      };
    },
    async unsubscribe(name) {
      const link = lookUpSubscription(session, name, true);
      await until(() => link.attached?.source);
      link.detach();
      await until(() => link.detached && !link.condition);
    },
    async createTemporary(): Promise<string> {
      const link = session.sender({ dynamic: true, capabilities: ["temporary-queue"] });
      return `/queue/${(await until(() => link.attached?.target)).address}`;
    },
    async leave() {
      peer.send({ kind: "close" });
      await until(() => !stream.isOpen);
    },
    [Symbol.dispose]: stream.destroy,
  } satisfies Caller & Record<string, unknown>;
}

function headersOf({ reportTo, userId }: Sending): Headers {
  return { ...(reportTo && { "reply-to": reportTo, JMS_IBM_Report_COA: COA }), ...(userId && { "user-id": userId }) };
}

export async function stompCaller(route: Route, login: Login | undefined): Promise<Caller> {
  const parser = new FrameParser();
  const { stream, until } = await converse(route, parser.add.bind(parser), (isOpen) => {
    const error = parser.all("ERROR")[0]?.headers;
    if (error) throw new Error({ NOT_ALLOWED: FORBIDDEN, LOGIN_REFUSED: NO_LOGIN }[error.code] ?? error.message);
    if (!isOpen) throw new Error("closed");
  });
  let receipts = 0;
  const ask = async (command: string, headers: Headers, body = ""): Promise<void> => {
    const receipt = `${receipts++}`;
    stream.write(frame(command, { ...headers, receipt }, body));
    await until(() => parser.all("RECEIPT").some((each) => each.headers["receipt-id"] === receipt));
  };
  const named = (name?: string) => name && { "durable-subscription-name": name, shared: true };
  stream.write(frame("CONNECT", { "accept-version": "1.2", login: login?.user, passcode: login?.password }));

  return {
    async send(destination, how = {}) {
      const transaction = how.transacted ? "work" : undefined;
      if (transaction) await ask("BEGIN", { transaction });
      await ask("SEND", { destination, transaction, ...headersOf(how) }, BODY);
      if (transaction) await ask("COMMIT", { transaction });
    },
    async listen(destination, { browse, subscription } = {}) {
      await ask("SUBSCRIBE", { id: 0, destination, browser: browse, ...named(subscription) });
      let taken = 0;
      return async () => {
        const index = taken++;
        return (await until(() => parser.all("MESSAGE")[index])).text;
      };
    },
    unsubscribe: (name) => ask("UNSUBSCRIBE", { id: 0, ...named(name) }),
    [Symbol.dispose]: stream.destroy,
  };
}

export async function httpCaller({ port, tls }: Route, login: Login | undefined): Promise<Caller> {
  const post = async (path: string, query: Headers = {}, body = "") => {
    const request = (tls ? httpsRequest : httpRequest)({
      ...{ host: "127.0.0.1", port, method: "POST", agent: false, ...tls },
      path: `${encodeURI(path)}?${new URLSearchParams(query as Record<string, string>)}`,
      auth: login && `${login.user}:${login.password}`,
    });
    const [response] = await once(request.end(body), "response");
    const answer = await text(response);
    if (response.statusCode >= 300) throw new Error({ 401: NO_LOGIN, 403: FORBIDDEN }[response.statusCode] ?? answer);
    const lease = response.headers["waybill-lease"];
    if (lease) await post(`/ack/${lease}`);
    return answer;
  };
  return {
    send: async (address, how = {}) => void (await post(`/send${address}`, headersOf(how), BODY)),
    async listen(address, { subscription } = {}) {
      const query = subscription ? { subscription } : {};
      const waiting = [await post(`/receive${address}`, query)];
      return async () => waiting.pop() || post(`/receive${address}`, { ...query, wait: 60 });
    },
    unsubscribe: async (name) => void (await post(`/unsubscribe/${name}`)),
    [Symbol.dispose]() {},
  };
}
