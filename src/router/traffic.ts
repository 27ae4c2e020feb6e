// What has passed through one destination, or the whole broker, since it started.

export class Traffic {
  /** A message that a topic hands to several subscriptions counts once. */
  messagesIn = 0;
  bytesIn = 0;
  /** Acknowledged by consumers. */
  messagesOut = 0;
  bytesOut = 0;
  largestMessageBytes = 0;

  countIn(size: number): void {
    this.messagesIn++;
    this.bytesIn += size;
    if (size > this.largestMessageBytes) this.largestMessageBytes = size;
  }

  countOut(size: number): void {
    this.messagesOut++;
    this.bytesOut += size;
  }
}
