// Open MQ's password hash and its `digest` login. Both are MD5, and are here only for users imported with old hashes.

import { createHash } from "node:crypto";

export const OPEN_MQ_HASH = /^-?[0-9a-f]{1,32}$/;

/** What Open MQ's `passwd` file holds. Whoever has it can pass a digest login, as if it were the password. */
export function openMqHash(user: string, password: string): string {
  return signedMd5(`${user}:${password}`);
}

export function digestAnswer(hash: string, nonce: string): string {
  return signedMd5(`${hash}:${nonce}`);
}

/** As Java prints a BigInteger: with a sign, and without leading zeros. */
function signedMd5(text: string): string {
  return BigInt.asIntN(128, BigInt(`0x${createHash("md5").update(text).digest("hex")}`)).toString(16);
}
