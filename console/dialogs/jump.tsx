// Goes to any page, queue, topic or trace by typing part of its name.

import { useLayoutEffect, useState } from "preact/hooks";
import { Dialog, openDialog } from "../parts/dialog.tsx";
import { linkToTrace } from "../parts/links.tsx";
import { go, linkTo } from "../state/location.ts";
import { linkToPlace } from "../state/places.ts";
import { useDestinationsLike } from "./address-field.tsx";

type Sections = readonly { readonly title: string; readonly path: string }[];

export function openJump(sections: Sections): void {
  openDialog((close) => <Jump sections={sections} close={close} />);
}

function Jump({ sections, close }: { sections: Sections; close(): void }) {
  const [typed, setTyped] = useState("");
  const [position, setPosition] = useState(0);
  const [isEntered, setEntered] = useState(false);
  const text = typed.trim();
  const found = useDestinationsLike(text);
  const targets = [
    ...sections
      .filter(({ title }) => title.toLowerCase().includes(text.toLowerCase()))
      .map(({ title, path }) => ({ title, kind: "page", href: linkTo([path]) })),
    ...(text ? (found.data ?? []) : []).map((place) => ({
      title: place.name,
      kind: place.kind,
      href: linkToPlace(place),
    })),
    ...(text ? [{ title: text, kind: "trace this message id", href: linkToTrace(text) }] : []),
  ].sort((a, b) => Number(isNamed(b, text)) - Number(isNamed(a, text)));
  const current = Math.min(position, targets.length - 1);

  // Enter may come before the names that match what was typed.
  useLayoutEffect(() => {
    if (!isEntered || found.isBehind) return;
    close();
    go(targets[current]!.href);
  }, [isEntered, found.isBehind]);
  useLayoutEffect(() => document.getElementById(`jump-${current}`)?.scrollIntoView({ block: "nearest" }), [current]);

  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: targets.length - 1, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    setPosition((current + step) % targets.length);
    setEntered(step === 0);
  };
  return (
    <Dialog title="Go to" kind="palette" close={close}>
      <input
        type="text"
        role="combobox"
        aria-label="A page, queue, topic or message id"
        aria-expanded
        aria-controls="jump"
        aria-activedescendant={`jump-${current}`}
        placeholder="A page, queue, topic or message id"
        spellcheck={false}
        value={typed}
        onKeyDown={onKeyDown}
        onInput={({ currentTarget }) => {
          setTyped(currentTarget.value);
          setPosition(0);
        }}
      />
      <div id="jump" role="listbox" aria-label="Matches">
        {targets.map(({ title, kind, href }, i) => (
          <a
            key={href}
            id={`jump-${i}`}
            role="option"
            aria-selected={i === current}
            tabIndex={-1}
            href={href}
            onClick={close}
          >
            <span>{title}</span>
            <small>{kind}</small>
          </a>
        ))}
      </div>
    </Dialog>
  );
}

function isNamed({ title, kind }: { title: string; kind: string }, text: string): boolean {
  return title === text && (kind === "queue" || kind === "topic");
}
