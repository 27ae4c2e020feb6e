// What a shard that holds replies asks of the node to which their site is connected.

import { deserialize, serialize } from "node:v8";
import type { LinkOptions } from "../../../amqp/link.ts";
import type { AmqpError, Attach, DeliveryState } from "../../../amqp/performatives.ts";
import { WaybillError } from "../../../base/errors.ts";
import type { Reply } from "../../../router/shard.ts";

/** The other nodes, and this one. */
export interface Nodes {
  names(): Iterable<string>;
  ask<Answer>(node: string, kind: string, request: unknown, reply: Reply<Answer>): void;
  answer<Request>(kind: string, handler: (request: Request, reply: Reply<unknown>) => void): void;
}

export interface Load {
  readonly bytes: Buffer;
  readonly number: number;
  readonly continues: boolean;
}

/** What has happened on a link since the last errand. */
export interface News {
  readonly answer: Attach | undefined;
  readonly outcomes: readonly (readonly [number: number, state: DeliveryState | undefined])[];
  readonly credit: number;
  readonly ending: { readonly error: AmqpError | undefined } | undefined;
}

/** Of a site at a node. */
export interface Presence {
  readonly since: number;
  readonly knowsSegments: boolean;
}

interface Errands {
  find: [{ id: string }, Presence | undefined];
  /** That site has come or gone. */
  changed: [{ id: string }, undefined];
  attach: [{ id: string; link: string; options: LinkOptions }, News];
  /** Answered once all is sent and each whole message has its outcome. With no loads, once there is credit. */
  carry: [{ id: string; link: string; loads: readonly Load[] }, News];
  detach: [{ id: string; link: string; closes: boolean }, undefined];
}

export function ask<Kind extends keyof Errands>(
  nodes: Nodes,
  node: string,
  kind: Kind,
  request: Errands[Kind][0],
  reply: (answer: Errands[Kind][1] | WaybillError) => void = () => {},
): void {
  nodes.ask<string>(node, `returns.${kind}`, packed(request), (answer) =>
    reply(answer instanceof WaybillError ? answer : unpacked(answer)),
  );
}

export function answer<Kind extends keyof Errands>(
  nodes: Nodes,
  kind: Kind,
  handler: (request: Errands[Kind][0], reply: (answer: Errands[Kind][1]) => void) => void,
): void {
  nodes.answer<string>(`returns.${kind}`, (request, reply) =>
    handler(unpacked(request), (answer) => reply(packed(answer))),
  );
}

/** Nodes speak JSON, which has no maps, bytes or big integers. */
function packed(value: unknown): string {
  return serialize(value).toString("base64");
}

function unpacked(text: string) {
  return deserialize(Buffer.from(text, "base64"));
}
