// What an import has to say about each thing that it read.

/** In the order in which they are shown. */
export const HEADINGS = {
  carried: "Carried over",
  changed: "Changed for safety",
  left: "Left behind",
  refused: "Who would now be refused",
  warnings: "Warnings",
} as const;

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

  /** For a person. Subjects of which the same is said share a line. */
  lines(): string[] {
    return Object.entries(HEADINGS).flatMap(([heading, title]) => {
      const subjects = new Map<string, Set<string>>();
      for (const { subject, text } of this.byHeading[heading as Heading]) {
        subjects.set(text, (subjects.get(text) ?? new Set<string>()).add(subject));
      }
      const rows = Array.from(subjects, ([text, alike]) => `  ${[...alike].join(", ")}: ${text}`);
      return rows.length === 0 ? [] : [`${title}:`, ...rows, ""];
    });
  }
}
