// One queue or topic.

import { Eraser, Pause, Play, Send, Trash2 } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { isPattern } from "../../../src/base/name-pattern.ts";
import { counted } from "../../../src/base/text.ts";
import { openPause } from "../../dialogs/destination.tsx";
import { openSend } from "../../dialogs/send.tsx";
import { Button, Tile } from "../../parts/basics.tsx";
import { countText, rateText } from "../../parts/figures.tsx";
import { Filter } from "../../parts/filters.tsx";
import { Card } from "../../parts/page.tsx";
import { Table } from "../../parts/table.tsx";
import { AgeChart, DepthChart, RateChart } from "../../parts/traffic-charts.tsx";
import { act, change } from "../../state/actions.ts";
import type { ItemOf, OutputOf } from "../../state/api.ts";
import { go, linkTo, useLocation } from "../../state/location.ts";
import { addressOf, type DestinationKind } from "../../state/places.ts";
import { useQuery } from "../../state/query.ts";
import { type Sample, useSamples } from "../../state/samples.ts";
import { ConsumerList } from "../consumers.tsx";
import { Signs } from "../destinations.tsx";
import { Browser } from "../messages/browser.tsx";
import { settingColumns } from "../settings.tsx";
import { SubscriptionList } from "../subscriptions.tsx";
import { Frame, HoldingTiles, spanOf, UNSETTLED } from "./frame.tsx";
import { Members } from "./members.tsx";
import { Why } from "./why.tsx";

type Details = OutputOf<"queue.show">;
type Figures = ItemOf<"queue.list">;

const ORIGINS: Record<Details["origin"], string> = {
  automatic: "Made by its first use, and removed once it is idle and empty.",
  declared: "Declared in the settings.",
  managed: "Made or changed by an operator.",
  temporary: "Ends with the connection that made it.",
  remote: "Holds the backlog of a remote destination.",
  system: "The broker's own.",
};

export function Destination({ kind, name, tab }: { kind: DestinationKind; name: string; tab: string | undefined }) {
  const place = { kind, name };
  const address = addressOf(place);
  const { data, error } = useQuery(`${kind}.show`, { name: address });
  const figures = useMemo(() => data && { ...data, settings: undefined }, [data]);
  const samples = useSamples<Figures>(address, figures);
  const tabs = data && [
    { path: "", content: <Status address={address} details={data} samples={samples} /> },
    kind === "queue"
      ? { path: "messages", count: data.messages, content: <Browser place={place} /> }
      : { path: "subscriptions", content: <SubscriptionList topic={address} /> },
    { path: "consumers", count: data.consumers, content: <ConsumerList queue={address} /> },
    { path: "settings", content: <OwnSettings kind={kind} address={address} settings={data.settings} /> },
  ];
  return (
    <Frame
      {...{ place, error, tabs }}
      title={name}
      current={tab}
      about={data && ORIGINS[data.origin]}
      badges={data && <Signs of={data} />}
      actions={data && <Actions kind={kind} address={address} details={data} />}
    />
  );
}

function Actions({ kind, address, details }: { kind: DestinationKind; address: string; details: Details }) {
  const which = { name: address };
  const isOrdinary = details.origin !== "system";
  const isPaused = details.paused.length > 0;
  const remove = async () => (await act(`${kind}.delete`, which)) && go(linkTo([`${kind}s`]));
  return (
    <>
      {isOrdinary && (
        <Button icon={Send} onClick={() => openSend(address)}>
          Send a message
        </Button>
      )}
      <Button
        icon={isPaused ? Play : Pause}
        onClick={() => (isPaused ? act(`${kind}.resume`, which) : openPause(kind, address))}
      >
        {isPaused ? "Resume" : "Pause"}
      </Button>
      <Button icon={Eraser} onClick={() => act(`${kind}.purge`, which)}>
        Purge
      </Button>
      {isOrdinary && details.origin !== "temporary" && (
        <Button icon={Trash2} label={`Delete the ${kind}`} onClick={remove}>
          Delete
        </Button>
      )}
    </>
  );
}

function Status({ address, details, samples }: { address: string; details: Details; samples: Sample<Figures>[] }) {
  const shared = { samples, spanMs: spanOf(samples) };
  return (
    <>
      <Why address={address} messages={details.messages} />
      <HoldingTiles of={details}>
        <Tile
          label="In"
          value={`${rateText(details.inPerSecond)}/s`}
          note={`from ${counted(details.producers, "producer")}`}
        />
        <Tile
          label="Out"
          value={`${rateText(details.outPerSecond)}/s`}
          note={`${countText(details.messagesOut)} in all`}
        />
      </HoldingTiles>
      {details.shards && !isPattern(details.name) && (
        <Members destination={address} isFixed={details.origin === "system" || details.origin === "temporary"} />
      )}
      <div class="charts">
        <RateChart {...shared} />
        <DepthChart<Figures> {...shared} part={UNSETTLED} />
        <AgeChart {...shared} />
      </div>
    </>
  );
}

function OwnSettings({
  kind,
  address,
  settings,
}: {
  kind: DestinationKind;
  address: string;
  settings: Details["settings"];
}) {
  const { search = "" } = useLocation().parameters;
  const columns = settingColumns({
    lasts: "The change holds now and after restarts.",
    save: (input) => change(`${kind}.update`, { name: address, ...input }),
  });
  const rows = settings
    .filter(({ key }) => key.toLowerCase().includes(search.toLowerCase()))
    .sort((a, b) => Number(a.source === "default") - Number(b.source === "default"));
  return (
    <Card actions={<Filter label="Filter settings" />}>
      <Table label="Settings" rows={rows} columns={columns} keyOf={({ key }) => key} />
    </Card>
  );
}
