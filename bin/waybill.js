#!/usr/bin/env node
await import(process.argv[2] === "start" ? "../dist/start/main.js" : "../dist/cli/main.js");
