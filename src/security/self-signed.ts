// Makes a certificate that vouches for itself, for a broker whose clients are given a copy to trust.

import { isIP } from "node:net";

const DAY_MS = 86_400_000;
const LONGEST_COMMON_NAME = 64;
const [DNS_NAME, IP_ADDRESS] = [2, 7] as const;

/** Both are PEM text. */
export async function createCertificate(
  hosts: readonly string[],
  days = 825,
): Promise<{ certificate: string; key: string }> {
  const { generate } = await import("selfsigned");
  // Qpid Proton looks for an IP address among the DNS names.
  const altNames = hosts.flatMap((host) => [
    { type: DNS_NAME, value: host },
    ...(isIP(host) ? [{ type: IP_ADDRESS, ip: host }] : []),
  ]);
  const made = await generate([{ name: "commonName", value: hosts[0]!.slice(0, LONGEST_COMMON_NAME) }], {
    keyType: "ec",
    algorithm: "sha256",
    // A client's clock may be behind.
    notBeforeDate: new Date(Date.now() - DAY_MS),
    notAfterDate: new Date(Date.now() + days * DAY_MS),
    extensions: [
      // Whoever trusts it must not thereby trust what its key might sign.
      { name: "basicConstraints", cA: false, critical: true },
      { name: "extKeyUsage", serverAuth: true, clientAuth: true },
      { name: "subjectAltName", altNames },
    ],
  });
  return { certificate: `${made.cert.trim()}\n`, key: `${made.private.trim()}\n` };
}
