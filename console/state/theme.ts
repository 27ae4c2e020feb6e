// Light or dark: the system's choice, unless the operator has made one.

import { Cell, storedCell } from "./cell.ts";

type Theme = "light" | "dark";

const chosen = storedCell<Theme>("waybill.theme");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = (): Theme => (systemIsDark.matches ? "dark" : "light");

export const theme = new Cell(systemTheme());

export function applyTheme(): void {
  const apply = () => {
    const wanted = chosen.value ?? systemTheme();
    document.documentElement.dataset.theme = wanted;
    theme.set(wanted);
  };
  apply();
  chosen.watch(apply);
  systemIsDark.addEventListener("change", apply);
}

/** Choosing the system's own theme goes back to following it. */
export function switchTheme(): void {
  const other = theme.value === "dark" ? "light" : "dark";
  chosen.set(other === systemTheme() ? undefined : other);
}
