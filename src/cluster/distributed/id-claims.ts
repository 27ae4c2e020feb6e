// The duplicate ids that this node has on their way to members. No shard knows of such a copy yet, so a node first
// asks all nodes about their claims, and only then the shards.
// Invariant: a claim is there before its question is put, and stays until its message has arrived. Of two copies for
// different members, the question about one therefore finds the other's claim, or else its message.

import type { Task } from "../../base/clock.ts";
import type { WaybillError } from "../../base/errors.ts";
import { firstError, gather } from "../front/calls.ts";
import { type FrontOptions, runningNodes } from "../front/context.ts";
import type { Work } from "../front/place.ts";

export interface Claim {
  readonly key: string;
  readonly member: string;
  /** Set until its message is sent. A rival's question takes such a claim away, so no two can wait for each other. */
  onRevoked: Task | undefined;
  /** What may keep the message that has been sent out of its queue for a while. */
  work: Work | undefined;
}

interface Question {
  readonly incarnation: number;
  readonly claims: readonly (readonly [key: string, member: string])[];
}

export class IdClaims {
  readonly #options: FrontOptions;
  readonly #byKey = new Map<string, Claim[]>();
  /** The incarnation of each node that has asked, which the view may not show yet. */
  readonly #askers = new Map<string, number>();
  #sent: Claim[] = [];

  constructor(options: FrontOptions) {
    this.#options = options;
    options.peers.answer<Question>("claimed-ids", ({ incarnation, claims }, reply, from) => {
      this.#askers.set(from, incarnation);
      reply(claims.flatMap(([key, member]) => (this.#meetsSentRival(key, member) ? key : [])));
    });
  }

  add(key: string, member: string, onRevoked: Task): Claim {
    const claim = { key, member, onRevoked, work: undefined };
    if (!this.#byKey.get(key)?.push(claim)) this.#byKey.set(key, [claim]);
    return claim;
  }

  delete(claim: Claim): void {
    const others = this.#byKey.get(claim.key)?.filter((other) => other !== claim) ?? [];
    if (others.length > 0) this.#byKey.set(claim.key, others);
    else this.#byKey.delete(claim.key);
  }

  onSent(claim: Claim, work: Work | undefined): void {
    claim.onRevoked = undefined;
    claim.work = work;
    this.#sent.push(claim);
  }

  isSentIn(transaction: Work, key: string): boolean {
    return this.#byKey.get(key)?.some(({ work }) => work === transaction) ?? false;
  }

  /** Gives the keys of which a copy has been sent to another member. If a node does not say, that may be any of them. */
  ask(claims: readonly Claim[], reply: (contested: ReadonlySet<string>) => void): void {
    const { view, peers } = this.#options;
    const incarnationOf = (node: string): number => view.nodes.get(node)?.incarnation ?? 0;
    const question: Question = {
      incarnation: incarnationOf(view.self),
      claims: claims.map(({ key, member }) => [key, member]),
    };
    const nodes = new Set([view.self, ...runningNodes(view)]);
    for (const [node, incarnation] of this.#askers) {
      if (incarnation > incarnationOf(node)) nodes.add(node);
      else this.#askers.delete(node);
    }
    gather<string, string[] | WaybillError>(
      nodes,
      (node, answer) => peers.ask<string[]>(node, "claimed-ids", question, answer),
      (answers) => reply(new Set(firstError(answers) ? claims.map(({ key }) => key) : (answers as string[][]).flat())),
    );
  }

  tick(): void {
    const sent = this.#sent;
    const byMember = new Map<string, Claim[]>();
    this.#sent = [];
    for (const claim of sent) {
      if (claim.work?.isOpen) this.#sent.push(claim);
      else if (!byMember.get(claim.member)?.push(claim)) byMember.set(claim.member, [claim]);
    }
    for (const [member, claims] of byMember) {
      this.#options.reach.whenArrived(member, () => {
        for (const claim of claims) this.delete(claim);
      });
    }
  }

  #meetsSentRival(key: string, member: string): boolean {
    const rivals = this.#byKey.get(key)?.filter((claim) => claim.member !== member) ?? [];
    const isSent = rivals.some(({ onRevoked }) => onRevoked === undefined);
    for (const rival of rivals) rival.onRevoked?.();
    return isSent;
  }
}
