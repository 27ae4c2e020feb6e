// What every form of the cluster's database must do.

import { expect, test } from "vitest";
import {
  type ClusterDatabase,
  type DatabaseSession,
  type FactWrite,
  LEASE_MS,
} from "../../src/cluster/database/cluster-database.ts";

export interface Subject {
  /** Empty, and long past its start. */
  readonly database: ClusterDatabase;
  /** Makes the database's clock seem to have moved on. */
  age(ms: number): Promise<void>;
  restart(): Promise<void>;
  until(isDone: () => unknown): Promise<void>;
}

/** `run` gives the test a subject, and cleans up after it. */
export function clusterDatabaseContract(run: (use: (subject: Subject) => Promise<void>) => Promise<void>): void {
  const scenario = (title: string, play: (scene: Scene) => Promise<void>) =>
    test(title, () => run((subject) => new Scene(subject).play(play)));

  scenario("a name has one incarnation at a time, and a join whose answer was lost may be repeated", async (scene) => {
    const [first, second] = [await scene.connect(), await scene.connect()];
    const incarnation = (await first.join("a", "run 1", { n: 1 }))!;
    expect(await first.join("a", "run 1", { n: 1 })).toBe(incarnation);
    expect(await second.join("a", "run 2", {})).toBeUndefined();
    expect(await second.renew(incarnation, "run 2", {})).toBe(false);
    await first.setDraining("a", true);
    await first.remove("a");
    await first.renew(incarnation, "run 1", { n: 2 });
    await first.end(incarnation, "now");
    expect((await second.survey()).nodes).toEqual([
      { name: "a", incarnation, isDraining: true, report: { n: 2 }, lease: undefined },
    ]);
    expect(await first.renew(incarnation, "run 1", {})).toBe(false);

    const next = (await second.join("a", "run 2", {}))!;
    expect(next).toBeGreaterThan(incarnation);
    expect((await second.survey()).nodes[0]).toMatchObject({ isDraining: false, lease: { hasFailed: false } });
    await second.end(next, "now");
    await second.remove("a");
    expect((await second.survey()).nodes).toEqual([]);
  });

  scenario("a lease fails when it runs out, or at once when its session ends", async (scene) => {
    const [a, b, observer] = [await scene.connect(), await scene.connect(), await scene.connect()];
    const [ofA, ofB] = [(await a.join("a", "a", {}))!, (await b.join("b", "b", {}))!];
    await observer.end(ofA, "if-failed");
    expect(await failures(observer)).toEqual([false, false]);
    b.close();
    await scene.subject.until(async () => (await failures(observer))[1]);
    await observer.end(ofB, "if-failed");
    await scene.subject.age(LEASE_MS + 1);
    expect(await failures(observer)).toEqual([true, undefined]);
    // Nobody had ended it yet.
    expect(await a.renew(ofA, "a", {})).toBe(true);
    await observer.end(ofA, "if-failed");
    expect(await failures(observer)).toEqual([false, undefined]);
  });

  scenario("after a restart of the database no lease fails until its node has had time to return", async (scene) => {
    const before = await scene.connect();
    const [ofA] = [(await before.join("a", "a", {}))!, await before.join("b", "b", {})];
    await scene.subject.age(10 * LEASE_MS);
    await scene.subject.restart();
    const after = await scene.connect();
    expect(await failures(after)).toEqual([false, false]);
    await scene.subject.age(LEASE_MS + 1);
    await after.renew(ofA, "a", {});
    expect(await failures(after)).toEqual([false, true]);
  });

  scenario("of those who take a shard at once one wins, and only a new owner raises the epoch", async (scene) => {
    const sessions = [await scene.connect(), await scene.connect(), await scene.connect()];
    const made = await Promise.all(sessions.map((session) => session.place("s", 0, {})));
    expect(made.filter(Boolean)).toEqual([{ name: "s", epoch: 0, version: 1, placement: {} }]);
    const taken = await Promise.all(sessions.map((session, by) => session.place("s", 1, { by }, `node ${by}`)));
    expect(taken.filter(Boolean)).toMatchObject([{ epoch: 1, version: 2 }]);
    await sessions[0].place("s", 2, { isOpen: true });
    await sessions[0].raiseFormat(3);
    await sessions[0].raiseFormat(2);
    expect(await sessions[1].survey()).toMatchObject({
      format: 3,
      shards: [{ name: "s", epoch: 1, version: 3, placement: { isOpen: true } }],
    });
  });

  scenario("each key goes to one of those who claim it, in whatever order they ask", async (scene) => {
    const keys = Array.from({ length: 100 }, (_, i) => `key ${i}`);
    const sessions = [await scene.connect(), await scene.connect()];
    const [first, second] = await Promise.all(
      [keys, keys.toReversed()].map((order, i) =>
        scene.write(sessions[i], ...order.map((key) => ({ key, json: `${i}` }))),
      ),
    );
    second.reverse();
    expect(first.map(({ isDone }) => !isDone)).toEqual(second.map(({ isDone }) => isDone));
    expect(first.map(({ fact }) => fact)).toEqual(second.map(({ fact }) => fact));
  });

  scenario("a write needs the version that stands, and a batch that is sent again changes nothing", async (scene) => {
    const session = await scene.connect();
    const batch = { writer: "w", number: 1, incarnation: 0, writes: [writeOf({ key: "k" })] };
    const answer = (await session.write(batch))!;
    const { version } = answer[0].fact!;
    const outcomes = await scene.write(
      session,
      { key: "k", expects: version + 1000 },
      { key: "k", expects: "mine" },
      { key: "k", expects: version, json: undefined },
      { key: "k", expects: version },
    );
    expect(outcomes.map(({ isDone, fact }) => [isDone, fact?.version])).toEqual([
      [false, version],
      [false, version],
      [true, undefined],
      [false, undefined],
    ]);
    expect(await session.write(batch)).toEqual(answer);
    expect(await session.read([{ space: "s", key: "k" }])).toEqual([undefined]);
  });

  scenario("any text is a key, and a list goes by prefix, in order and in pages", async (scene) => {
    const session = await scene.connect();
    const long = "p/".repeat(40_000);
    const keys = ["", "p", "p/\0", "p/\"'\\;--", "p/%_", `${long}1`, `${long}2`, "p/\u{1f600}", "q"];
    const json = JSON.stringify("\0\ud800");
    await scene.write(session, ...keys.map((key) => ({ key, json })), { key: "p/other", space: "t" });
    const read = await session.read(keys.map((key) => ({ space: "s", key })));
    expect(read.map((fact) => [fact?.key, fact?.json])).toEqual(keys.map((key) => [key, json]));
    const list = async (range) => (await session.list("s", { limit: 100, ...range })).map(({ key }) => key);
    expect(await list({ prefix: "p/", limit: 3 })).toEqual(keys.slice(2, 5));
    expect((await list({ prefix: "p/", after: keys[4] })).sort()).toEqual(keys.slice(5, 8));
    expect(await list({ prefix: `${long}2` })).toEqual([`${long}2`]);
    expect(await list({})).toHaveLength(keys.length);
  });

  scenario("tied facts go with their incarnation, and none is tied to one that has ended", async (scene) => {
    const session = await scene.connect();
    scene.incarnation = (await session.join("a", "a", {}))!;
    const tied = [
      { key: "plain", isTied: true },
      { key: "mirrored", isTied: true, isMirrored: true },
    ];
    const outcomes = await scene.write(session, ...tied, { key: "lasting" }, { ...tied[0], expects: "none-or-mine" });
    expect(outcomes.map(({ isDone, fact }) => isDone && fact?.holder)).toEqual(["a", "a", undefined, "a"]);
    const { revision } = await session.changesSince(undefined);
    await session.end(scene.incarnation, "now");
    expect(await scene.write(session, { key: "other" }, ...tied)).toBeUndefined();
    expect((await session.list("s", { limit: 9 })).map(({ key }) => key)).toEqual(["lasting"]);
    expect((await session.changesSince(revision)).facts).toMatchObject([{ key: "mirrored", json: undefined }]);
  });

  scenario("F16: a follower gets each change, or all the facts once the deletions are forgotten", async (scene) => {
    const [session, follower] = [await scene.connect(), await scene.connect()];
    const mirrored = (key: string, more = {}) => ({ key, isMirrored: true, ...more });
    const [gone] = await scene.write(session, mirrored("gone"), mirrored("kept"), { key: "unmirrored" });
    const { revision } = await follower.changesSince(undefined);
    await scene.write(session, mirrored("gone", { expects: gone.fact!.version, json: undefined }), mirrored("new"));
    const summary = async (since: number) => {
      const { isWhole, facts } = await follower.changesSince(since);
      return [isWhole, ...facts.map(({ key, json }) => (json ? key : `no ${key}`)).sort()];
    };
    expect(await summary(revision)).toEqual([false, "new", "no gone"]);
    await session.forget(revision + 1);
    expect(await summary(revision + 1)).toEqual([false]);
    expect(await summary(revision)).toEqual([true, "kept", "new"]);
    expect(await summary(revision + 99)).toEqual([true, "kept", "new"]);
    await scene.subject.until(() => scene.notices > 0);
  });
}

async function failures(session: DatabaseSession) {
  return (await session.survey()).nodes.map(({ lease }) => lease?.hasFailed);
}

function writeOf(given: Partial<FactWrite>): FactWrite {
  return { space: "s", key: "", expects: "none", json: "1", isTied: false, isMirrored: false, ...given };
}

class Scene {
  readonly subject: Subject;
  incarnation = 0;
  notices = 0;
  readonly #sessions: DatabaseSession[] = [];
  #writers = 0;

  constructor(subject: Subject) {
    this.subject = subject;
  }

  async play(play: (scene: Scene) => Promise<void>): Promise<void> {
    await play(this).finally(() => {
      for (const session of this.#sessions) session.close();
    });
  }

  async connect(): Promise<DatabaseSession> {
    const listener = { topic: "facts", onNotice: () => void this.notices++, onBroken() {} } as const;
    this.#sessions.push(await this.subject.database.connect(listener));
    return this.#sessions.at(-1)!;
  }

  async write(session: DatabaseSession, ...writes: Partial<FactWrite>[]) {
    const { incarnation } = this;
    return (await session.write({
      writer: `${this.#writers++}`,
      number: 1,
      incarnation,
      writes: writes.map(writeOf),
    }))!;
  }
}
