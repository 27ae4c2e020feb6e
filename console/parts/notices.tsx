// Says how an action ended. Good news goes away by itself, and the rest stays until it is dismissed.

import { X } from "lucide-preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Cell, useCell } from "../state/cell.ts";
import { Button, Sentence, TONE_ICONS, type Tone } from "./basics.tsx";

interface Notice {
  readonly tone: Tone;
  readonly text: string;
  readonly link?: { readonly href: string; readonly label: string };
}

const SHOWN_MS = 8000;
const MOST_SHOWN = 3;

const notices = new Cell<readonly Notice[]>([]);

export function notify(notice: Notice): void {
  notices.set([...notices.value, notice].slice(-MOST_SHOWN));
  if (notice.tone === "good") setTimeout(() => dismiss(notice), SHOWN_MS);
}

function dismiss(notice: Notice): void {
  notices.set(notices.value.filter((other) => other !== notice));
}

export function Notices() {
  const shown = useCell(notices);
  const element = useRef<HTMLElement>(null);
  // Only a popover that was shown later can be seen above a dialog.
  useLayoutEffect(() => {
    if (document.querySelector("dialog[open]")) element.current!.togglePopover(false);
    element.current!.togglePopover(true);
  }, [shown]);
  return (
    <section ref={element} popover="manual" class="notices" aria-label="Results" aria-live="polite">
      {shown.map((notice) => {
        const { tone, text, link } = notice;
        const Icon = TONE_ICONS[tone];
        return (
          <div key={notice} class={`notice ${tone}`}>
            <Icon aria-hidden />
            <p>
              <Sentence text={text} /> {link && <a href={link.href}>{link.label}</a>}
            </p>
            <Button kind="quiet" icon={X} label="Dismiss" onClick={() => dismiss(notice)} />
          </div>
        );
      })}
    </section>
  );
}
