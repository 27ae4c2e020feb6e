// Inputs whose values live in the page's address.

import { Search } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { setParameters, useLocation } from "../state/location.ts";

const TYPING_MS = 120;

interface FilterProps {
  readonly label: string;
  readonly parameter?: string;
  readonly placeholder?: string;
  /** The words of a button. With one, it applies only when asked to: half a selector or id means nothing. */
  readonly submit?: string;
}

export function Filter({ label, parameter = "search", placeholder = label, submit }: FilterProps) {
  const applied = useLocation().parameters[parameter] ?? "";
  const [text, setText] = useState(applied);
  const timer = useRef(0);
  const apply = (value: string) => setParameters({ [parameter]: value.trim() });
  useLayoutEffect(() => setText((typed) => (typed.trim() === applied ? typed : applied)), [applied]);
  useEffect(() => () => clearTimeout(timer.current), []);
  return (
    <form
      class={submit ? "filter long" : "filter"}
      onSubmit={(event) => {
        event.preventDefault();
        apply(text);
      }}
    >
      <Search aria-hidden />
      <input
        type="search"
        aria-label={label}
        placeholder={placeholder}
        spellcheck={false}
        value={text}
        onInput={({ currentTarget: { value } }) => {
          setText(value);
          clearTimeout(timer.current);
          if (!submit || value === "") timer.current = window.setTimeout(apply, TYPING_MS, value);
        }}
      />
      {submit && (
        <button type="submit" class="button">
          {submit}
        </button>
      )}
    </form>
  );
}

export function Toggle({ label, parameter }: { label: string; parameter: string }) {
  const isOn = useLocation().parameters[parameter] !== undefined;
  return (
    <label class="check">
      <input type="checkbox" checked={isOn} onChange={() => setParameters({ [parameter]: isOn ? undefined : "yes" })} />
      {label}
    </label>
  );
}
