// What surrounds every page: the login, the warnings about the broker, and the keys that work everywhere.

import { Compass } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { openJump } from "./dialogs/jump.tsx";
import { Login } from "./pages/login.tsx";
import { Button, Callout, Empty, Failure } from "./parts/basics.tsx";
import { Dialogs } from "./parts/dialog.tsx";
import { clockText } from "./parts/figures.tsx";
import { Notices } from "./parts/notices.tsx";
import { Card, Page } from "./parts/page.tsx";
import { offered, SECTIONS } from "./sections.tsx";
import { Sidebar } from "./sidebar.tsx";
import { act } from "./state/actions.ts";
import { hasCode, token, unreachableSince } from "./state/api.ts";
import { totals, useWatchOnBroker } from "./state/broker.ts";
import { useCell } from "./state/cell.ts";
import { linkTo, useLocation } from "./state/location.ts";

export function App() {
  const session = useCell(token);
  return session === undefined ? <Login /> : <Console key={session} />;
}

function Console() {
  const [path = "", item, tab] = useLocation().segments;
  const page = JSON.stringify([path, item]);
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    addEventListener("keydown", onShortcut);
    return () => removeEventListener("keydown", onShortcut);
  }, []);
  // As after loading a page, a screen reader and the Tab key start from its top.
  useLayoutEffect(() => {
    main.current!.focus();
    scrollTo(0, 0);
  }, [page]);
  return (
    <div class="console">
      <button type="button" class="button skip" onClick={() => main.current!.focus()}>
        Skip to the page
      </button>
      <Sidebar current={path} />
      <main ref={main} tabIndex={-1}>
        <Warnings />
        <Guarded key={page}>
          {SECTIONS.find((section) => section.path === path)?.page(item, tab) ?? <NoSuchPage />}
        </Guarded>
      </main>
      <Dialogs page={page} />
      <Notices />
    </div>
  );
}

function Warnings() {
  const refusal = useWatchOnBroker();
  const since = useCell(unreachableSince);
  const { state = "running", pressure = "green", missing } = useCell(totals) ?? {};
  if (since !== undefined) {
    return (
      <div class="warnings unreachable">
        <Callout tone="bad">
          <b>The broker has not answered since {clockText(since)}.</b> What is shown is from before then. The console
          keeps trying.
        </Callout>
      </div>
    );
  }
  return (
    <div class="warnings">
      <Failure error={hasCode(refusal, "CONNECTION_FAILED") ? undefined : refusal} />
      {state !== "running" && (
        <Callout tone="warn" action={<Button onClick={() => act("broker.resume", {})}>Resume the broker</Button>}>
          <b>The broker is {state}.</b>{" "}
          {state === "paused" ? "Clients can neither connect, send nor receive." : "It refuses new connections."}
        </Callout>
      )}
      {missing !== undefined && (
        <Callout
          tone="bad"
          action={
            <a class="button" href={linkTo(["cluster"])}>
              See the cluster
            </a>
          }
        >
          <b>There is no answer from {missing.join(" or ")}.</b> Lists and totals lack that part of the cluster.
        </Callout>
      )}
      {pressure !== "green" && (
        <Callout
          tone={pressure === "red" ? "bad" : "warn"}
          action={
            <a class="button" href={linkTo(["queues"], { sort: "messages" })}>
              Find the fullest queues
            </a>
          }
        >
          <b>The broker is short of memory or disk.</b> Its state is {pressure}, so senders are{" "}
          {pressure === "red" ? "stopped" : "slowed"}.
        </Callout>
      )}
    </div>
  );
}

/** A fault in one page leaves the others within reach. */
function Guarded({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary(reportError);
  if (!error) return <>{children}</>;
  return (
    <Callout tone="bad" action={<Button onClick={retry}>Try again</Button>}>
      This page could not be drawn: {String(error)}
    </Callout>
  );
}

function NoSuchPage() {
  return (
    <Page title="No such page">
      <Card>
        <Empty icon={Compass} title="Nothing is at this address">
          Start from the <a href={linkTo([])}>overview</a>.
        </Empty>
      </Card>
    </Page>
  );
}

function onShortcut(event: KeyboardEvent): void {
  const hasModifier = event.ctrlKey || event.metaKey;
  const isJump = hasModifier && event.key === "k";
  const isFilter =
    !hasModifier && event.key === "/" && !(event.target as Element).matches("input:not([type=checkbox])");
  if (!(isJump || isFilter) || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  const filter = isFilter && document.querySelector<HTMLElement>("main input[type=search]");
  if (filter) filter.focus();
  else openJump(offered(SECTIONS, totals.value));
}
