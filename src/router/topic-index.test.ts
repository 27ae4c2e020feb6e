import fc from "fast-check";
import { expect, test } from "vitest";
import { matchesPattern } from "../base/name-pattern.ts";
import { TopicIndex } from "./topic-index.ts";

const joined = (...levels) =>
  fc.array(fc.constantFrom(...levels), { minLength: 1, maxLength: 9 }).map((all) => all.join("."));
const topics = fc.uniqueArray(joined("a", "a", "a", "b", ""), { maxLength: 30, size: "max" });
const pattern = fc.tuple(joined("a", "a", "a", "a", "b", "*", "**"), fc.constantFrom(".*", ".>", ".a>"));
const patterns = fc.uniqueArray(pattern.map((parts) => parts.join("")));

test("it finds what trying every pair finds, also after deletions", () => {
  fc.assert(
    fc.property(topics, patterns, (topicNames, patternNames) => {
      const index = new TopicIndex();
      const [ofTopics, ofPatterns] = [topicNames, patternNames].map((names) => {
        const all = names.map((name) => ({ name }));
        for (const named of all) index.add(named);
        for (const named of all.splice(0, 2)) index.delete(named);
        return all;
      });
      for (const wanted of patternNames)
        expect(index.topicsMatching(wanted)).toEqual(ofTopics.filter(({ name }) => matchesPattern(wanted, name)));
      for (const topic of topicNames) {
        const matching = ofPatterns.filter(({ name }) => matchesPattern(name, topic));
        expect(new Set(index.patternsMatching(topic))).toEqual(new Set(matching));
      }
    }),
  );
});
