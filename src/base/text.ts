// Makes users' text safe to show in a terminal, a log or an error.

const LONGEST_QUOTE = 200;
// Controls, line separators, and the marks that reverse the direction of text.
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Spells out every character that a terminal would act on instead of showing. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, unicodeEscape);
}

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** A name or value as it appears inside a message: quoted, printable and of bounded length. */
export function quote(text: string): string {
  const shown = text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text;
  return printable(JSON.stringify(shown));
}

/** Letter case and separators carry no meaning, so `maxAttempts`, `max-attempts` and `MAX_ATTEMPTS` are one. */
export function bare(word: string): string {
  return word.toLowerCase().replace(/[\s._-]/g, "");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
