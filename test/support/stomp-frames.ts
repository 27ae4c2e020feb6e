// Writes and reads STOMP frames for tests, with none of the broker's code. Headers are left exactly as on the wire.

export interface Frame {
  command: string;
  headers: Record<string, string>;
  /** Every header line, repeats included. */
  lines: string[];
  body: Buffer;
  text: string;
}

export type Headers = Record<string, string | number | boolean | undefined>;

/** A body of bytes gets a content-length, and one of text does not. */
export function frame(command: string, headers: Headers = {}, body: string | Buffer = ""): Buffer {
  const all = typeof body === "string" ? headers : { "content-length": body.length, ...headers };
  const lines = Object.entries(all).map(([name, value]) => (value === undefined ? "" : `${name}:${value}\n`));
  return Buffer.concat([Buffer.from(`${command}\n${lines.join("")}\n`), Buffer.from(body), Buffer.of(0)]);
}

export class FrameParser {
  readonly frames: Frame[] = [];
  heartbeats = 0;
  unparsed: Buffer = Buffer.alloc(0);

  add(bytes: Buffer): void {
    let rest = Buffer.concat([this.unparsed, bytes]);
    for (;;) {
      for (; rest[0] === 0x0a; rest = rest.subarray(1)) this.heartbeats++;
      const headEnd = rest.indexOf("\n\n");
      if (headEnd < 0) break;
      const [command, ...lines] = rest.toString("utf8", 0, headEnd).split("\n");
      const headers = Object.fromEntries(lines.toReversed().map((line) => line.split(/:(.*)/s, 2)));
      const length = headers["content-length"];
      const end = length === undefined ? rest.indexOf(0, headEnd) : headEnd + 2 + Number(length);
      if (end < 0 || end >= rest.length) break;
      if (rest[end] !== 0) throw new Error(`No NUL ends this ${command} frame.`);
      const body = rest.subarray(headEnd + 2, end);
      this.frames.push({ command, headers, lines, body, text: body.toString() });
      rest = rest.subarray(end + 1);
    }
    this.unparsed = rest;
  }

  all(command: string): Frame[] {
    return this.frames.filter((each) => each.command === command);
  }
}
