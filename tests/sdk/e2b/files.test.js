import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { describe, test } from "node:test";

import { createSandbox, e2b, isOldSdk } from "../support.js";
import { assertFields, fails, output } from "./support.js";

const { AuthenticationError, FileNotFoundError, InvalidArgumentError, SandboxError } = e2b;

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const digestIn = async (sandbox, path) => (await output(sandbox, `sha256sum ${path}`)).slice(0, 64);
const namesOf = (entries) => entries.map(({ name }) => name);

const UPLOADS = { multipart: {}, "octet-stream": { useOctetStream: true }, gzip: { gzip: true } };

describe("writing", () => {
  for (const [encoding, options] of Object.entries(UPLOADS)) {
    test(`${encoding}: a file is written with its parents, and replaced whole`, async (t) => {
      const sandbox = await createSandbox(t);
      const path = "hold/aft/cargo.txt";
      assert.deepEqual(await sandbox.files.write(path, "forty crates of tea", options), {
        name: "cargo.txt",
        path: `/home/user/${path}`,
        type: "file",
        metadata: undefined,
      });
      const stat = await output(sandbox, `stat -c '%U:%G %a' hold hold/aft ${path}`);
      assert.equal(stat, "user:user 755\nuser:user 755\nuser:user 644");

      for (const text of ["salt\r\n--ø--\r\n", ""]) {
        await sandbox.files.write(path, text, options);
        assert.equal((await sandbox.commands.run(`cat ${path}`)).stdout, text);
      }
    });

    test(`${encoding}: megabytes of binary data arrive intact`, async (t) => {
      const sandbox = await createSandbox(t);
      const bytes = Buffer.concat([randomBytes(3 * 2 ** 20 + 1), Buffer.alloc(5 * 2 ** 20)]);
      await sandbox.files.write("ballast", new Blob([bytes]), options);
      assert.equal(await digestIn(sandbox, "ballast"), sha256(bytes));
    });

    test(`${encoding}: a batch goes to each of its paths, reported in order`, async (t) => {
      const { files } = await createSandbox(t);
      const paths = ["/home/user/z.txt", "/fleet/north/a.txt", "/tmp/blå bær & 5%+.txt"];
      const batch = paths.map((path) => ({ path, data: `this is ${path}` }));
      const written = await files.writeFiles(batch, options);
      assert.deepEqual(written.map(({ path }) => path), paths);
      assert.deepEqual(namesOf(written), ["z.txt", "a.txt", "blå bær & 5%+.txt"]);
      for (const { path, data } of batch) assert.equal(await files.read(path), data);
    });

    test(`${encoding}: metadata is stored with every file`, async (t) => {
      const { files } = await createSandbox(t);
      const metadata = { origin: "Port of Leith", "lot-number": "7" };
      const batch = ["one", "two"].map((path) => ({ path, data: path }));
      const written = await files.write(batch, { ...options, metadata });
      assert.deepEqual(written.map((entry) => entry.metadata), [metadata, metadata]);
      for (const { path } of batch) assertFields(await files.getInfo(path), { metadata });
    });
  }

  test("data can be an ArrayBuffer or a stream", async (t) => {
    const sandbox = await createSandbox(t);
    const bytes = Uint8Array.from({ length: 256 * 1024 }, (_, n) => n % 256);
    await sandbox.files.write("buffered", bytes.buffer);
    await sandbox.files.write("streamed", new Blob([bytes]).stream());
    assert.equal(await digestIn(sandbox, "buffered"), sha256(bytes));
    assert.equal(await digestIn(sandbox, "streamed"), sha256(bytes));
  });

  if (!isOldSdk) {
    test("data can come from an async generator", async (t) => {
      const { files } = await createSandbox(t);
      async function* bells() {
        for (const count of [1, 2, 3]) yield new TextEncoder().encode(`${count} bells\n`);
      }
      await files.write("watch.log", bells());
      assert.equal(await files.read("watch.log"), "1 bells\n2 bells\n3 bells\n");
    });
  }

  test("a batch can hold hundreds of files", async (t) => {
    const sandbox = await createSandbox(t);
    const batch = Array.from({ length: 300 }, (_, n) => ({ path: `lots/${n}`, data: `${n}\n` }));
    assert.equal((await sandbox.files.write(batch)).length, 300);
    assert.equal(await output(sandbox, "cat lots/* | sort -u | wc -l"), "300");
  });

  test("awkward names are kept, alone and in a batch", async (t) => {
    const { files } = await createSandbox(t);
    const names = ["$(x); 'y'", "-rf", "a?b=c#d", 'the "Endurance"', "海図"];
    for (const name of names) await files.write(`alone/${name}`, name);
    await files.write(names.map((name) => ({ path: `batch/${name}`, data: name })));
    for (const folder of ["alone", "batch"]) {
      assert.deepEqual(namesOf(await files.list(folder)), names);
      for (const name of names) assert.equal(await files.read(`${folder}/${name}`), name);
    }
  });

  test("rewriting a file keeps its mode, and goes through a link", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.commands.run("install -m 750 /dev/null hail && ln -s hail shortcut");
    await sandbox.files.write("shortcut", "echo ahoy");
    assert.equal(await output(sandbox, "./hail; readlink shortcut"), "ahoy\nhail");
    assert.equal((await sandbox.files.getInfo("hail")).mode, 0o750);
  });

  test("a folder cannot be written over, nor a file written under", async (t) => {
    const { files } = await createSandbox(t);
    await files.write("locker/key", "brass");
    await fails(files.write("locker", "flat"), InvalidArgumentError);
    await fails(files.write("locker/key/tooth", "sharp"), SandboxError);
    assert.equal(await files.read("locker/key"), "brass");
  });
});

