// The links of one node: one that it dials to every other node that is up, for its own requests, and those that it
// accepts, for theirs.

import type { Clock, Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { quote } from "../../base/text.ts";
import type { Endpoint, Transport } from "../../base/transport.ts";
import type { Reply } from "../../router/shard.ts";
import type { ClusterView, LinkAddress, NodeInfo } from "../node/view.ts";
import type { LocalTenure } from "./local-tenure.ts";
import type { Peers } from "./reach.ts";
import { type Handler, ServedNode } from "./served/node.ts";
import { Exchange, ROOT } from "./wire/exchange.ts";
import { diallingHandshake, listeningHandshake, type NodeIdentity } from "./wire/node-login.ts";
import type { ToNode } from "./wire/vocabulary.ts";

const REDIAL_MS = 200;

export interface Network {
  /** Where other nodes reach this one. */
  readonly address: LinkAddress;
  /** Until this is called, whoever connects is turned away. */
  serve(secret: string, accept: (transport: Transport) => Endpoint): void;
  stop(): void;
  /** Calls `connect` at once. A connection that cannot be made is one whose input ends. */
  dial(address: LinkAddress, secret: string, connect: (transport: Transport) => Endpoint): void;
}

export interface MeshOptions {
  readonly view: ClusterView;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly network: Network;
  readonly identity: NodeIdentity;
  readonly local: ReadonlyMap<string, LocalTenure>;
  /** A link that this node dialled has come up or gone down. */
  onChange(): void;
}

interface Dialled {
  readonly incarnation: number;
  exchange: Exchange | undefined;
  isUp: boolean;
  /** Set between a failure and the next try. */
  redial: Timer | undefined;
  /** The requests that have not been answered, each with what sends it. Between tries, they wait for the next. */
  readonly requests: Map<Reply<never>, (exchange: Exchange) => void>;
}

export class Mesh implements Peers {
  readonly #options: MeshOptions;
  readonly #dialled = new Map<string, Dialled>();
  /** With its node, once that has logged in. */
  readonly #accepted = new Map<Exchange, ServedNode | undefined>();
  readonly #handlers = new Map<string, Handler>();
  /** What was last said to be wrong with each link, so that the log has it once. */
  readonly #complaints = new Map<string, string>();
  #isStopped = false;

  constructor(options: MeshOptions) {
    this.#options = options;
  }

  linkTo(node: string): Exchange | undefined {
    const link = this.#dialled.get(node);
    return link?.isUp ? link.exchange : undefined;
  }

  /** Follows any change in the cluster. */
  review(): void {
    const { view } = this.#options;
    for (const [name, link] of this.#dialled) {
      if (view.nodes.get(name)?.incarnation === link.incarnation) continue;
      link.exchange?.pipe.close("The node has started again, or has been removed.");
      this.#forget(name, link);
    }
    for (const [{ pipe }, node] of this.#accepted)
      if (node?.isOutdated) pipe.close("The node was taken for failed, or has joined again.");
    for (const node of view.nodes.values()) {
      const isWanted = node.name !== view.self && node.state !== "down" && !this.#isStopped;
      if (isWanted && !this.#dialled.has(node.name)) this.#dial(node);
    }
  }

  accept(transport: Transport): Endpoint {
    const { clock, identity, logger } = this.#options;
    let served: ServedNode | undefined;
    const options = { clock, self: identity.name, dials: false, handshake: listeningHandshake(identity) };
    const exchange: Exchange = new Exchange(transport, options, {
      onUp: (peer) => {
        // Whatever its last link has left open must end before this one asks what became of it.
        for (const [{ pipe }, node] of this.#accepted) if (node?.name === peer) pipe.close("The node has a new link.");
        served = new ServedNode(exchange, peer, this.#options, (kind, request, reply) =>
          this.#serve(kind, request, reply, peer),
        );
        this.#accepted.set(exchange, served);
      },
      onDown: (reason) => {
        this.#accepted.delete(exchange);
        if (served === undefined) logger.debug({ reason }, "A connection to the cluster service was turned away.");
        served?.dispose();
      },
    });
    this.#accepted.set(exchange, undefined);
    if (this.#isStopped) exchange.pipe.close("The node is stopping.");
    return exchange.endpoint;
  }

  ask<Answer>(node: string, kind: string, request: unknown, reply: Reply<Answer>): void {
    const link = this.#dialled.get(node);
    if (node === this.#options.view.self) {
      this.#serve(kind, request, reply as Reply<unknown>, node);
    } else if (link === undefined) {
      reply(this.#unreachable(node));
    } else {
      const answered: Reply<Answer> = (answer) => {
        if (link.requests.delete(answered)) reply(answer);
      };
      const send = (exchange: Exchange): void =>
        exchange.ask<ToNode, Answer>(this, ROOT, { is: "ask", kind, request }, answered);
      link.requests.set(answered, send);
      if (link.isUp) send(link.exchange!);
    }
  }

  answer<Request>(kind: string, handler: (request: Request, reply: Reply<unknown>, from: string) => void): void {
    this.#handlers.set(kind, handler as Handler);
  }

  stop(): void {
    this.#isStopped = true;
    for (const exchange of [...this.#accepted.keys()]) exchange.pipe.close("The node is stopping.");
    for (const [name, link] of this.#dialled) {
      link.exchange?.pipe.close("The node is stopping.");
      this.#forget(name, link);
    }
  }

  #serve(kind: string, request: unknown, reply: Reply<unknown>, from: string): void {
    const handler = this.#handlers.get(kind);
    const message = `The node ${quote(this.#options.view.self)} does not answer ${quote(kind)} yet. Try again once it has started.`;
    if (handler === undefined) reply(new WaybillError("CLUSTER_UNAVAILABLE", message));
    else handler(request, reply, from);
  }

  #forget(node: string, link: Dialled): void {
    link.redial?.cancel();
    this.#dialled.delete(node);
    this.#refuseRequests(node, link);
  }

  #refuseRequests(node: string, { requests }: Dialled): void {
    for (const reply of [...requests.keys()]) reply(this.#unreachable(node));
  }

  #dial({ name, incarnation, link: address }: NodeInfo, requests: Dialled["requests"] = new Map()): void {
    const { clock, identity, network } = this.#options;
    const link: Dialled = { incarnation, exchange: undefined, isUp: false, redial: undefined, requests };
    const options = { clock, self: identity.name, dials: true, handshake: diallingHandshake(identity, name) };
    this.#dialled.set(name, link);
    network.dial(address, identity.secret, (transport) => {
      link.exchange = new Exchange(transport, options, {
        onUp: () => this.#onUp(name, link),
        onDown: (reason) => this.#onDown(name, link, reason),
      });
      return link.exchange.endpoint;
    });
  }

  #onUp(node: string, link: Dialled): void {
    const { view, logger, onChange } = this.#options;
    link.isUp = true;
    if (this.#complaints.delete(node)) logger.info({ event: "node.link-up", node }, "The link to a node is up.");
    for (const send of link.requests.values()) send(link.exchange!);
    view.reportLink(node, true);
    onChange();
  }

  #onDown(node: string, link: Dialled, reason: string): void {
    const { view, clock, logger, onChange } = this.#options;
    // A node joins a moment before it takes links.
    const isExpected = !link.isUp && Object.keys(view.nodes.get(node)?.urls ?? {}).length === 0;
    link.isUp = false;
    link.exchange = undefined;
    this.#refuseRequests(node, link);
    if (this.#isStopped) return;
    link.redial = clock.after(REDIAL_MS, () => {
      const info = view.nodes.get(node);
      if (info === undefined || info.state === "down") this.#forget(node, link);
      else this.#dial(info, link.requests);
    });
    if (!isExpected && this.#complaints.get(node) !== reason) {
      logger.warn({ event: "node.link-down", node, reason }, "The link to a node is down.");
      this.#complaints.set(node, reason);
    }
    if (!isExpected) view.reportLink(node, false);
    onChange();
  }

  #unreachable(node: string): WaybillError {
    const message = `${quote(this.#options.view.self)} has no link to the node ${quote(node)}. See "waybill cluster status".`;
    return new WaybillError("CLUSTER_UNAVAILABLE", message);
  }
}
