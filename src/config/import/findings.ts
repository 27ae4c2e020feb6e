// What an import has to say about each thing that it read.

/** In the order in which they are shown. */
export const HEADINGS = {
  carried: "Carried over",
  changed: "Changed for safety",
  left: "Left behind",
  refused: "Who would now be refused",
  warnings: "Warnings",
} as const;

const WIDEST_SUBJECTS = 80;

export interface Finding {
  /** As the old broker's files name it. */
  readonly subject: string;
  readonly text: string;
}

export type Heading = keyof typeof HEADINGS;

export class Findings {
  readonly byHeading: Record<Heading, Finding[]> = { carried: [], changed: [], left: [], refused: [], warnings: [] };

  add(heading: Heading, subject: string, text: string): void {
    this.byHeading[heading].push({ subject, text });
  }

  /** For a person. Subjects of which the same is said are shown together. */
  lines(): string[] {
    return Object.entries(HEADINGS).flatMap(([heading, title]) => {
      const subjects = new Map<string, Set<string>>();
      for (const { subject, text } of this.byHeading[heading as Heading]) {
        subjects.set(text, (subjects.get(text) ?? new Set<string>()).add(subject));
      }
      const rows = [...subjects].flatMap(([text, alike]) => {
        const joined = [...alike].join(", ");
        if (alike.size === 1 || joined.length <= WIDEST_SUBJECTS) return [`  ${joined}: ${text}`];
        return [`  ${text}`, ...Array.from(alike, (subject) => `    ${subject}`)];
      });
      return rows.length === 0 ? [] : [`${title}:`, ...rows, ""];
    });
  }
}
