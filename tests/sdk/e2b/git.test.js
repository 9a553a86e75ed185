import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { createSandbox, e2b } from "../support.js";
import { assertFields, fails, firstLine, output, start } from "./support.js";

const { CommandExitError, GitAuthError, GitUpstreamError } = e2b;

const AUTHOR = { authorName: "Ada O'Mast", authorEmail: "ada@ship.invalid" };
const LOGIN = { username: "deckhand", password: "rope-and-tar" };

async function commitFile({ files, git }, repository, name, text) {
  await files.write(`${repository}/${name}`, text);
  await git.add(repository);
  await git.commit(repository, `Write ${name}`, AUTHOR);
}

/** A sandbox whose repository `app` has one commit, of log.txt. */
async function createProject(t) {
  const sandbox = await createSandbox(t);
  await sandbox.git.init("app", { initialBranch: "trunk" });
  await commitFile(sandbox, "app", "log.txt", "day 1");
  return sandbox;
}

/** Copies `app` to the bare repository hub.git, and returns its URL. */
async function publish(sandbox) {
  await sandbox.commands.run("git clone --bare app hub.git");
  return `file://${await output(sandbox, "realpath hub.git")}`;
}

const changes = async ({ git }) =>
  (await git.status("app")).fileStatus.map(
    ({ name, status, staged }) => `${name} ${status}${staged ? " staged" : ""}`,
  );
const tip = (sandbox, repository) => output(sandbox, `git -C ${repository} log -1 --format=%s`);

describe("working locally", () => {
  test("init makes an ordinary or a bare repository", async (t) => {
    const sandbox = await createSandbox(t);
    await fails(sandbox.git.status("my app"), CommandExitError);
    await sandbox.git.init("my app", { initialBranch: "trunk" });
    assertFields(await sandbox.git.status("my app"), { currentBranch: "trunk", isClean: true });
    await sandbox.git.init("hub.git", { bare: true });
    assert.equal(await output(sandbox, "git -C hub.git rev-parse --is-bare-repository"), "true");
  });

  test("status follows files from untracked to staged to committed", async (t) => {
    const sandbox = await createProject(t);
    const { files, git } = sandbox;
    await files.write("app/log.txt", "day 22");
    await files.write("app/map.txt", "x marks it");
    assert.deepEqual(await changes(sandbox), ["log.txt modified", "map.txt untracked"]);
    await git.add("app", { files: ["map.txt"] });
    assert.deepEqual(await changes(sandbox), ["log.txt modified", "map.txt added staged"]);
    await git.add("app");
    assertFields(await git.status("app"), { stagedCount: 2, unstagedCount: 0 });
    await git.commit("app", "Sail on", AUTHOR);
    assert.deepEqual(await changes(sandbox), []);
  });

  test("a commit has its author and message, and is empty only if allowed", async (t) => {
    const sandbox = await createProject(t);
    const message = `Don't "expand" $HOME`;
    await fails(sandbox.git.commit("app", message, AUTHOR), CommandExitError);
    await sandbox.git.commit("app", message, { ...AUTHOR, allowEmpty: true });
    const logged = await output(sandbox, "git -C app log -1 --format='%an <%ae> %s'");
    assert.equal(logged, `Ada O'Mast <ada@ship.invalid> ${message}`);
  });

  test("branches are made, switched and, if unmerged, deleted only by force", async (t) => {
    const sandbox = await createProject(t);
    const { files, git } = sandbox;
    await git.createBranch("app", "detour");
    await commitFile(sandbox, "app", "island.txt", "palms");
    const expected = { branches: ["detour", "trunk"], currentBranch: "detour" };
    assert.deepEqual(await git.branches("app"), expected);

    await git.checkoutBranch("app", "trunk");
    assert.equal(await files.exists("app/island.txt"), false);
    await fails(git.deleteBranch("app", "detour"), CommandExitError);
    await git.deleteBranch("app", "detour", { force: true });
    assert.deepEqual(await git.branches("app"), { branches: ["trunk"], currentBranch: "trunk" });
  });

  test("reset undoes a commit, then its staging, then the change itself", async (t) => {
    const sandbox = await createProject(t);
    await commitFile(sandbox, "app", "log.txt", "day 22");
    await sandbox.git.reset("app", { mode: "soft", target: "HEAD~1" });
    assert.deepEqual(await changes(sandbox), ["log.txt modified staged"]);
    await sandbox.git.reset("app", { paths: ["log.txt"] });
    assert.deepEqual(await changes(sandbox), ["log.txt modified"]);
    await sandbox.git.reset("app", { mode: "hard" });
    assert.equal(await sandbox.files.read("app/log.txt"), "day 1");
  });

  test("restore unstages a file, and brings its content back", async (t) => {
    const sandbox = await createProject(t);
    await sandbox.files.write("app/log.txt", "smudged");
    await sandbox.git.add("app");
    await sandbox.git.restore("app", { paths: ["log.txt"], staged: true });
    assert.deepEqual(await changes(sandbox), ["log.txt modified"]);
    await sandbox.git.restore("app", { paths: ["log.txt"] });
    assert.equal(await sandbox.files.read("app/log.txt"), "day 1");
  });

  test("settings are kept for the user or for one repository", async (t) => {
    const { git } = await createProject(t);
    const local = { scope: "local", path: "app" };
    assert.equal(await git.getConfig("ship.flag"), undefined);
    await git.setConfig("ship.flag", "red and white");
    await git.setConfig("ship.flag", "black", local);
    assert.equal(await git.getConfig("ship.flag"), "red and white");
    assert.equal(await git.getConfig("ship.flag", local), "black");
  });

  test("only root changes the system's settings", async (t) => {
    const { git } = await createSandbox(t);
    await fails(git.setConfig("ship.flag", "gold", { scope: "system" }), CommandExitError);
    await git.setConfig("ship.flag", "gold", { scope: "system", user: "root" });
    assert.equal(await git.getConfig("ship.flag", { scope: "system" }), "gold");
  });

  test("configureUser names the author of later commits", async (t) => {
    const sandbox = await createProject(t);
    await sandbox.git.configureUser("Bo Sun", "bo@ship.invalid");
    await sandbox.git.commit("app", "Take the helm", { allowEmpty: true });
    const author = await output(sandbox, "git -C app log -1 --format='%an <%ae>'");
    assert.equal(author, "Bo Sun <bo@ship.invalid>");
  });
});

