// The address bar is where the console keeps its page, tab and filters.

import { Cell, useCell } from "./cell.ts";

const BASE = "/console/";
const here = new Cell(location.pathname + location.search);

type Parameters = Record<string, string | number | undefined>;

export function linkTo(segments: readonly (string | number)[], parameters: Parameters = {}): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(given as [string, string][]).toString();
  return BASE + segments.map(encodeURIComponent).join("/") + (query && `?${query}`);
}

/** This page, with some parameters changed. */
export function linkWith(changes: Parameters): string {
  return linkTo(segmentsOf(location.pathname), {
    ...Object.fromEntries(new URLSearchParams(location.search)),
    ...changes,
  });
}

export function go(link: string, how: "push" | "replace" = "push"): void {
  if (link !== here.value) history[`${how}State`](null, "", link);
  here.set(location.pathname + location.search);
}

export function setParameters(changes: Parameters): void {
  go(linkWith(changes), "replace");
}

export function useLocation(): { segments: string[]; parameters: Record<string, string | undefined> } {
  const { pathname, searchParams } = new URL(useCell(here), location.origin);
  return { segments: segmentsOf(pathname), parameters: Object.fromEntries(searchParams) };
}

/** Links are plain ones, so that they can be copied or opened in another tab. */
export function followLinks(): void {
  addEventListener("popstate", () => here.set(location.pathname + location.search));
  document.addEventListener("click", (event) => {
    const link = (event.target as Element).closest("a")?.getAttribute("href");
    if (!link?.startsWith(BASE) || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link);
  });
}

function segmentsOf(pathname: string): string[] {
  const segments = pathname.slice(BASE.length).split("/").filter(Boolean);
  try {
    return segments.map(decodeURIComponent);
  } catch {
    return segments;
  }
}
