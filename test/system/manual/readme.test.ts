// Apart from the other pages, since it builds the Spring Boot and Python examples and takes as long as they all do.

import { test } from "vitest";
import { follow } from "../../manual/follow.ts";
import { pages } from "../../manual/pages.ts";

test("the README can be followed", () => follow(pages.find(({ path }) => path === "README.md")!));