describe("reading", () => {
  test("a file reads as text, bytes, a blob or a stream, gzipped or not", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.commands.run("head -c 3000001 /dev/urandom > noise; printf 'Skål\\n' > toast");
    const digest = await digestIn(sandbox, "noise");
    for (const gzip of [false, true]) {
      const read = (format) => sandbox.files.read("noise", { format, gzip });
      assert.equal(await sandbox.files.read("toast", { gzip }), "Skål\n");
      assert.equal(sha256(await read("bytes")), digest);
      assert.equal(sha256(await buffer((await read("blob")).stream())), digest);
      assert.equal(sha256(await buffer(await read("stream"))), digest);
    }
  });

  test("an empty file is empty in every format", async (t) => {
    const { commands, files } = await createSandbox(t);
    await commands.run("touch void");
    assert.equal(await files.read("void"), "");
    assert.equal((await files.read("void", { format: "bytes" })).length, 0);
    assert.equal((await files.read("void", { format: "blob" })).size, 0);
    assert.equal((await buffer(await files.read("void", { format: "stream" }))).length, 0);
  });

  test("a file that does not know its size is read to the end", async (t) => {
    const sandbox = await createSandbox(t);
    assert.equal(await sandbox.files.read("/proc/sys/kernel/ostype"), "Linux\n");
  });

  test("a download that is abandoned does not hold up the next", async (t) => {
    const { commands, files } = await createSandbox(t);
    await commands.run("truncate -s 256M vast; printf small > tiny");
    const reader = (await files.read("vast", { format: "stream" })).getReader();
    assert.equal((await reader.read()).done, false);
    assert.equal(await files.read("tiny"), "small");
    await reader.cancel();
    assert.equal(await files.read("tiny"), "small");
  });

  test("a missing file and a folder are told apart", async (t) => {
    const { files } = await createSandbox(t);
    for (const format of ["text", "bytes", "blob", "stream"]) {
      await fails(files.read("lost.txt", { format }), FileNotFoundError, /lost\.txt/);
      await fails(files.read("/etc", { format }), InvalidArgumentError);
    }
  });
});

describe("paths and users", () => {
  test("relative paths and ~ start at the user's home", async (t) => {
    const { files } = await createSandbox(t);
    for (const path of ["flag", "./flag", "~/flag", "../user/flag", "/home//user/flag"]) {
      assert.equal((await files.write(path, path)).path, "/home/user/flag");
      assert.equal((await files.getInfo(path)).path, "/home/user/flag");
      assert.equal(await files.read(path), path);
    }
  });

  test("the user decides the home and the owner", async (t) => {
    const { files } = await createSandbox(t);
    const root = { user: "root" };
    assert.equal((await files.write("orders", "sealed", root)).path, "/root/orders");
    assert.equal(await files.read("~/orders", root), "sealed");
    assert.equal(await files.exists("orders"), false);

    await files.makeDir("safe", root);
    await files.rename("orders", "safe/orders", root);
    assertFields(await files.getInfo("safe", root), { path: "/root/safe", owner: "root" });
    const [entry] = await files.list("safe", root);
    assertFields(entry, { path: "/root/safe/orders", owner: "root", group: "root" });
    await files.remove("safe", root);
    assert.equal(await files.exists("/root/safe"), false);
  });

  test("file calls reach what the user's commands cannot", async (t) => {
    const { commands, files } = await createSandbox(t);
    await commands.run("umask 077; mkdir /vault; printf gold > /vault/bar", { user: "root" });
    await fails(commands.run("cat /vault/bar"), e2b.CommandExitError);
    assert.equal(await files.read("/vault/bar"), "gold");
    await files.write("/vault/receipt", "one bar");
    assert.equal((await files.getInfo("/vault/receipt")).owner, "user");
    assert.equal((await files.getInfo("/vault")).owner, "root");
  });

  test("an unknown user is refused by every call", async (t) => {
    const { files } = await createSandbox(t);
    const calls = [
      (options) => files.makeDir("cabin", options),
      (options) => files.write("cabin/bunk", "made", options),
      (options) => files.read("cabin/bunk", options),
      (options) => files.list("cabin", options),
      (options) => files.getInfo("cabin", options),
      (options) => files.exists("cabin", options),
      (options) => files.rename("cabin", "galley", options),
      (options) => files.remove("galley", options),
    ];
    for (const call of calls) {
      await fails(call({ user: "stowaway" }), AuthenticationError, /stowaway/);
      await call({ user: "user" });
    }
  });
});

