// A broker as a small team might leave it, for the tour of the pages.
import { api, run, startSandbox } from "./support.js";

const retry = (body) =>
  `import time\n\n\ndef with_retries(call, attempts=3):\n    """Calls again after a connection error."""\n${body}`;
const firstRetry = retry(`    for attempt in range(attempts):
        try:
            return call()
        except ConnectionError:
            time.sleep(1)
`);
const secondRetry = retry(`    for attempt in range(attempts):
        try:
            return call()
        except ConnectionError:
            if attempt == attempts - 1:
                raise
            time.sleep(2 ** attempt)
`);

// A load that rises and falls, and holds so many MiB.
const load = (mib) => ({
  argv: [
    "nice",
    "python3",
    "-c",
    `import random, time
for _ in range(600):
    held = b"x" * (random.randint(${mib}, ${mib + mib / 4}) << 20)
    time.sleep(random.uniform(0.4, 1.6))`,
  ],
});

function write(path, text) {
  return api("PUT", `/v1/sandboxes/fix-retries/files?path=${path}`, Buffer.from(text));
}

async function work() {
  const checkpoint = () => api("POST", "/v1/sandboxes/fix-retries/checkpoint");
  await write("client/retry.py", firstRetry);
  await write("README.md", "# Payments client\n");
  await write(
    "index.html",
    "<body style='font-family: sans-serif; margin: 3rem'><h1>Payments</h1><p>All 14 checks pass.",
  );
  await checkpoint();
  await write("client/retry.py", secondRetry);
  await write(
    "README.md",
    "# Payments client\n\nA call that cannot connect is tried three times.\n",
  );
  await api("POST", "/v1/sandboxes/fix-retries/processes", {
    command: "python3 -u -m http.server 8000",
  });
  for (const command of [
    "grep -rn sleep client",
    "curl -sS https://site.test/",
    "curl -sS https://other.test/",
    "echo Back off between retries. > /memory/style.md",
    "ls -l . client",
  ]) {
    await api("POST", "/v1/sandboxes/fix-retries/exec", { command });
  }
  await checkpoint();
  await run("fix-retries", "until curl -so /dev/null localhost:8000; do sleep .05; done");
}

export async function populate() {
  const allow = (...hosts) => ({ mode: "allow", allow: hosts });
  const member = async (name, egress) => (await api("POST", "/v1/tokens", { name, egress })).token;
  const [evals, ci] = [
    await member("evals", allow("site.test")),
    await member("ci", { mode: "open" }),
  ];
  await api("PUT", "/v1/secrets/MODEL_API_KEY?scope=deployment", {
    value: "x",
    hosts: ["site.test"],
  });
  await api("PUT", "/v1/agents/fixer", { memory: { policy: "review" } });

  await startSandbox("fix-retries", {
    workspace: "payments",
    agent: "fixer",
    egress: allow("site.test", "*.site.test"),
    labels: { pr: "412" },
  });
  await work();
  await api("POST", "/v1/sandboxes/fix-retries/processes", load(160));
  for (const number of [1, 2, 3, 4]) {
    const fields = {
      labels: { run: "nightly" },
      settings: { memoryMib: 512 },
      egress: allow("site.test"),
    };
    await startSandbox(
      `rollout-${number}`,
      { ...fields, ...(number === 4 && { idleTimeoutMs: 1 }) },
      evals,
    );
    if (number < 4)
      await api("POST", `/v1/sandboxes/rollout-${number}/processes`, load(number * 64), evals);
  }
  await startSandbox("release-notes", { egress: { mode: "open" } }, ci);
  await api("POST", "/v1/sandboxes/release-notes/pause", undefined, ci);
  await startSandbox("lint-main", { labels: { branch: "main" } }, ci);
  await api("POST", "/v1/sandboxes/lint-main/stop", undefined, ci);
  await startSandbox("scratch");
  await api("POST", "/v1/sandboxes", { name: "review-412", agent: "reviewer" });
}
