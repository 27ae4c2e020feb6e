// The services that Open MQ's clients and tools know by other names.

const NAMES = [
  ["jmss", "ssljms"],
  ["imqcmd", "admin"],
  ["imqcmds", "ssladmin"],
  // Open MQ has no such services, and its `admin` is taken.
  ["admin", "httpadmin"],
  ["admins", "httpsadmin"],
] as const;

export function toOpenMqServiceName(name: string): string {
  return NAMES.find(([own]) => own === name)?.[1] ?? name;
}

export function fromOpenMqServiceName(name: string): string {
  return NAMES.find(([, theirs]) => theirs === name)?.[0] ?? name;
}