describe("describing", () => {
  test("a file is described in full, alone and in a listing", async (t) => {
    const { commands, files } = await createSandbox(t);
    await commands.run(
      "mkdir desk && cd desk && printf 1234567 > log && chmod 654 log && " +
        "touch -d '2021-03-04 05:06:07.25 UTC' log && sudo chgrp audio log",
    );
    const expected = {
      name: "log",
      path: "/home/user/desk/log",
      type: "file",
      size: 7,
      mode: 0o654,
      permissions: "-rw-r-xr--",
      owner: "user",
      group: "audio",
      modifiedTime: new Date("2021-03-04T05:06:07.250Z"),
      symlinkTarget: undefined,
      metadata: undefined,
    };
    assert.deepEqual(await files.getInfo("desk/log"), expected);
    assert.deepEqual(await files.list("desk"), [expected]);
  });

  test("an owner without a name is shown as a number", async (t) => {
    const { commands, files } = await createSandbox(t);
    await commands.run("touch orphan && sudo chown 4321:4322 orphan");
    assertFields(await files.getInfo("orphan"), { owner: "4321", group: "4322" });
  });

  test("a link has its own name and the absolute path of its target", async (t) => {
    const { commands, files } = await createSandbox(t);
    await commands.run("mkdir -p links cabin && touch map && ln -s ../map ../cabin links/");
    const links = Object.entries({ cabin: "dir", map: "file" }).map(([name, targetType]) => ({
      name,
      path: `/home/user/links/${name}`,
      symlinkTarget: `/home/user/${name}`,
      // The old SDK does not know the flag that marks a link.
      type: isOldSdk ? targetType : "symlink",
    }));
    const listed = await files.list("links");
    assert.equal(listed.length, 2);
    for (const [index, link] of links.entries()) {
      assertFields(listed[index], link);
      assertFields(await files.getInfo(link.path), link);
    }
  });

  test("exists and getInfo agree on what is there", async (t) => {
    const { files } = await createSandbox(t);
    assert.equal(await files.exists("buoy/light"), false);
    await fails(files.getInfo("buoy/light"), FileNotFoundError);
    await files.write("buoy/light", "green");
    assert.equal(await files.exists("buoy/light"), true);
    assert.equal(await files.exists("buoy"), true);
    assert.equal(await files.exists("/"), true);
  });
});

describe("listing", () => {
  test("entries are sorted, each folder followed by its content, down to the depth", async (t) => {
    const { commands, files } = await createSandbox(t);
    await commands.run("mkdir -p ship/{m/deep,b} && cd ship && touch z m/deep/x m/a m.txt .hid");
    const walk = async (options) =>
      (await files.list("ship", options)).map(({ path }) => path.replace("/home/user/ship/", ""));
    assert.deepEqual(await walk(), [".hid", "b", "m", "m.txt", "z"]);
    assert.deepEqual(await walk({ depth: 2 }), [".hid", "b", "m", "m/a", "m/deep", "m.txt", "z"]);
    const whole = [".hid", "b", "m", "m/a", "m/deep", "m/deep/x", "m.txt", "z"];
    assert.deepEqual(await walk({ depth: 50 }), whole);
    assert.deepEqual(await files.list("ship/b"), []);
  });

  test("a link to a folder can be listed, but is not descended into", async (t) => {
    const { commands, files } = await createSandbox(t);
    await commands.run("mkdir ring && touch ring/bell && ln -s . ring/again");
    assert.deepEqual(namesOf(await files.list("ring", { depth: 5 })), ["again", "bell"]);
    assert.deepEqual(namesOf(await files.list("ring/again")), ["again", "bell"]);
  });

  test("thousands of entries are all listed", async (t) => {
    const { commands, files } = await createSandbox(t);
    await commands.run("mkdir shoal && cd shoal && touch {1000..5999}");
    const expected = Array.from({ length: 5000 }, (_, n) => String(1000 + n));
    assert.deepEqual(namesOf(await files.list("shoal")), expected);
  });

  test("only a folder that exists can be listed", async (t) => {
    const { files } = await createSandbox(t);
    await fails(files.list("/nowhere"), FileNotFoundError);
    await fails(files.list("/etc/passwd"), InvalidArgumentError);
    assert.ok(namesOf(await files.list("/")).includes("etc"));
  });
});

