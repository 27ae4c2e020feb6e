// Forms. Their inputs keep their own values, which are read when the form is submitted.

import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";
import { Button, Failure } from "./basics.tsx";
import { Dialog } from "./dialog.tsx";

export interface Entered {
  /** As it was typed. */
  exactly(name: string): string;
  text(name: string): string;
  all(name: string): string[];
}

interface FormProps {
  readonly verb: string;
  /** Buttons that stand before the one that submits. */
  readonly others?: ComponentChildren;
  readonly children: ComponentChildren;
  /** What it throws is shown in the form, which keeps what was typed. */
  submit(entered: Entered): Promise<unknown>;
}

export function Form({ verb, others, children, submit }: FormProps) {
  const [state, setState] = useState<{ isBusy?: boolean; error?: Error }>({});
  const send = async (form: HTMLFormElement) => {
    const data = new FormData(form);
    const exactly = (name: string) => String(data.get(name) ?? "");
    setState({ isBusy: true });
    try {
      await submit({ exactly, text: (name) => exactly(name).trim(), all: (name) => data.getAll(name).map(String) });
      setState({});
    } catch (error) {
      setState({ error: error as Error });
    }
  };
  return (
    <form
      class="form"
      onSubmit={(event) => {
        event.preventDefault();
        if (!state.isBusy) send(event.currentTarget);
      }}
    >
      {children}
      <Failure error={state.error} />
      <div class="actions">
        {others}
        <button type="submit" class="button primary" aria-disabled={state.isBusy} aria-busy={state.isBusy}>
          {verb}
        </button>
      </div>
    </form>
  );
}

/** It closes when `submit` resolves to anything but undefined. */
export function FormDialog(props: FormProps & { title: string; kind?: "wide"; close(): void }) {
  const { title, kind, close, verb, others, submit, children } = props;
  return (
    <Dialog title={title} kind={kind} close={close}>
      <Form
        verb={verb}
        others={[others, <Button onClick={close}>Cancel</Button>]}
        submit={async (entered) => (await submit(entered)) === undefined || close()}
      >
        {children}
      </Form>
    </Dialog>
  );
}

interface FieldProps {
  readonly label: string;
  readonly name: string;
  readonly initial?: string;
  readonly hint?: ComponentChildren;
  readonly required?: boolean;
  readonly kind?: "password" | "lines";
  readonly choices?: readonly string[];
  readonly suggestions?: readonly string[];
  readonly autocomplete?: string;
  onInput?(value: string): void;
}

export function Field({ label, initial, hint, kind, choices, suggestions, onInput, ...rest }: FieldProps) {
  const id = useId();
  const [value, setValue] = useState(initial ?? choices?.[0] ?? "");
  const shared = {
    id,
    autocomplete: "off",
    spellcheck: false,
    "aria-describedby": hint ? `${id}-hint` : undefined,
    onInput({ target }: Event) {
      setValue((target as HTMLInputElement).value);
      onInput?.((target as HTMLInputElement).value);
    },
    ...rest,
  };
  const options = (choices ?? suggestions ?? []).map((choice) => (
    <option key={choice} value={choice}>
      {choice}
    </option>
  ));
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {choices ? (
        <select {...shared} value={value}>
          {options}
        </select>
      ) : kind === "lines" ? (
        <textarea {...shared} rows={6} value={value} />
      ) : kind === "password" ? (
        <input {...shared} type="password" value={value} />
      ) : (
        <input {...shared} type="text" value={value} list={`${id}-list`} />
      )}
      {suggestions && <datalist id={`${id}-list`}>{options}</datalist>}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Tick({
  label,
  name,
  value = "yes",
  initial,
}: {
  label: ComponentChildren;
  name: string;
  value?: string;
  initial?: boolean;
}) {
  return (
    <label class="check">
      <input type="checkbox" name={name} value={value} defaultChecked={initial} />
      <span>{label}</span>
    </label>
  );
}
