/** As in a URL, with an IPv6 address in brackets. */
export function hostAndPort(host: string, port: number): string {
  // Only an IPv6 address has colons. Node's own test for one takes milliseconds to compile.
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}