describe("arranging", () => {
  test("makeDir makes parents too, and says whether the folder is new", async (t) => {
    const { files } = await createSandbox(t);
    assert.equal(await files.makeDir("dock/pier"), true);
    assert.equal(await files.makeDir("dock/pier"), false);
    for (const path of ["dock", "dock/pier"]) {
      assertFields(await files.getInfo(path), {
        type: "dir",
        mode: 0o755,
        permissions: "drwxr-xr-x",
        owner: "user",
        group: "user",
      });
    }
    await files.write("dock/crane", "tall");
    await fails(files.makeDir("dock/crane"), InvalidArgumentError);
  });

  test("rename moves a file into new folders, or over another file", async (t) => {
    const { files } = await createSandbox(t);
    await files.write([{ path: "new", data: "fresh" }, { path: "old", data: "stale" }]);
    assertFields(await files.rename("new", "store/top/item"), {
      name: "item",
      path: "/home/user/store/top/item",
      type: "file",
      size: 5,
    });
    assert.equal(await files.exists("new"), false);
    await files.rename("store/top/item", "old");
    assert.equal(await files.read("old"), "fresh");
  });

  test("rename moves a folder between /tmp, the home and the root", async (t) => {
    const { files } = await createSandbox(t);
    await files.write("/tmp/crate/lid", "nailed", { metadata: { seal: "wax" } });
    let from = "/tmp/crate";
    for (const to of ["/home/user/crate", "/opt/crate", "/opt/box"]) {
      assertFields(await files.rename(from, to), { path: to, type: "dir", owner: "user" });
      assert.equal(await files.exists(from), false);
      assert.equal(await files.read(`${to}/lid`), "nailed");
      assertFields(await files.getInfo(`${to}/lid`), { owner: "user", metadata: { seal: "wax" } });
      from = to;
    }
  });

  test("renaming what is not there fails, and spares the destination", async (t) => {
    const { files } = await createSandbox(t);
    await files.write("present", "here");
    await fails(files.rename("absent", "present"), FileNotFoundError);
    assert.equal(await files.read("present"), "here");
  });

  test("remove takes a file or a whole tree, and accepts what is already gone", async (t) => {
    const { files } = await createSandbox(t);
    await files.write(["yard/a", "yard/b", "yard/shed/in/c"].map((path) => ({ path, data: "x" })));
    await files.remove("yard/a");
    await files.remove("yard/shed");
    await files.remove("yard/shed");
    assert.deepEqual(namesOf(await files.list("yard")), ["b"]);
  });

  test("remove takes links, and not what they point to", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.commands.run(
      "mkdir -p s/{real,box} && cd s && touch real/gem && ln -s real link && ln -s ../real box/",
    );
    await sandbox.files.remove("s/link");
    await sandbox.files.remove("s/box");
    assert.equal(await output(sandbox, "find s"), "s\ns/real\ns/real/gem");
  });
});

describe("metadata", () => {
  test("it shows in listings, follows a rename, and has lowercase keys", async (t) => {
    const { files } = await createSandbox(t);
    await files.write("mail/letter", "Dear all", { metadata: { PostMark: "Cobh" } });
    const metadata = { postmark: "Cobh" };
    assertFields((await files.list("mail"))[0], { metadata });
    assertFields(await files.rename("mail/letter", "mail/read"), { metadata });
  });

  test("each write replaces all of it", async (t) => {
    const { files } = await createSandbox(t);
    for (const metadata of [{ a: "1", b: "2" }, { b: "3" }, undefined]) {
      assertFields(await files.write("tag", "text", { metadata }), { metadata });
      assertFields(await files.getInfo("tag"), { metadata });
    }
  });

  test("commands see and set it as user.e2b attributes", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.files.write("keg", "rum", { metadata: { age: "8" } });
    assert.equal(await output(sandbox, "getfattr --only-values -n user.e2b.age keg"), "8");
    await sandbox.commands.run("setfattr -n user.e2b.proof -v 57 keg; setfattr -n user.x -v y keg");
    assertFields(await sandbox.files.getInfo("keg"), { metadata: { age: "8", proof: "57" } });
  });

  test("too much of it is refused", async (t) => {
    const { files } = await createSandbox(t);
    const write = (length) => files.write("tag", "x", { metadata: { note: "n".repeat(length) } });
    await fails(write(5000), InvalidArgumentError);
    assert.equal((await write(1000)).metadata.note.length, 1000);
  });
});