describe("remotes", () => {
  test("a remote is added once, unless it is overwritten", async (t) => {
    const sandbox = await createProject(t);
    const { git } = sandbox;
    const url = await publish(sandbox);
    assert.equal(await git.remoteGet("app", "hub"), undefined);
    await git.remoteAdd("app", "hub", "/nowhere.git");
    await fails(git.remoteAdd("app", "hub", url), CommandExitError);
    await git.remoteAdd("app", "hub", url, { overwrite: true, fetch: true });
    assert.equal(await git.remoteGet("app", "hub"), url);
    assert.equal(await output(sandbox, "git -C app log -1 --format=%s hub/trunk"), "Write log.txt");
  });

  test("clone takes a path, a branch and a depth", async (t) => {
    const sandbox = await createProject(t);
    await sandbox.git.createBranch("app", "detour");
    await commitFile(sandbox, "app", "island.txt", "palms");
    await sandbox.git.checkoutBranch("app", "trunk");
    await sandbox.git.clone(await publish(sandbox), { path: "copy", branch: "detour", depth: 1 });
    assert.equal(await output(sandbox, "git -C copy log --format=%s"), "Write island.txt");
  });

  test("push and pull need an upstream, and then carry commits", async (t) => {
    const sandbox = await createProject(t);
    const { files, git } = sandbox;
    const url = await publish(sandbox);
    await git.clone(url, { path: "copy" });
    await git.remoteAdd("app", "origin", url);
    await fails(git.push("app"), GitUpstreamError);
    await fails(git.pull("app"), GitUpstreamError);

    await git.push("app", { remote: "origin", branch: "trunk" });
    await commitFile(sandbox, "app", "news.txt", "land ahead");
    assertFields(await git.status("app"), { upstream: "origin/trunk", ahead: 1 });
    await git.push("app");
    await git.pull("copy");
    assert.equal(await files.read("copy/news.txt"), "land ahead");
  });
});

describe("a remote that wants a password", () => {
  const SERVER = `
import http.server, os, socketserver, subprocess

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != os.environ["AUTHORIZATION"]:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="hub"')
            return self.end_headers()
        path, _, query = self.path.partition("?")
        env = dict(os.environ, GIT_PROJECT_ROOT=os.getcwd(), GIT_HTTP_EXPORT_ALL="1",
                   REMOTE_USER="crew", REQUEST_METHOD=self.command, PATH_INFO=path,
                   QUERY_STRING=query, CONTENT_TYPE=self.headers.get("Content-Type", ""))
        self.send_response(200)
        self.flush_headers()
        self.wfile.write(subprocess.check_output(["git", "http-backend"], input=body, env=env))

    do_POST = do_GET

server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
print(server.server_address[1], flush=True)
server.serve_forever()
`;

  /** A project, with hub.git served on the sandbox's own loopback. */
  async function createHub(t) {
    const sandbox = await createProject(t);
    await publish(sandbox);
    await sandbox.files.write("hub.py", SERVER);
    const envs = { AUTHORIZATION: `Basic ${btoa(`${LOGIN.username}:${LOGIN.password}`)}` };
    const host = `127.0.0.1:${await firstLine(await start(sandbox, "python3 hub.py", { envs }))}`;
    return { sandbox, git: sandbox.git, host, url: `http://${host}/hub.git` };
  }

  test("clone needs the right password, and stores it only if told to", async (t) => {
    const { sandbox, git, url } = await createHub(t);
    await fails(git.clone(url), GitAuthError);
    await fails(git.clone(url, { ...LOGIN, password: "a-guess" }), GitAuthError);
    await git.clone(url, LOGIN);
    assert.equal(await sandbox.files.read("hub/log.txt"), "day 1");
    assert.equal(await git.remoteGet("hub", "origin"), url);

    await git.clone(url, { ...LOGIN, path: "trusting", dangerouslyStoreCredentials: true });
    assert.equal(new URL(await git.remoteGet("trusting", "origin")).password, LOGIN.password);
  });

  test("push and pull need the password each time", async (t) => {
    const { sandbox, git, url } = await createHub(t);
    for (const path of ["writer", "reader"]) await git.clone(url, { ...LOGIN, path });
    await commitFile(sandbox, "writer", "news.txt", "land ahead");

    await fails(git.push("writer"), GitAuthError);
    await git.push("writer", LOGIN);
    await fails(git.pull("reader"), GitAuthError);
    await git.pull("reader", LOGIN);
    assert.equal(await tip(sandbox, "reader"), "Write news.txt");
    assert.equal(await git.remoteGet("writer", "origin"), url);
  });

  test("dangerouslyAuthenticate serves every later call", async (t) => {
    const { sandbox, git, host, url } = await createHub(t);
    await fails(git.clone(url), GitAuthError);
    await git.dangerouslyAuthenticate({ ...LOGIN, host, protocol: "http" });
    await git.clone(url);
    await commitFile(sandbox, "hub", "news.txt", "land ahead");
    await git.push("hub");
    assert.equal(await tip(sandbox, "hub.git"), "Write news.txt");
  });
});
