// How two nodes prove to each other that they have the cluster's secret, without sending it.
// The secret is long and random, so unlike a password it needs no stretching.

import { createHmac, timingSafeEqual } from "node:crypto";
import { ClientHandshake, type Handshake, type SaslExchange, ServerHandshake } from "../../../amqp/handshake.ts";
import { SaslCode } from "../../../amqp/performatives.ts";
import { refusal } from "../../../amqp/sasl-client.ts";
import { EMPTY } from "../../../base/bytes.ts";

const MECHANISM = "WAYBILL-NODE-1";
const NONCE_BYTES = 24;

export interface NodeIdentity {
  readonly name: string;
  readonly secret: string;
  randomBytes(count: number): Buffer;
}

/** A proof names the node that was dialled, so that it is of no use at any other. */
function proof(secret: string, role: string, listener: string, nonces: readonly Uint8Array[]): Buffer {
  return createHmac("sha256", secret)
    .update(JSON.stringify([role, listener]))
    .update(Buffer.concat(nonces))
    .digest();
}

function matches(given: Uint8Array = EMPTY, expected: Buffer): boolean {
  return given.length === expected.length && timingSafeEqual(given, expected);
}

export function diallingHandshake({ secret, randomBytes }: NodeIdentity, listener: string): Handshake {
  const nonces: Uint8Array[] = [randomBytes(NONCE_BYTES)];
  return new ClientHandshake({
    mayRevealPassword: false,
    mechanism: {
      name: MECHANISM,
      firstResponse: nonces[0]!,
      async respond(challenge) {
        nonces[1] = Buffer.from(challenge);
        return proof(secret, "dialler", listener, nonces);
      },
      checkOutcome(data) {
        if (nonces.length === 2 && matches(data, proof(secret, "listener", listener, nonces))) return;
        throw refusal("The peer did not prove that it is that node of this cluster. Check its link address.");
      },
    },
  });
}

export function listeningHandshake({ name, secret, randomBytes }: NodeIdentity): Handshake {
  let nonces: Uint8Array[] | undefined;
  const exchange: SaslExchange = async (response = EMPTY) => {
    if (nonces === undefined) {
      nonces = [Buffer.from(response), randomBytes(NONCE_BYTES)];
      return { challenge: nonces[1]! };
    }
    if (matches(response, proof(secret, "dialler", name, nonces)))
      return { code: SaslCode.ok, additionalData: proof(secret, "listener", name, nonces) };
    return { code: SaslCode.auth, reason: "The peer is no node of this cluster, or meant to reach another node." };
  };
  return new ServerHandshake({ mechanisms: () => new Map([[MECHANISM, exchange]]), admitWithoutSasl: () => false });
}
