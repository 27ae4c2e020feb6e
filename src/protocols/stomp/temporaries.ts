// The temporary destinations of one connection. Its client names them, and everyone else sees the broker's names.

import type { Temporary } from "../../session/session.ts";
import { limitCount } from "../refusals.ts";
import { awaiting, type StompContext } from "./context.ts";
import { fromRabbitMq } from "./rabbitmq-destinations.ts";

export const TEMPORARY_QUEUE = "/temp-queue/";

export function isTemporary(address: string): boolean {
  return address.startsWith(TEMPORARY_QUEUE) || address.startsWith("/temp-topic/");
}

export class Temporaries {
  readonly #context: StompContext;
  readonly #byOwnName = new Map<string, Temporary>();

  constructor(context: StompContext) {
    this.#context = context;
  }

  /** The address that the session knows. Without one it is being made, and the frame is to be read again. */
  resolve(address: string): string | undefined {
    if (!isTemporary(address)) return fromRabbitMq(address);
    const kind = address.startsWith(TEMPORARY_QUEUE) ? "queue" : "topic";
    const temporary = this.#byOwnName.get(address);
    if (temporary !== undefined) return `/${kind}/${temporary.name}`;
    limitCount(this.#byOwnName.size, "temporary destinations");
    const created = awaiting<Temporary>(this.#context, (made) => this.#byOwnName.set(address, made));
    this.#context.session.createTemporary(kind, "close", created);
    return undefined;
  }

  delete(address: string): void {
    this.#byOwnName.get(address)?.letGo();
    this.#byOwnName.delete(address);
  }
}
