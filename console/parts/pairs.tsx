// A part of a form for any number of keys with values: settings, attributes or a message's properties.

import { Plus, X } from "lucide-preact";
import { useId, useState } from "preact/hooks";
import { quote } from "../../src/base/text.ts";
import { Button } from "./basics.tsx";
import type { Entered } from "./form.tsx";

interface PairsProps {
  readonly legend: string;
  /** What one of them is called. */
  readonly noun: string;
  readonly initial?: Readonly<Record<string, string>>;
  readonly known?: readonly { readonly key: string; readonly form: string; readonly description?: string }[];
  /** If values have types to choose from. */
  readonly types?: readonly string[];
}

let nextId = 0;

export function Pairs({ legend, noun, initial = {}, known = [], types }: PairsProps) {
  const listId = useId();
  const pair = (key: string, value: string, isAdded = false) => ({ id: nextId++, key, value, isAdded });
  const [pairs, setPairs] = useState(() => Object.entries(initial).map(([key, value]) => pair(key, value)));
  const edit = (id: number, changes: object) =>
    setPairs(pairs.map((one) => (one.id === id ? { ...one, ...changes } : one)));
  return (
    <fieldset class="pairs">
      <legend>{legend}</legend>
      {pairs.map(({ id, key, value, isAdded }, i) => {
        const facts = known.find((one) => one.key === key.trim());
        return (
          <div key={id} class="pair">
            <input
              type="text"
              name="key"
              aria-label={`Name of ${noun} ${i + 1}`}
              placeholder="Name"
              autocomplete="off"
              list={listId}
              value={key}
              ref={isAdded ? takeFocus : undefined}
              onInput={({ currentTarget }) => edit(id, { key: currentTarget.value })}
            />
            {types && (
              <select name="type" aria-label={`Type of ${noun} ${i + 1}`}>
                {types.map((type) => (
                  <option key={type}>{type}</option>
                ))}
              </select>
            )}
            <input
              type={(/^password$/i.test(key.trim()) ? "password" : "text") as "text"}
              name="value"
              aria-label={`Value of ${noun} ${i + 1}`}
              placeholder="Value"
              autocomplete="off"
              value={value}
              onInput={({ currentTarget }) => edit(id, { value: currentTarget.value })}
            />
            <Button
              kind="quiet"
              icon={X}
              label={`Remove ${noun} ${i + 1}`}
              onClick={() => setPairs(pairs.filter((one) => one.id !== id))}
            />
            {facts && (
              <small>
                {facts.description} It may be {facts.form}.
              </small>
            )}
          </div>
        );
      })}
      <datalist id={listId}>
        {known.map(({ key }) => (
          <option key={key} value={key} />
        ))}
      </datalist>
      <Button icon={Plus} onClick={() => setPairs([...pairs, pair("", "", true)])}>
        Add {noun}
      </Button>
    </fieldset>
  );
}

/** A row that was left blank is skipped. */
export function pairsIn<Value = string>(
  entered: Entered,
  read = (text: string, _type: string, _key: string) => text as Value,
): Record<string, Value> {
  const [values, types] = [entered.all("value"), entered.all("type")];
  const pairs = new Map<string, Value>();
  for (const [i, typed] of entered.all("key").entries()) {
    const [key, value] = [typed.trim(), values[i]!];
    if (key === "" && value === "") continue;
    if (key === "") throw new Error(`Row ${i + 1} has a value but no name. Give it one, or remove it.`);
    if (pairs.has(key)) throw new Error(`${quote(key)} is given twice. Remove one of them.`);
    pairs.set(key, read(value, types[i] ?? "", key));
  }
  return Object.fromEntries(pairs);
}

function takeFocus(input: HTMLInputElement | null): void {
  input?.focus();
}
