// Code that was written for E2B, on berth:
//
//   npm install e2b
//   eval "$(berth e2b env)"
//   node examples/e2b.js
import { Sandbox } from "e2b";

const sandbox = await Sandbox.create();
try {
  await sandbox.files.write("answer.py", "print(6 * 7)");
  const greeting = await sandbox.commands.run("echo Hello from $USER");
  console.log(greeting.stdout.trim());

  await sandbox.pause();
  await sandbox.connect();
  const answer = await sandbox.commands.run("python3 answer.py");
  console.log(answer.stdout.trim());
} finally {
  await sandbox.kill();
}
