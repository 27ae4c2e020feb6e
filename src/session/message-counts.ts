// The messages that the clients of one service have sent and been sent, whatever became of them.

import type { Piece } from "../router/shard.ts";

export class MessageCounts {
  messagesIn = 0;
  messagesOut = 0;
  bytesIn = 0;
  bytesOut = 0;

  countIn(bytes: number, isLast: boolean): void {
    this.bytesIn += bytes;
    if (isLast) this.messagesIn++;
  }

  countOut({ start, end, isLast }: Piece): void {
    this.bytesOut += end - start;
    if (isLast) this.messagesOut++;
  }
}
