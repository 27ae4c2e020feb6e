// The order of the test files. In a new checkout Vitest goes by size, which would leave these to run last and alone.

import { BaseSequencer, type TestSpecification } from "vitest/node";

const SMALL_BUT_SLOW = /(seeded|manual\/pages|manual\/readme|system\/package|cluster\/faults)\.test\.ts$/;

export class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification) => (SMALL_BUT_SLOW.test(moduleId) ? 0 : 1);
    const group = ({ project }: TestSpecification) => project.config.sequence.groupOrder;
    return (await super.sort(files)).sort((a, b) => group(a) - group(b) || rank(a) - rank(b));
  }
}
