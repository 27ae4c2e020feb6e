// Queues that count each other's messages against their limits.

export interface Load {
  readonly messages: number;
  readonly bytes: number;
}

const NO_LOAD: Load = { messages: 0, bytes: 0 };

export class Quota implements Load {
  readonly name: string;
  messages = 0;
  bytes = 0;
  /** A producer waits for a message to leave any of its queues. */
  roomIsAwaited = false;
  /** What each queue last said of itself. */
  readonly shares = new Map<Load, { messages: number; bytes: number }>();

  constructor(name: string) {
    this.name = name;
  }

  /** For a queue to call whenever its load may have changed. */
  recount(queue: Load, { messages, bytes } = queue): void {
    const share = this.shares.get(queue)!;
    this.messages += messages - share.messages;
    this.bytes += bytes - share.bytes;
    share.messages = messages;
    share.bytes = bytes;
  }
}

export class Quotas {
  readonly #byName = new Map<string, Quota>();

  join(name: string, queue: Load): Quota {
    const quota = this.#byName.get(name) ?? new Quota(name);
    this.#byName.set(name, quota);
    quota.shares.set(queue, { ...NO_LOAD });
    quota.recount(queue);
    return quota;
  }

  leave(quota: Quota, queue: Load): void {
    quota.recount(queue, NO_LOAD);
    quota.shares.delete(queue);
    if (quota.shares.size === 0) this.#byName.delete(quota.name);
  }
}
