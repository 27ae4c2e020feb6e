// The small pieces that pages are made of.

import { Check, CircleAlert, CircleCheck, Copy, Info, type LucideIcon, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

export const TONE_ICONS = { good: CircleCheck, warn: TriangleAlert, bad: CircleAlert, info: Info, plain: Info };

interface ButtonProps {
  readonly icon?: LucideIcon;
  readonly kind?: "primary" | "danger" | "quiet";
  /** For one that shows only its icon, or whose words need their row to make sense. */
  readonly label?: string;
  readonly disabled?: boolean;
  readonly children?: ComponentChildren;
  onClick?(): unknown;
}

/** It ignores clicks while the promise of the last one is pending, and unlike a disabled button keeps the focus. */
export function Button({ icon: Icon, kind, label, disabled, children, onClick }: ButtonProps) {
  const [isBusy, setBusy] = useState(false);
  const click = async () => {
    if (isBusy || disabled) return;
    const result = onClick?.();
    if (!(result instanceof Promise)) return;
    setBusy(true);
    await result.finally(() => setBusy(false));
  };
  return (
    <button
      type="button"
      class={`button ${kind ?? ""} ${children ? "" : "icon-only"}`}
      aria-label={label}
      title={children ? undefined : label}
      aria-disabled={disabled || isBusy}
      aria-busy={isBusy}
      onClick={click}
    >
      {Icon && <Icon aria-hidden />}
      {children}
    </button>
  );
}

export function CopyButton({ text, what }: { text: string; what: string }) {
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [isCopied]);
  // There is no clipboard over plain HTTP to another host.
  if (!navigator.clipboard) return null;
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(true));
  return <Button kind="quiet" icon={isCopied ? Check : Copy} label={`Copy ${what}`} onClick={copy} />;
}

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

const STATE_TONES: Record<string, Tone> = {
  forwarding: "good",
  "held-back": "warn",
  ...{ running: "good", ready: "good", active: "good", done: "good" },
  ...{ held: "info", scheduled: "info", open: "info" },
  ...{ quiesced: "warn", paused: "warn", retrying: "warn", blocked: "warn", prepared: "warn" },
  ...{ "no-credit": "warn", full: "warn", resting: "warn", isolated: "warn" },
  ...{ live: "good", serving: "good", moving: "info", opening: "info", joining: "info" },
  ...{ draining: "warn", removing: "warn", "cut-off": "bad", down: "bad" },
  ...{ parked: "bad", overdue: "bad", failed: "bad", refused: "bad" },
};

export function State({ is }: { is: string }) {
  return <Badge tone={STATE_TONES[is]}>{is.replace("-", " ")}</Badge>;
}

/** A sentence of the broker's, in which commands are set as code. */
export function Sentence({ text }: { text: string }) {
  return <>{text.split(/`(waybill [^`]*)`/).map((part, i) => (i % 2 === 0 ? part : <code>{part}</code>))}</>;
}

export function Callout({
  tone,
  children,
  action,
}: {
  tone: Tone;
  children: ComponentChildren;
  action?: ComponentChildren;
}) {
  const Icon = TONE_ICONS[tone];
  return (
    <div class={`callout ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon aria-hidden />
      <p>{children}</p>
      {action}
    </div>
  );
}

export function Failure({ error }: { error: Error | undefined }) {
  if (error === undefined) return null;
  return (
    <Callout tone="bad">
      <Sentence text={error.message} />
    </Callout>
  );
}

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="empty">
      <Icon aria-hidden />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** It fades in late, so that a quick answer shows no flash. */
export function Loading() {
  return <p class="loading">Loading…</p>;
}

/** Stands in for what a query has not given. */
export function NoData({ error }: { error: Error | undefined }) {
  return error ? <Failure error={error} /> : <Loading />;
}

/** What is undefined is left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  const facts = Object.entries(of).filter(([, value]) => value !== undefined);
  return (
    <dl class="facts">
      {facts.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

interface TileProps {
  readonly label: string;
  readonly value: string;
  readonly note: string;
  readonly href?: string;
  readonly tone?: Tone | false;
}

export function Tile({ label, value, note, href, tone }: TileProps) {
  const content = [<span>{label}</span>, <strong>{value}</strong>, <small>{note}</small>];
  const classes = `tile ${tone || ""}`;
  return href ? (
    <a class={classes} href={href}>
      {content}
    </a>
  ) : (
    <div class={classes}>{content}</div>
  );
}
