// A build that misses the cache takes seconds, so there are only three, and the tests share them.
import assert from "node:assert/strict";
import fs from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { after, before, describe, test } from "node:test";

import { createSandbox, e2b, until } from "../support.js";
import { assertFields, fails, output } from "./support.js";

const { BuildError, SandboxError, Template, TemplateError } = e2b;

const SIZE = { cpuCount: 1, memoryMB: 768 };
const LITERAL = "it's \"quoted\", with $HOME, `date` and a \\\n\n  # and indented";
const MOTTO = "measure \"twice\", don't guess";
const CONTEXT = {
  "sign.txt": "Open",
  "tools/saw.sh": "#!/bin/sh\necho sawing",
  "tools/drawer/small nails.txt": "200",
  "tools/secret.key": "left out",
  "plans/hull.md": "hull",
  "plans/mast.md": "mast",
  "plans/scrap.txt": "not matched",
};

async function writeContext() {
  const folder = await fs.mkdtemp(path.join(os.tmpdir(), "berth-template-"));
  for (const [name, text] of Object.entries(CONTEXT)) {
    const file = path.join(folder, name);
    await fs.mkdir(path.dirname(file), { recursive: true });
    await fs.writeFile(file, text);
    await fs.chmod(file, name.endsWith(".sh") ? 0o755 : 0o644);
  }
  await fs.symlink("saw.sh", path.join(folder, "tools/cut"));
  await fs.symlink("../sign.txt", path.join(folder, "tools/dangling"));
  await fs.symlink("sign.txt", path.join(folder, "notice"));
  return folder;
}

function workshop(fileContextPath) {
  return Template({ fileContextPath, fileIgnorePatterns: ["**/*.key"] })
    .fromBaseImage()
    .runCmd('echo "$(whoami) $PWD" > first-step; echo "$((3 * 4)) planks"')
    .runCmd(["useradd -m smith", "whoami > /etc/built-by"], { user: "root" })
    .copy("sign.txt", "door/sign.txt")
    .copy("sign.txt", "/etc/workshop/", { user: "root", mode: 0o600, gzip: false })
    .copy("notice", "/opt/notice", { resolveSymlinks: true })
    .copy("tools", "/opt/kit")
    .copy("plans/*.md", "/opt/plans", { user: "smith", mode: 0o750 })
    .setUser("smith")
    .runCmd("whoami > /home/smith/signature")
    .setUser("user")
    .setEnvs({ MOTTO, WOOD: "oak" })
    .setWorkdir("/srv/bench")
    .runCmd(`cat > literal <<'END'\n${LITERAL}\nEND`)
    .runCmd('echo "$MOTTO|$WOOD|$PWD" > expanded; cat /proc/sys/kernel/random/uuid > stamp')
    .makeDir(["shelf", "bin"], { mode: 0o700 })
    .rename("shelf", "rack")
    .makeSymlink("rack", "shelf")
    .remove("bin", { recursive: true })
    .setStartCmd(
      'echo "$(whoami) $PWD $WOOD" > /tmp/started; python3 -m http.server -b 127.0.0.1 8123',
      e2b.waitForPort(8123),
    );
}

/** Options for a build, and the messages that it logs. */
function logged(options) {
  const log = [];
  return { log, options: { ...SIZE, ...options, onBuildLogs: (entry) => log.push(entry.message) } };
}

