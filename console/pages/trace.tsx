// The path of one message.

import { Route, SearchX } from "lucide-preact";
import { spanText } from "../../src/management/words.ts";
import { Empty, NoData, Sentence, type Tone } from "../parts/basics.tsx";
import { Moment } from "../parts/figures.tsx";
import { Filter } from "../parts/filters.tsx";
import { Card, Page } from "../parts/page.tsx";
import { useLocation } from "../state/location.ts";
import { linkToPlace, placeAt } from "../state/places.ts";
import { useQuery } from "../state/query.ts";

/** Slower than the figures, since it searches the whole history. */
const EVERY_MS = 5000;

const TONES: Record<string, Tone> = {
  ...{ acknowledged: "good", arrived: "info", committed: "info", moved: "info", retried: "info" },
  ...{ failed: "warn", returned: "warn" },
  ...{ died: "bad", discarded: "bad", parked: "bad", refused: "bad", dropped: "bad" },
};

export function Trace() {
  const { id } = useLocation().parameters;
  return (
    <Page title="Trace" about="Follow a message from its send to its end.">
      <Card actions={<Filter label="Message id" parameter="id" submit="Trace" />}>
        {id ? (
          <Path key={id} id={id} />
        ) : (
          <Empty icon={Route} title="Give a message's id">
            The broker remembers the latest steps of all messages, also of those that have gone.
          </Empty>
        )}
      </Card>
    </Page>
  );
}

function Path({ id }: { id: string }) {
  const { data, error } = useQuery("trace", { id }, EVERY_MS);
  if (data === undefined) return <NoData error={error} />;
  const { summary, events } = data;
  if (events.length === 0)
    return (
      <Empty icon={SearchX} title="No trace of it">
        <Sentence text={summary} />
      </Empty>
    );
  return (
    <div class="trace">
      <h2>{summary}</h2>
      <ol>
        {events.map(({ time, step, queue, text }, i) => (
          <li key={i} class={TONES[step] ?? "plain"}>
            <div>
              <Moment at={time} exact />
              {i > 0 && <small>+{spanText(time - events[i - 1]!.time)}</small>}
            </div>
            <div>
              <p>{text}</p>
              {queue && <a href={linkToPlace(placeAt(queue), "messages", { id })}>{queue}</a>}
            </div>
          </li>
        ))}
      </ol>
    </div>
  );
}
