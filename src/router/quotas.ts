// Queues that count each other's messages against their limits.
// The sum is made when it is asked for, so that a queue with no quota pays nothing for there being any.

export interface Load {
  readonly messages: number;
  readonly bytes: number;
}

export interface QuotaMember extends Load {
  /** Has it tell producers once a message has left it. */
  awaitRoom(): void;
}

export class Quota {
  readonly name: string;
  readonly members = new Set<QuotaMember>();

  constructor(name: string) {
    this.name = name;
  }

  load(): Load {
    const sum = { messages: 0, bytes: 0 };
    for (const { messages, bytes } of this.members) {
      sum.messages += messages;
      sum.bytes += bytes;
    }
    return sum;
  }
}

export class Quotas {
  readonly #byName = new Map<string, Quota>();

  join(name: string, member: QuotaMember): Quota {
    const quota = this.#byName.get(name) ?? new Quota(name);
    this.#byName.set(name, quota);
    quota.members.add(member);
    return quota;
  }

  leave(quota: Quota, member: QuotaMember): void {
    quota.members.delete(member);
    if (quota.members.size === 0) this.#byName.delete(quota.name);
  }
}
