// Runs a handler where its subject is: with one shard's router on the node that has that shard, or on one node.

import { messageOf, WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { within } from "../../base/within.ts";
import { isAtHand, nearestShard } from "../../cluster/front/context.ts";
import { promised } from "../../cluster/promised.ts";
import type { Router } from "../../router/router.ts";
import type { Reply } from "../../router/shard.ts";
import type { AuditLog } from "../audit-log.ts";
import type { Call, Caller, Handlers, Host, ManagedCluster, Plan } from "../host.ts";
import { type OperationName, operations } from "../table/index.ts";
import { nodeParts, shardParts } from "./parts.ts";

/** How long a request waits for a shard that is on its way from one node to another. */
const MOVE_PATIENCE_MS = 10_000;
const STORE_PATIENCE_MS = 20_000;
const LATE = Symbol();
const LOOK_AGAIN_MS = 50;
const NEXT_DIAL_MS = 300;

type Work = Handlers & typeof shardParts & typeof nodeParts & { auditEnd(input: object): Promise<string> };
export type WorkName = keyof Work;
export type Asked<Name extends WorkName> = Parameters<Work[Name]>[0];
type Returned<Name extends WorkName> = Awaited<ReturnType<Work[Name]>>;
/** What destroys is carried out. */
export type Answer<Name extends WorkName> = Returned<Name> extends Plan<infer Output> ? Output : Returned<Name>;

export interface Request {
  readonly name: WorkName;
  readonly input: object;
  readonly caller: Caller;
  readonly shard?: string | undefined;
  /** For what destroys: only to see that it could be done, or only to have its warning. */
  readonly only?: "check" | "warning" | undefined;
}

/** Undefined if the shard is not on that node. */
export type Response = { readonly answer: unknown } | undefined;

export interface Gathered<Result> {
  /** By shard or node, in the order asked. Those that do not have the subject are left out. */
  readonly answers: Map<string, Result>;
  /** Those that could not be reached. */
  readonly missing: string[] | undefined;
  readonly notFound: WaybillError | undefined;
}

export class Dispatch {
  readonly host: Host;
  readonly cluster: ManagedCluster;
  readonly #work: Work;
  /** Ends the work on each router, whose promises would otherwise never settle once it has stopped. */
  readonly #running = new Map<() => void, Router>();

  constructor(host: Host, cluster: ManagedCluster, handlers: Handlers, audit: AuditLog) {
    this.host = host;
    this.cluster = cluster;
    this.#work = { ...handlers, ...shardParts, ...nodeParts, auditEnd: () => audit.end() };
    cluster.view.watch({
      onShardOpened({ router }) {
        for (const service of host.router.pausedServices) router.pausedServices.add(service);
      },
      onShardClosed: (shard) => {
        for (const [end, router] of this.#running) if (router === shard.router) end();
      },
    });
  }

  get home(): string {
    return nearestShard(this.cluster.view);
  }

  get shards(): string[] {
    return [...this.cluster.view.shards.keys()].sort();
  }

  /** Those that run. */
  get nodes(): string[] {
    return [...this.cluster.view.nodes.values()].flatMap(({ name, state }) => (state === "down" ? [] : name)).sort();
  }

  /** The first that can be used now, or else the first. */
  oneOf(shards: readonly string[]): string {
    return shards.find((shard) => isAtHand(this.cluster.view, shard)) ?? shards[0]!;
  }

  async onShard<Name extends WorkName>(shard: string, { caller }: Call, name: Name, input: Asked<Name>) {
    return (await this.#askShard({ shard, caller, name, input })) as Answer<Name>;
  }

  async planOn(shard: string, { caller }: Call, name: WorkName, input: object, only: "check" | "warning") {
    return (await this.#askShard({ shard, caller, name, input, only })) as string;
  }

  async onNode<Name extends WorkName>(node: string, { caller }: Call, name: Name, input: Asked<Name>) {
    return (await this.#ask(node, { caller, name, input }))!.answer as Answer<Name>;
  }

  onShards<Name extends WorkName>(shards: readonly string[], call: Call, name: Name, input: Asked<Name>) {
    return gather(shards, (shard) => this.onShard(shard, call, name, input));
  }

  onNodes<Name extends WorkName>(call: Call, name: Name, input: Asked<Name>, nodes = this.nodes) {
    return gather(nodes, (node) => this.onNode(node, call, name, input));
  }

  /** For a request of this node's or another's. */
  async serve(request: Request): Promise<Response> {
    const { shard, name } = request;
    const router = shard === undefined ? this.host.router : this.cluster.view.local.get(shard)?.router;
    if (router === undefined) return undefined;
    let end!: () => void;
    const stopped = new Promise<never>((_, reject) => {
      end = () =>
        reject(unavailable(`The shard ${quote(shard!)} stopped or moved meanwhile, so this may be done in part`));
    });
    this.#running.set(end, router);
    try {
      return { answer: await Promise.race([this.#carryOut(request, router), stopped]) };
    } catch (error) {
      if (error instanceof WaybillError) throw error;
      router.logger.error(
        { event: "operator.request-failed", error, operation: name },
        "An operator's request failed.",
      );
      throw new WaybillError("REFUSED", `The request failed on node ${this.cluster.view.self}: ${messageOf(error)}`);
    } finally {
      this.#running.delete(end);
    }
  }

  async #carryOut({ name, input, caller, only }: Request, router: Router): Promise<unknown> {
    if (!Object.hasOwn(this.#work, name)) {
      const message = `Node ${this.cluster.view.self} runs a release without ${quote(name)}. Upgrade it.`;
      throw new WaybillError("NOT_SUPPORTED", message);
    }
    const call: Call = { ...this.host, router, caller, afterwards: (task) => router.clock.nextTurn(task) };
    const effect = operations[name as OperationName]?.effect ?? "read";
    const work = async (): Promise<unknown> => this.#work[name](input as never, call);
    if (effect === "read")
      return this.#patiently(
        work(),
        `Node ${this.cluster.view.self} is waiting for its store or its database, and a change may still take effect`,
      );
    const { outage } = router.store.health();
    if (outage !== undefined) throw new WaybillError("CLUSTER_UNAVAILABLE", `Nothing was changed. ${outage}`);
    let result = await work();
    if (only !== undefined) return only === "warning" ? (result as Plan<unknown>).warning() : "";
    if (effect === "destroy") result = await (result as Plan<unknown>).run();
    const flushed = new Promise<void>((resolve) => router.flush(resolve));
    await this.#patiently(flushed, "The change has not been stored yet, and may take effect or not");
    return result;
  }

  /** A shard waits for as long as its database is away, which an operator should not. */
  async #patiently(work: Promise<unknown>, problem: string): Promise<unknown> {
    const result = await within(this.host.router.clock, STORE_PATIENCE_MS, work, LATE);
    if (result === LATE) throw unavailable(problem);
    return result;
  }

  async #askShard(request: Request & { readonly shard: string }): Promise<unknown> {
    const { view } = this.cluster;
    const { clock } = this.host.router;
    const { shard } = request;
    for (const deadline = clock.elapsed() + MOVE_PATIENCE_MS; clock.elapsed() < deadline; ) {
      const { owner, state } = view.shards.get(shard) ?? noSuchShard(shard);
      if (state === "down") break;
      const response = owner === undefined ? undefined : await this.#ask(owner, request);
      if (response !== undefined) return response.answer;
      view.refresh();
      await new Promise<void>((resolve) => clock.after(LOOK_AGAIN_MS, resolve));
    }
    throw unavailable(`The shard ${quote(shard)} is not being served`);
  }

  async #ask(node: string, request: Request): Promise<Response> {
    if (node === this.cluster.view.self) return this.serve(request);
    const send = (reply: Reply<Response | null>) => this.cluster.peers.ask(node, "manage", request, reply);
    const response = await promised<Response | null>((reply) => {
      let isSent = false;
      // A refusal that comes at once means that nothing was sent, as between two attempts to make the link.
      send((answer) => (isSent ? reply(answer) : this.host.router.clock.after(NEXT_DIAL_MS, () => send(reply))));
      isSent = true;
    });
    return response ?? undefined;
  }
}

export async function gather<Result>(names: readonly string[], ask: (name: string) => Promise<Result>) {
  const outcomes = await Promise.allSettled(names.map(ask));
  const answers = new Map<string, Result>();
  const missing: string[] = [];
  let notFound: WaybillError | undefined;
  for (const [i, outcome] of outcomes.entries()) {
    if (outcome.status === "fulfilled") answers.set(names[i]!, outcome.value);
    else if (outcome.reason.code === "CLUSTER_UNAVAILABLE") missing.push(names[i]!);
    else if (outcome.reason.code === "NOT_FOUND") notFound ??= outcome.reason;
    else throw outcome.reason;
  }
  const gathered: Gathered<Result> = { answers, missing: missing.length > 0 ? missing : undefined, notFound };
  return gathered;
}

/** Throws unless at least one has the subject. */
export function found<Result>(gathered: Gathered<Result>): [Result, ...Result[]] {
  const { answers, missing, notFound } = gathered;
  if (answers.size > 0) return [...answers.values()] as [Result, ...Result[]];
  throw missing === undefined && notFound !== undefined ? notFound : outOfReach(missing ?? []);
}

export function outOfReach(names: readonly string[]): WaybillError {
  return unavailable(`There is no answer from ${names.map(quote).join(" or ") || "any shard"}`);
}

function unavailable(problem: string): WaybillError {
  return new WaybillError("CLUSTER_UNAVAILABLE", `${problem}. See \`waybill cluster status\`, and try again.`);
}

function noSuchShard(shard: string): never {
  throw new WaybillError("NOT_FOUND", `There is no shard ${quote(shard)}. See \`waybill cluster status\`.`);
}
