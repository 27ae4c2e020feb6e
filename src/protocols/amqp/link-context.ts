// What a link's adapter needs of its connection.

import type { Link } from "../../amqp/link.ts";
import type { Task } from "../../base/clock.ts";
import type { WaybillError } from "../../base/errors.ts";
import type { Session } from "../../session/session.ts";

export interface LinkContext {
  readonly session: Session;
  /** True once the broker itself is ending the connection in order to stop. */
  readonly stopping: boolean;
  /** Reads no more frames until the returned function is called. */
  hold(): Task;
  /** Refuses or closes the link, and logs why. */
  refuse(link: Link, error: WaybillError): void;
}
