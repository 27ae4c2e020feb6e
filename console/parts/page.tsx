// The frame of a page: its heading, its tabs and its cards.

import { ChevronRight } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { printable } from "../../src/base/text.ts";

interface PageProps {
  readonly title: string;
  readonly about?: ComponentChildren;
  readonly parent?: { readonly title: string; readonly href: string };
  readonly badges?: ComponentChildren;
  readonly actions?: ComponentChildren;
  readonly children?: ComponentChildren;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${printable(title)} · Waybill`;
  }, [title]);
}

export function Page({ title, about, parent, badges, actions, children }: PageProps) {
  useTitle(title);
  return (
    <>
      <header class="page-head">
        <div>
          <div class="page-title">
            {parent && [<a href={parent.href}>{parent.title}</a>, <ChevronRight aria-hidden />]}
            <h1>{title}</h1>
            {badges}
          </div>
          {about && <p>{about}</p>}
        </div>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </>
  );
}

export interface Choice {
  readonly title: string;
  readonly href: string;
  readonly isCurrent: boolean;
  readonly count?: string;
}

export function Choices({ label, kind, of }: { label: string; kind: "tabs" | "segments"; of: readonly Choice[] }) {
  return (
    <nav class={kind} aria-label={label}>
      {of.map(({ title, href, isCurrent, count }) => (
        <a key={title} href={href} aria-current={isCurrent ? "page" : undefined}>
          {title} {count && <span class="count">{count}</span>}
        </a>
      ))}
    </nav>
  );
}

export function Card({
  title,
  actions,
  children,
}: {
  title?: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="card">
      {(title || actions) && (
        <div class="card-head">
          {title && <h2>{title}</h2>}
          {actions}
        </div>
      )}
      {children}
    </section>
  );
}
