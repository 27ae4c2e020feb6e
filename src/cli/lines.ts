// Splits a stream into lines, holding no more than one chunk and one unfinished line.

import { isUtf8 } from "node:buffer";
import { invalid } from "./typed-json.ts";

const LINE_FEED = 0x0a;
// Room for the largest message in base64, or with every byte escaped in two.
const LONGEST_LINE_MIB = 256;

/** Gives the lines that each chunk completes, undecoded and without their line feeds. */
export async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer[]> {
  let unfinished: Buffer[] = [];
  let unfinishedBytes = 0;
  for await (const chunk of chunks) {
    const lines: Buffer[] = [];
    let start = 0;
    for (let end = chunk.indexOf(LINE_FEED); end >= 0; end = chunk.indexOf(LINE_FEED, start)) {
      const part = chunk.subarray(start, end);
      lines.push(unfinishedBytes === 0 ? part : Buffer.concat([...unfinished, part]));
      if (start === 0) [unfinished, unfinishedBytes] = [[], 0];
      start = end + 1;
    }
    unfinished.push(chunk.subarray(start));
    unfinishedBytes += chunk.length - start;
    yield lines;
    if (unfinishedBytes > LONGEST_LINE_MIB * 2 ** 20) {
      throw invalid(`it is over ${LONGEST_LINE_MIB} MiB long. Put one message on each line`);
    }
  }
  if (unfinishedBytes > 0) yield [Buffer.concat(unfinished)];
}

/** Without a byte-order mark or a carriage return. Files that were joined have a mark on more than the first line. */
export function textOfLine(line: Buffer): string {
  const text = line.toString();
  // Decoding marks what was not UTF-8, so most lines need no second look.
  if (text.includes("\0") || (text.includes("\ufffd") && !isUtf8(line))) {
    throw invalid("it is not UTF-8 text. Save the input as UTF-8");
  }
  return text.slice(text.startsWith("\ufeff") ? 1 : 0, text.endsWith("\r") ? -1 : undefined);
}
