// The shape of an entry in the table of protocols.

import type { z } from "zod";
import type { Management } from "../management/management.ts";
import type { ProtocolService, ServiceContext } from "../protocols/service.ts";

/** What a protocol may want to know of the settings that all services have. */
export interface ServiceAddress {
  readonly name: string;
  readonly tls: boolean;
  readonly host: string;
  readonly advertisedHost?: string | undefined;
  readonly advertisedPort?: number | undefined;
  readonly maxConnections: number;
  readonly maxAwaitingLogin: number;
}

/** The parts of a broker that need its files. Each is loaded when it is first asked for. */
export interface Backstage extends Pick<ServiceContext, "lookUpObject"> {
  management(): Promise<Management>;
}

export interface Protocol<Keys extends z.ZodRawShape = z.ZodRawShape> {
  /** As the banner shows it. */
  readonly title: string;
  /** Of its URLs. The TLS form adds an `s`, as it does to the name of the service. */
  readonly scheme: string;
  /** If it is not made in that way. */
  readonly tlsScheme?: string;
  readonly port: number;
  readonly tlsPort: number;
  /** Only administrators may use it, whatever its settings say. */
  readonly isAdmin?: boolean;
  /** Administrators find their own service through it, so it is never paused either. */
  readonly leadsToAdmin?: boolean;
  /** The settings that only this protocol's services have. */
  readonly keys: Keys;
  /** Called only for a service that runs, so this is the place to load heavy libraries. */
  create(
    context: ServiceContext,
    settings: ServiceAddress & z.output<z.ZodObject<Keys>>,
    backstage: Backstage,
  ): ProtocolService | Promise<ProtocolService>;
}

export function protocol<Keys extends z.ZodRawShape>(entry: Protocol<Keys>): Protocol<Keys> {
  return entry;
}
