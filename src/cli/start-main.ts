// `waybill start` without the other subcommands, for a bundle in which the broker is a few large files.

import { bareProgram } from "./bare-program.ts";
import { runProgram } from "./run-program.ts";
import { addStartCommand } from "./start.ts";

const args = process.argv.slice(2);
const program = bareProgram(args);
addStartCommand(program);
await runProgram(program, args);