describe("templates", () => {
  const first = logged();
  let context;
  let built;

  before(async () => {
    context = await writeContext();
    built = await Template.build(workshop(context), "workshop", first.options);
  });
  after(() => fs.rm(context, { recursive: true }));

  const open = (t, template = "workshop") => createSandbox(t, { template });
  const stampOf = async (t, template) => (await open(t, template)).files.read("/srv/bench/stamp");
  const buildsByTag = async () =>
    Object.fromEntries((await Template.getTags("workshop")).map((it) => [it.tag, it.buildId]));

  test("a template exists once it is built", async () => {
    assert.equal(await Template.exists("base"), true);
    assert.equal(await Template.exists("workshop"), true);
    assert.equal(await Template.aliasExists("workshop"), true);
    assert.equal(await Template.exists("boathouse"), false);
  });

  test("a finished build reports its status, and its log from any offset", async () => {
    assert.equal(first.log.filter((line) => line.includes("12 planks")).length, 1);
    const status = await Template.getBuildStatus(built);
    assertFields(status, {
      status: "ready",
      templateID: built.templateId,
      buildID: built.buildId,
      reason: undefined,
    });
    assert.ok(status.logEntries[0].timestamp.getTime() > 0);
    const rest = await Template.getBuildStatus(built, { logsOffset: 1 });
    assert.ok(rest.logEntries.length > 0);
    assert.deepEqual(rest.logEntries[0], status.logEntries[1]);
    assert.deepEqual((await Template.getBuildStatus(built, { logsOffset: 1e6 })).logEntries, []);

    const buildId = "00000000-0000-4000-8000-000000000000";
    await fails(Template.getBuildStatus({ ...built, buildId }), BuildError, /^404: /);
  });

  test("a sandbox has the template's name, size and working folder", async (t) => {
    const sandbox = await open(t, built.templateId);
    assertFields(await sandbox.getInfo(), { templateId: "workshop", ...SIZE });
    assert.equal(await output(sandbox, "whoami; pwd"), "user\n/srv/bench");
  });

  test("steps run as user in its home, until they are told otherwise", async (t) => {
    const { files } = await open(t);
    assert.equal(await files.read("/home/user/first-step"), "user /home/user\n");
    assert.equal(await files.read("/etc/built-by"), "root\n");
    assert.equal(await files.read("/home/smith/signature"), "smith\n");
  });

  test("commands reach the shell untouched, with the variables set before them", async (t) => {
    const { files } = await open(t);
    assert.equal(await files.read("/srv/bench/literal"), `${LITERAL}\n`);
    assert.equal(await files.read("/srv/bench/expanded"), `${MOTTO}|oak|/srv/bench\n`);
  });

  test("steps make, rename, link and remove files", async (t) => {
    const sandbox = await open(t);
    assert.equal(await output(sandbox, "stat -c %a rack; readlink shelf"), "700\nrack");
    assert.equal(await sandbox.files.exists("/srv/bench/bin"), false);
  });

  test("a file is copied to a path or into a folder, with its owner and mode", async (t) => {
    const { files } = await open(t);
    const copies = {
      "/home/user/door/sign.txt": { owner: "user", mode: 0o644 },
      "/etc/workshop/sign.txt": { owner: "root", mode: 0o600 },
      "/opt/notice": { type: "file", symlinkTarget: undefined },
    };
    for (const [file, expected] of Object.entries(copies)) {
      assert.equal(await files.read(file), "Open");
      assertFields(await files.getInfo(file), expected);
    }
  });

  test("a folder's content is copied with modes and links, less what is ignored", async (t) => {
    const sandbox = await open(t);
    const inKit = (command) => output(sandbox, command, { cwd: "/opt/kit" });
    assert.equal(await inKit("ls"), "cut\ndangling\ndrawer\nsaw.sh");
    assert.equal(await inKit("./cut; readlink cut dangling"), "sawing\nsaw.sh\n../sign.txt");
    assert.equal(await inKit("cat 'drawer/small nails.txt'"), "200");
  });

  test("the matches of a glob are copied into a folder", async (t) => {
    const { files } = await open(t);
    const entries = await files.list("/opt/plans");
    assert.deepEqual(entries.map(({ name }) => name), ["hull.md", "mast.md"]);
    for (const entry of entries) assertFields(entry, { owner: "smith", mode: 0o750 });
  });

  test("the start command is ready when a sandbox is handed over, at every boot", async (t) => {
    const sandbox = await open(t);
    const assertServing = async () => {
      const page = await output(sandbox, "curl -sSf --noproxy '*' http://127.0.0.1:8123/literal");
      assert.equal(page, LITERAL);
      assert.equal(await sandbox.files.read("/tmp/started"), "user /srv/bench oak\n");
    };
    await assertServing();
    await sandbox.pause({ keepMemory: false });
    await sandbox.connect();
    await assertServing();
  });

  test("an unchanged template is not run again", async (t) => {
    const again = logged({ tags: ["v1.0", "nightly"] });
    const rebuilt = await Template.build(workshop(context), "workshop", again.options);
    assert.deepEqual(rebuilt.tags.toSorted(), ["nightly", "v1.0"]);
    assert.equal(await stampOf(t, "workshop:v1.0"), await stampOf(t, "workshop"));
  });

  test("tags are assigned, listed, used and removed", async (t) => {
    await fails(open(t, "workshop:stable"), SandboxError, /^404: /);
    const assigned = await Template.assignTags("workshop:default", ["stable", "spare"]);
    assert.equal(assigned.buildId, built.buildId);
    assert.deepEqual(assigned.tags.toSorted(), ["spare", "stable"]);
    assertFields(await buildsByTag(), { stable: built.buildId, spare: built.buildId });
    assert.ok((await Template.getTags(built.templateId))[0].createdAt.getTime() > 0);

    await Template.removeTags("workshop", "spare");
    assertFields(await buildsByTag(), { stable: built.buildId, spare: undefined });
    await fails(open(t, "workshop:spare"), SandboxError, /^404: /);
    assert.equal(await stampOf(t, "workshop:stable"), await stampOf(t, "workshop"));
  });

  test("a tag needs a proper name and a build to point at", async () => {
    for (const tag of [":front", "back:", "two words"]) {
      await fails(Template.assignTags("workshop:default", tag), TemplateError, /^400: /);
    }
    await fails(Template.assignTags("workshop:unheard-of", "fine"), TemplateError, /^404: /);
    await fails(Template.assignTags("boathouse:default", "fine"), TemplateError, /^404: /);
    await fails(Template.getTags("boathouse"), TemplateError, /^404: /);
    assert.deepEqual((await Template.assignTags("workshop:default", "fine")).tags, ["fine"]);
  });

  test("a template has 1,000 tags at most, and those can still be built again", async (t) => {
    const room = 1000 - (await Template.getTags("workshop")).length;
    const filling = Array.from({ length: room }, (_, n) => `n${n}`);
    const build = (tag) => Template.build(workshop(context), `workshop:${tag}`, logged().options);
    await Template.assignTags("workshop:default", filling);
    t.after(() => Template.removeTags("workshop", filling));

    await assert.rejects(Template.assignTags("workshop:default", "one-more"), /1000 tags/);
    await assert.rejects(build("one-more"), /1000 tags/);
    const rebuilt = await build("n0");
    assertFields(await buildsByTag(), { n0: rebuilt.buildId, "one-more": undefined });
  });

  test("a background build extends a template under a tag of its own", async (t) => {
    const extension = Template()
      .fromTemplate("workshop")
      .runCmd("echo lathe > /opt/annex", { user: "root" })
      .setUser("smith")
      .setWorkdir("/home/smith");
    const build = await Template.buildInBackground(extension, "workshop:annex", SIZE);
    const statusOf = async () => (await Template.getBuildStatus(build)).status;
    assert.equal(await statusOf(), "building");
    await until(async () => (await statusOf()) !== "building", "the build ends");
    assert.equal(await statusOf(), "ready");

    const sandbox = await open(t, "workshop:annex");
    assert.equal(await output(sandbox, "whoami; pwd; cat /opt/annex"), "smith\n/home/smith\nlathe");
    assert.equal(await sandbox.files.read("/srv/bench/stamp"), await stampOf(t, "workshop"));
    await sandbox.files.write("~/apron", "leather");
    assert.equal((await sandbox.files.getInfo("/home/smith/apron")).owner, "smith");
    assert.equal(await (await open(t)).files.exists("/opt/annex"), false);
  });

  test("a failing step ends the build, and the last good build stays in use", async (t) => {
    const stamp = await stampOf(t, "workshop");
    const broken = Template()
      .fromImage("base")
      .runCmd("true")
      .runCmd('echo "$((6 * 7)) bolts short" >&2; exit 9')
      .runCmd('echo "$((5 * 5)) coats of paint"');
    const { log, options } = logged();
    await fails(Template.build(broken, "workshop", options), BuildError);
    const text = log.join("\n");
    assert.match(text, /42 bolts short/);
    assert.doesNotMatch(text, /25 coats of paint/);

    const [, buildId] = text.match(/Build ID: (\S+)/);
    const { status, reason } = await Template.getBuildStatus({ ...built, buildId });
    assert.equal(status, "error");
    assert.equal(reason.step, "2");
    assert.equal(await stampOf(t, "workshop"), stamp);
  });

  test("a template cannot start from one that does not exist", async (t) => {
    const orphan = Template().fromTemplate("boathouse");
    await fails(Template.build(orphan, "orphan", SIZE), BuildError, /boathouse/);
    await fails(open(t, "orphan"), SandboxError);
  });
});
