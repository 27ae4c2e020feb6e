import { BlockList } from "node:net";

const loopback = new BlockList();
loopback.addSubnet("127.0.0.0", 8);
loopback.addAddress("::1", "ipv6");

export function isLoopback(address: string): boolean {
  return loopback.check(address, address.includes(":") ? "ipv6" : "ipv4");
}

/** As in a URL, with an IPv6 address in brackets. */
export function hostAndPort(host: string, port: number): string {
  // Only an IPv6 address has colons. Node's own test for one takes milliseconds to compile.
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** The host name of a URL as a socket takes it. */
export function withoutBrackets(hostname: string): string {
  return hostname.replace(/^\[|\]$/g, "");
}
