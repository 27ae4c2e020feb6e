// Modal dialogs. The browser's own element keeps the focus inside, closes on Escape and gives the focus back.

import { X } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Cell, useCell } from "../state/cell.ts";
import { Button } from "./basics.tsx";

type Draw = (close: () => void) => VNode;

const open = new Cell<readonly Draw[]>([]);

export function openDialog(draw: Draw): void {
  open.set([...open.value, draw]);
}

/** They close when `page` changes, or the login ends. */
export function Dialogs({ page }: { page: string }) {
  useLayoutEffect(() => () => open.set([]), [page]);
  return (
    <>
      {useCell(open).map((draw) => (
        <div key={draw}>{draw(() => open.set(open.value.filter((other) => other !== draw)))}</div>
      ))}
    </>
  );
}

interface DialogProps {
  readonly title: string;
  readonly kind?: "wide" | "drawer" | "palette";
  readonly children: ComponentChildren;
  close(): void;
}

export function Dialog({ title, kind, close, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current!;
    dialog.showModal();
    dialog.querySelector<HTMLElement>("[data-first], input, textarea, select")?.focus();
    return () => {
      dialog.close();
      // What opened it may have gone with its row.
      setTimeout(() => document.activeElement === document.body && document.querySelector("main")?.focus());
    };
  }, []);
  return (
    <dialog ref={element} class={kind} aria-label={title} onCancel={close}>
      <div class="dialog-head">
        <h2>{title}</h2>
        <Button kind="quiet" icon={X} label="Close the dialog" onClick={close} />
      </div>
      {children}
    </dialog>
  );
}
