// What holds a queue up, with each mend as a button. A mend that only looks at something is a link to its page.

import { ArrowRight, CircleAlert, CircleCheck, Wrench } from "lucide-preact";
import { Badge, Button, CopyButton, Failure, Sentence } from "../../parts/basics.tsx";
import { act, type ChangeName } from "../../state/actions.ts";
import type { OperationName, OutputOf } from "../../state/api.ts";
import { linkTo } from "../../state/location.ts";
import { linkToPlace, placeAt } from "../../state/places.ts";
import { LIVE_MS, useQuery } from "../../state/query.ts";

type Finding = OutputOf<"why">["findings"][number];
type Mend = Finding["mends"][number];

/** An answer reads the front of the queue, so a long one is asked about less often. */
const LONG_QUEUE = { messages: 10_000, everyMs: 10_000 };

const CAUSES: Record<Finding["cause"], string> = {
  paused: "Paused",
  forwarding: "Forwarding",
  "no-consumer": "No consumer",
  "no-credit": "No consumer can take more",
  held: "Held by a consumer",
  slow: "Consumers are behind",
  selector: "No selector matches",
  parked: "Parked message",
  blocked: "Blocked unit of order",
  incomplete: "Missing parts",
  scheduled: "Not due yet",
  transaction: "Undecided transaction",
  limit: "At a limit",
  pressure: "Short of memory or disk",
  disk: "The store",
  shard: "Shard out of reach",
};

const inMessages = ({ queue = "", ...parameters }) => linkToPlace(placeAt(queue), "messages", parameters);

const PAGES: { [Name in OperationName]?: (input: Record<string, string>) => string } = {
  "message.list": inMessages,
  "message.show": inMessages,
  "parked.list": (input) => inMessages({ ...input, state: "parked" }),
  "consumer.list": ({ queue = "" }) => linkToPlace(placeAt(queue), "consumers"),
  "connection.list": (input) => linkTo(["connections"], input),
  "queue.list": (input) => linkTo(["queues"], input),
};

export function Why({ address, messages }: { address: string; messages: number }) {
  const everyMs = messages < LONG_QUEUE.messages ? LIVE_MS : LONG_QUEUE.everyMs;
  const { data, error } = useQuery("why", { queue: address }, everyMs);
  if (error) return <Failure error={error} />;
  const isStuck = data?.findings.some(({ blocking }) => blocking);
  const Icon = isStuck ? CircleAlert : CircleCheck;
  return (
    <section class={`card why ${data ? (isStuck ? "bad" : "good") : "plain"}`} aria-label="Why">
      <div class="verdict">
        <Icon aria-hidden />
        <div>
          <h2>{data ? (isStuck ? "Why it is stuck" : "Nothing holds it up") : "Looking for what holds it up…"}</h2>
          <p>{data?.summary}</p>
        </div>
      </div>
      {data?.findings.map(({ cause, blocking, text, mends }, i) => (
        <div key={`${cause} ${mends[0]?.command ?? i}`} class="finding">
          <div>
            <Badge tone={blocking ? "bad" : "plain"}>{CAUSES[cause]}</Badge>
          </div>
          <div>
            <p>
              <Sentence text={text} />
            </p>
            {mends.map((mend, place) => (
              <MendRow key={mend.command} mend={mend} isFirstChoice={blocking && place === 0} />
            ))}
          </div>
        </div>
      ))}
    </section>
  );
}

function MendRow({
  mend: { label, command, operation, input },
  isFirstChoice,
}: {
  mend: Mend;
  isFirstChoice: boolean;
}) {
  const href = PAGES[operation as OperationName]?.(input as Record<string, string>);
  const line = `waybill ${command}`;
  return (
    <div class="mend">
      {href ? (
        <a class="button" href={href}>
          <ArrowRight aria-hidden />
          {label}
        </a>
      ) : (
        <Button
          kind={isFirstChoice ? "primary" : undefined}
          icon={Wrench}
          onClick={() => act(operation as ChangeName, input as never)}
        >
          {label}
        </Button>
      )}
      <code title={line}>{line}</code>
      <CopyButton text={line} what="the command" />
    </div>
  );
}
