// F47 and F48: every action, on every protocol, as a stranger, a limited user and an administrator.

import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { addUser, changeUser, removeUser } from "../../src/security/user-edits.ts";
import { amqpCaller, BODY, type Caller, FORBIDDEN, httpCaller, type Login, NO_LOGIN, stompCaller } from "./callers.ts";
import { PASSWORD, PATIENTLY, type SecuredBroker, securedBroker } from "./secured-broker.ts";

const RULES = [
  "connection.NORMAL.allow.user=*",
  ...["queue", "topic"].flatMap((kind) => [
    ...["produce", "consume", "create"].map((right) => `${kind}.*.${right}.allow.group=admin,staff`),
    ...["produce", "consume", "create"].map((right) => `${kind}.open.>.${right}.allow.user=*`),
  ]),
  "queue.*.browse.allow.group=admin",
  "queue.open.>.browse.allow.user=*",
  "queue.declared.>.produce.allow.user=*",
  "topic.open.*.secret.consume.deny.user=limited",
];

const PROTOCOLS = [
  { title: "AMQP", dial: amqpCaller, service: "amqp" },
  { title: "AMQP over TLS", dial: amqpCaller, service: "amqps" },
  { title: "AMQP over WebSocket", dial: amqpCaller, service: "web", webSocket: "amqp" },
  { title: "STOMP", dial: stompCaller, service: "stomp" },
  { title: "STOMP over TLS", dial: stompCaller, service: "stomps" },
  { title: "STOMP over WebSocket", dial: stompCaller, service: "web", webSocket: "v12.stomp" },
  { title: "STOMP over secure WebSocket", dial: stompCaller, service: "webs", webSocket: "v12.stomp" },
  { title: "HTTP", dial: httpCaller, service: "web" },
  { title: "HTTPS", dial: httpCaller, service: "webs" },
];

let secured: SecuredBroker;
/** Another user, who sets each scene. */
let owner: Awaited<ReturnType<typeof amqpCaller>>;
let cells = 0;

const loginOf = (user: string): Login => ({ user, password: PASSWORD });
const dialAsOwner = () => amqpCaller({ port: secured.ports.amqp }, loginOf("owner"));

beforeAll(async () => {
  secured = await securedBroker({
    users: { limited: {}, boss: { join: ["admin"] }, owner: { join: ["staff"] } },
    rules: RULES,
    settings: {
      services: Object.fromEntries(PROTOCOLS.map(({ service }) => [service, {}])),
      destinations: [{ name: "/queue/declared.queue" }],
    },
  });
  owner = await dialAsOwner();
});

afterAll(() => secured[Symbol.asyncDispose]());

/** Undefined if there is no such destination. */
function messagesIn(address: string): number | undefined {
  try {
    return secured.broker.destination(address).counts().messages;
  } catch {
    return undefined;
  }
}

/** `id` is new for each cell of the table. An action that is done also checks its effect, as does one that is refused. */
type Action = (caller: Caller, id: string) => Promise<void>;

const sending =
  (pattern: string, how = {}): Action =>
  async (caller, id) => {
    const address = pattern.replace("ID", id);
    const before = messagesIn(address) ?? 0;
    await caller.send(address, how).catch((error) => {
      expect(messagesIn(address) ?? 0).toBe(before);
      throw error;
    });
    expect(messagesIn(address)).toBe(before + 1);
  };

const taking =
  (pattern: string, how = {}): Action =>
  async (caller, id) => {
    const address = pattern.replace("ID", id);
    await owner.send(address);
    expect(await (await caller.listen(address, how))()).toBe(BODY);
  };

const subscribing =
  (pattern: string, published = pattern): Action =>
  async (caller, id) => {
    const next = await caller.listen(pattern.replace("ID", id), { subscription: id });
    await owner.send(published.replace("ID", id));
    expect(await next()).toBe(BODY);
  };

const reporting =
  (replyTo: string): Action =>
  (caller, id) =>
    sending(replyTo)({ send: (reportTo) => caller.send("/queue/open.work", { reportTo }) } as Caller, id);

const withOthersSubscription =
  (act: Action): Action =>
  async (caller, id) => {
    using subscriber = await dialAsOwner();
    await subscriber.listen(`/topic/open.${id}`, { subscription: id });
    await subscriber.leave();
    await owner.send(`/topic/open.${id}`);
    await act(caller, id);
  };

const joining: Action = async (caller, id) =>
  expect(await (await caller.listen(`/topic/open.${id}`, { subscription: id }))()).toBe(BODY);

const [YES, NO] = ["done", FORBIDDEN];
const NOT_HTTP = [httpCaller];

