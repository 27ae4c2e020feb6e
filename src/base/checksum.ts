import { crc32 } from "node:zlib";

/** CRC-32 of what gave `checksum` and then these bytes. zlib would answer 0 for an empty buffer that has no memory. */
export function continueChecksum(checksum: number, bytes: Uint8Array): number {
  return bytes.length === 0 ? checksum : crc32(bytes, checksum);
}
