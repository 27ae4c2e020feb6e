// A shard as this node's clients see it: it finds the owner, here or on another node, and goes on to the next.

import type { Clock, Task, Timer } from "../../../base/clock.ts";
import { WaybillError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import type { ClientDetails, Reply, Shard, ShardClient, User } from "../../../router/shard.ts";
import { allOf } from "../../front/calls.ts";
import { type ClusterView, ownIncarnation } from "../../node/view.ts";
import type { LocalTenure } from "../local-tenure.ts";
import { RemoteTenure } from "../remote/tenure.ts";
import type { ShardTenure, Tenant } from "../tenure.ts";
import type { Exchange } from "../wire/exchange.ts";
import { type ClientHost, FollowingClient } from "./client.ts";
import { Course, endingAgain, PATIENCE_MS } from "./course.ts";
import { Retention } from "./retention.ts";

/** A planned move first waits for half-sent messages, and then for the shard's answers. */
const LULL_MS = 2000;
const PAUSING_MS = 3000;
/** It then waits for the clients' messages and transactions to be put on hold. */
const LEAVING_MS = 1800;
const RETRY_MS = 100;

export interface Surroundings {
  readonly view: ClusterView;
  readonly clock: Clock;
  readonly local: ReadonlyMap<string, LocalTenure>;
  /** The link to a node, while it is up. */
  linkTo(node: string): Exchange | undefined;
  uniqueName(): string;
}

export class FollowingShard implements Shard, Tenant, ClientHost {
  readonly name: string;
  readonly clock: Clock;
  readonly retention: Retention;
  readonly clients = new Set<FollowingClient>();
  readonly uniqueName: () => string;
  readonly #around: Surroundings;
  readonly #course: Course;
  #tenure: ShardTenure | undefined;
  /** From the request to attach, until the tenure ends. */
  #remote: RemoteTenure | undefined;
  #isMoving = false;
  #retry: Timer | undefined;

  constructor(name: string, around: Surroundings) {
    this.name = name;
    this.clock = around.clock;
    this.retention = new Retention(around.clock);
    this.uniqueName = around.uniqueName;
    this.#around = around;
    this.#course = new Course(
      around.clock,
      () => {},
      () => this.#course.refuseAll(this.absence()),
    );
  }

  connect(details: ClientDetails, reply: Reply<ShardClient>): void {
    const client = new FollowingClient(this, details);
    this.clients.add(client);
    // One that comes as the others are leaving waits for the next owner.
    if (this.#tenure !== undefined && !this.#isMoving) client.resume(this.#tenure);
    reply(client);
  }

  /** A shard that is away has nothing of this node's that its clients are not waiting for by themselves. */
  flush(done: Task): void {
    const ask = (answer: Reply<undefined>): void => this.#tenure!.flush(() => answer(undefined));
    if (this.#tenure === undefined) done();
    else this.#course.call({ ask }, () => done());
  }

  whenArrived(done: Task): void {
    const tenure = this.#tenure;
    const isBehind = (client: FollowingClient) => !client.isTaking && client.unanswered.size + client.waitingSends > 0;
    const isCaughtUp = () => this.#tenure === tenure && ![...this.clients].some(isBehind);
    const tryLater = () => this.clock.after(RETRY_MS, () => this.whenArrived(done));
    if (isCaughtUp()) this.flush(() => (isCaughtUp() ? done() : tryLater()));
    else tryLater();
  }

  recover(user: User, reply: Reply<string[]>, only?: string): void {
    this.#course.call({ ask: (answer) => this.#tenure!.recover(user, answer, only) }, reply);
  }

  decide(xid: string, commit: boolean, user: User, reply: Reply<undefined>): void {
    this.#course.call(
      endingAgain((answer) => this.#tenure!.decide(xid, commit, user, answer)),
      reply,
    );
  }

  absence(): WaybillError {
    const { view } = this.#around;
    const shard = view.shards.get(this.name);
    const cause =
      shard?.owner === undefined
        ? "no node serves it"
        : shard.state === "serving"
          ? `${quote(view.self)} cannot reach its node, ${quote(shard.owner)}`
          : `it is ${shard.state} on ${quote(shard.owner)}`;
    const message = `The shard ${quote(this.name)} has been away for ${PATIENCE_MS / 1000} s: ${cause}. See "waybill cluster status".`;
    return new WaybillError("CLUSTER_UNAVAILABLE", message);
  }

  /** Follows any change in the cluster or its links. */
  review(): void {
    const { view, local, linkTo } = this.#around;
    const shard = view.shards.get(this.name);
    const here = local.get(this.name);
    const remote = this.#remote;
    if (remote !== undefined) {
      const isOutdated = here !== undefined || (remote.epoch > 0 && (shard?.epoch ?? 0) > remote.epoch);
      if (isOutdated || remote.exchange !== linkTo(remote.node)) this.onEnded();
      return;
    }
    if (this.#tenure !== undefined) return;
    if (here !== undefined) {
      if (here.isLeaving) return;
      here.tenants.add(this);
      this.#begin(here);
    } else if (shard?.owner !== undefined) {
      const exchange = linkTo(shard.owner);
      if (exchange !== undefined) this.#attach(shard.owner, exchange);
    }
  }

  /** The others may have taken this node for failed. What it has sent by its routes could then be overtaken. */
  onRoutesLost(): void {
    for (const client of [...this.clients]) client.dropSends("This node lost its lease while sends were on their way.");
  }

  pause(done: Task): void {
    const timer = this.clock.after(LULL_MS, () => {
      for (const client of this.clients) client.hurry();
    });
    this.#step("pause", PAUSING_MS, () => {
      timer.cancel();
      done();
    });
  }

  leave(done: Task): void {
    const tenure = this.#tenure;
    this.#step("leave", LEAVING_MS, () => {
      if (this.#tenure === tenure) this.#lose();
      done();
    });
  }

  onEnded(): void {
    this.#remote?.end();
    this.#remote = undefined;
    this.#lose();
    this.#reviewSoon();
  }

  #step(step: "pause" | "leave", endAfterMs: number, done: Task): void {
    let hasEnded = false;
    const end = (): void => {
      if (hasEnded) return;
      hasEnded = true;
      timer.cancel();
      done();
    };
    const timer = this.clock.after(endAfterMs, end);
    this.#isMoving = true;
    allOf([...this.clients], (client, taken) => client[step](taken), end);
  }

  #attach(node: string, exchange: Exchange): void {
    const remote = new RemoteTenure(node, exchange, this.clock, this);
    this.#remote = remote;
    const { view } = this.#around;
    const { hasLease } = view;
    remote.attach(this.name, hasLease ? ownIncarnation(view) : undefined, (error) => {
      if (error !== undefined) {
        view.refresh();
        return this.onEnded();
      }
      if (!hasLease) this.onRoutesLost();
      this.#begin(remote);
    });
  }

  #reviewSoon(): void {
    this.#retry ??= this.clock.after(RETRY_MS, () => {
      this.#retry = undefined;
      this.review();
    });
  }

  #begin(tenure: ShardTenure): void {
    this.#tenure = tenure;
    this.#isMoving = false;
    this.#course.askAgain();
    this.#course.open();
    for (const client of [...this.clients]) if (client.tenure === undefined) client.resume(tenure);
  }

  #lose(): void {
    if (this.#tenure === undefined) return;
    this.#tenure = undefined;
    this.#course.close();
    this.#course.onLost();
    for (const client of [...this.clients]) client.onLost();
  }
}