// biome-ignore format: a table
const TABLE: [what: string, limited: string, administrator: string, action: Action, lacking?: unknown[]][] = [
  ["send to an open queue", YES, YES, sending("/queue/open.ID")],
  ["send to a closed queue", NO, YES, sending("/queue/closed.ID")],
  ["send to a closed name that has no prefix", NO, YES, async (caller, id) => caller.send(`closed.${id}`), NOT_HTTP],
  ["send to a declared queue without the right to create", YES, YES, sending("/queue/declared.queue")],
  ["have a queue created without that right", NO, YES, sending("/queue/declared.ID")],
  ["relay to an open queue", YES, YES, sending("/queue/open.ID", { relay: true })],
  ["relay to a closed queue", NO, YES, sending("/queue/closed.ID", { relay: true })],
  ["relay to a queue that would be created", NO, YES, sending("/queue/declared.ID", { relay: true })],
  ["commit a send to an open queue", YES, YES, sending("/queue/open.ID", { relay: true, transacted: true }), NOT_HTTP],
  ["commit a send to a closed queue", NO, YES, sending("/queue/closed.ID", { relay: true, transacted: true }), NOT_HTTP],
  ["send in another user's name", NO, NO, sending("/queue/open.ID", { userId: "owner" })],
  ["publish to an open topic", YES, YES, (caller, id) => caller.send(`/topic/open.${id}`)],
  ["publish to a closed topic", NO, YES, (caller, id) => caller.send(`/topic/closed.${id}`)],
  ["consume from an open queue", YES, YES, taking("/queue/open.ID")],
  ["consume from a closed queue", NO, YES, taking("/queue/closed.ID")],
  ["browse an open queue", YES, YES, taking("/queue/open.ID", { browse: true }), NOT_HTTP],
  ["browse a closed queue", NO, YES, taking("/queue/closed.ID", { browse: true }), NOT_HTTP],
  ["subscribe to an open topic", YES, YES, subscribing("/topic/open.ID")],
  ["subscribe to a closed topic", NO, YES, subscribing("/topic/closed.ID")],
  ["subscribe to a wildcard of open topics", YES, YES, subscribing("/topic/open.ID.news.*", "/topic/open.ID.news.eu")],
  ["subscribe to a wildcard that covers a denied topic", NO, YES, subscribing("/topic/open.ID.*", "/topic/open.ID.secret")],
  ["subscribe to every topic", NO, YES, subscribing("/topic/>", "/topic/closed.ID")],
  ["have reports sent to an open queue", YES, YES, reporting("/queue/open.ID")],
  ["have reports sent to a closed queue", NO, YES, reporting("/queue/closed.ID")],
  ["have a queue created for reports", NO, YES, reporting("/queue/declared.ID")],
  ["have reports sent to the dead message queue", NO, NO, reporting("/queue/mq.sys.dmq")],
  ["consume dead messages", NO, YES, async (caller) => void (await caller.listen("/queue/mq.sys.dmq"))],
  ["reply to another's temporary queue", YES, YES, async (caller, id) => sending(await owner.createTemporary())(caller, id)],
  ["consume from another's temporary queue", NO, NO, async (caller, id) => taking(await owner.createTemporary())(caller, id)],
  ["join another's subscription", NO, YES, withOthersSubscription(joining)],
  ["remove another's subscription", NO, YES, withOthersSubscription((caller, id) => caller.unsubscribe(id))],
];

describe.each(PROTOCOLS)("$title", ({ dial, service, webSocket }) => {
  const connect = (login: Login | undefined) =>
    dial(
      { port: secured.ports[service], webSocket, tls: service.endsWith("s") ? { ca: secured.ca } : undefined },
      login,
    );

  test.each(TABLE.filter(([, , , , lacking]) => !lacking?.includes(dial)))(
    "%s: a limited user is answered %s, an administrator %s, and a stranger is not let in",
    async (_, limited, administrator, action) => {
      const outcomes: string[] = [];
      for (const login of [undefined, loginOf("limited"), loginOf("boss")]) {
        using caller = await connect(login);
        outcomes.push(
          await action(caller, `cell${cells++}`).then(
            () => YES,
            ({ message }) => message,
          ),
        );
      }
      expect(outcomes).toEqual([NO_LOGIN, limited, administrator]);
    },
  );

  test("the log names the right that is missing", async () => {
    const name = `closed.${cells++}`;
    using caller = await connect(loginOf("limited"));
    await expect(caller.listen(`/queue/${name}`)).rejects.toThrow(FORBIDDEN);
    expect(secured.logs.find((line) => line.includes(name))).toMatch(/limited.*may not consume from the queue/);
  });
});

describe("F48: a waiting consumer is ended on every protocol", () => {
  const loss = (user: string) => ({
    "its user is removed": () => removeUser(secured.data, user),
    "its user is deactivated": () => changeUser(secured.data, user, { active: false }),
    "its user's password changes": () => changeUser(secured.data, user, { password: "another" }),
    "its user leaves the group": () => changeUser(secured.data, user, { leave: ["staff"] }),
    "its right is revoked": () => secured.setRules([...RULES, `queue.*.consume.deny.user=${user}`]),
    "its user may no longer connect": () => secured.setRules([...RULES, `connection.NORMAL.deny.user=${user}`]),
  });

  test.each(Object.keys(loss("")))("when %s", async (what) => {
    const user = `user${cells++}`;
    await addUser(secured.data, user, { password: PASSWORD, join: ["staff"] });
    const endings = await Promise.all(
      PROTOCOLS.map(async ({ dial, service, webSocket }) => {
        const tls = service.endsWith("s") ? { ca: secured.ca } : undefined;
        const caller = await dial({ port: secured.ports[service], webSocket, tls }, loginOf(user));
        const next = await caller.listen(`/queue/${user}`);
        return { ending: next().catch(({ message }) => message) };
      }),
    );
    await loss(user)[what]();
    // A long poll that was not yet waiting is refused at its login.
    for (const { ending } of endings) expect([FORBIDDEN, NO_LOGIN]).toContain(await ending);
    await owner.send(`/queue/${user}`);
    await vi.waitFor(
      () => expect(secured.broker.destination(`/queue/${user}`).counts()).toMatchObject({ messages: 1, consumers: 0 }),
      PATIENTLY,
    );
  });
});
