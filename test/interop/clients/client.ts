// What every stock client can be asked to do, so that any sender can be paired with any receiver.

export interface Login {
  readonly ports: { amqp: number };
  readonly user: string;
  readonly password: string;
}

export interface Node {
  kind: "queue" | "topic";
  address: string;
}

/**
 * What the buffers that a client takes and gives hold. A `body` is put into, or taken out of, a durable message
 * by the client's own codec. An `encoded` message goes on and comes off the wire as it is.
 */
export type Form = "body" | "encoded";

export interface Reception {
  /** Resolves once they have all arrived and been accepted. */
  messages: Promise<Buffer[]>;
}

export interface Client {
  readonly name: string;
  /** Resolves once the broker has accepted every message. */
  send(login: Login, node: Node, form: Form, messages: Buffer[]): Promise<void>;
  /** Resolves once the link is attached, which on a topic must come before the send. */
  receive(login: Login, node: Node, form: Form, count: number): Promise<Reception>;
}

let nodesNamed = 0;

export function newNode(kind: Node["kind"]): Node {
  return { kind, address: `${kind}-${++nodesNamed}` };
}
