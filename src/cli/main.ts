// The `waybill` command.

import { programFor, withHelpAsFlag } from "./program.ts";
import { runProgram } from "./run-program.ts";

const args = withHelpAsFlag(process.argv.slice(2));
await runProgram(await programFor(args), args);
