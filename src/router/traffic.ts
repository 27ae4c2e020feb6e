// What has passed through one destination, or the whole broker, since it started.

/** Follows a level, as it is just after each rise. */
class Level {
  peak = 0;
  #sum = 0;
  #count = 0;

  /** Undefined before the first rise. */
  get average(): number | undefined {
    return this.#count === 0 ? undefined : Math.round(this.#sum / this.#count);
  }

  note(level: number): void {
    this.#sum += level;
    this.#count++;
    if (level > this.peak) this.peak = level;
  }
}

/** How much of a rate the latest second makes up. */
const WEIGHT_OF_LATEST = 0.5;
const LEAST_RATE = 0.01;

export class Traffic {
  /** A message that a topic hands to several subscriptions counts once. */
  messagesIn = 0;
  bytesIn = 0;
  /** Acknowledged by consumers. */
  messagesOut = 0;
  bytesOut = 0;
  largestMessageBytes = 0;
  /** Of a queue, or of a topic's subscriptions. Browsers are not among them. */
  consumers = 0;
  readonly activeConsumers = new Level();
  readonly backupConsumers = new Level();
  /** In one queue or subscription. */
  readonly heldMessages = new Level();
  readonly heldBytes = new Level();
  inPerSecond = 0;
  outPerSecond = 0;
  #sampledIn = 0;
  #sampledOut = 0;

  get figures() {
    const { messagesIn, messagesOut, bytesIn, bytesOut, inPerSecond, outPerSecond } = this;
    return { messagesIn, messagesOut, bytesIn, bytesOut, inPerSecond, outPerSecond };
  }

  /** Called about once a second, with the time since the last call. */
  sample(seconds: number): void {
    this.inPerSecond = smoothed(this.inPerSecond, (this.messagesIn - this.#sampledIn) / seconds);
    this.outPerSecond = smoothed(this.outPerSecond, (this.messagesOut - this.#sampledOut) / seconds);
    this.#sampledIn = this.messagesIn;
    this.#sampledOut = this.messagesOut;
  }

  countIn(size: number): void {
    this.messagesIn++;
    this.bytesIn += size;
    if (size > this.largestMessageBytes) this.largestMessageBytes = size;
  }

  countConsumer(mostActive: number): void {
    this.activeConsumers.note(Math.min(++this.consumers, mostActive));
    this.backupConsumers.note(Math.max(0, this.consumers - mostActive));
  }

  countOut(size: number): void {
    this.messagesOut++;
    this.bytesOut += size;
  }
}

function smoothed(before: number, latest: number): number {
  const rate = before + WEIGHT_OF_LATEST * (latest - before);
  return rate < LEAST_RATE ? 0 : rate;
}
