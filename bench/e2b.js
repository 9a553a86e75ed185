// For each line of input: `start` makes a sandbox and runs `true`, and `kill` ends it.
import { createInterface } from "node:readline";

import { Sandbox } from "e2b";

/** @type {Sandbox | undefined} */
let sandbox;
for await (const line of createInterface({ input: process.stdin })) {
  if (line === "start") {
    sandbox = await Sandbox.create();
    await sandbox.commands.run("true");
  } else {
    await sandbox?.kill();
  }
  console.log("done");
}
