"""What the operator decides for E2B sandboxes, and what becomes of them across a restart."""

import signal

import pytest

from support.egress import allowing
from support.members import add_member
from support.wait import until

pytestmark = pytest.mark.native

REACH = """
    const reach = (sandbox, host) => sandbox.commands.run(`curl -fsS -m 20 http://${host}/`).then(
        ({ stdout }) => stdout.slice(0, 5), (error) => error.message);
"""
SERVE = """
    const server = await sandbox.commands.run("python3 -um http.server 8000", { background: true });
    while (!server.stdout.includes("Serving")) await new Promise((done) => setTimeout(done, 10));
"""


@pytest.mark.parametrize("package", ["e2b", "e2b-2.45"])
def test_a_request_for_the_internet_gets_what_the_key_was_granted(api, sdk, berth, package):
    member = add_member(api, "ci", egress=allowing("site.test"))
    sandbox, granted, denied, is_open = sdk(REACH + """
        const sandbox = await Sandbox.create({ allowInternetAccess: true });
        return [sandbox.sandboxId, await reach(sandbox, "site.test"),
                await reach(sandbox, "other.test"), (await sandbox.getInfo()).allowInternetAccess];
    """, member.token, package)
    assert (granted, is_open) == ("hello", False)
    assert "other.test is not allowed" in denied

    assert berth.shell(denied.split("`")[1]).returncode == 0
    assert sdk(REACH + f'return reach(await Sandbox.connect("{sandbox}"), "other.test");',
               member.token, package) == "hello"


def test_the_operators_own_key_gets_no_internet_unasked(sdk):
    unasked, listed = sdk(REACH + """
        const listing = await Sandbox.create({ network: { allowOut: ["site.test"] } });
        return [await reach(await Sandbox.create(), "site.test"),
                await reach(listing, "site.test")];
    """, package="e2b-2.45")
    assert "site.test is not allowed" in unasked
    assert listed == "hello"


def test_a_member_lists_hosts_only_within_its_ceiling(api, sdk):
    member = add_member(api, "ci", egress=allowing("site.test"))
    beyond, within = sdk("""
        const create = (host) => failure(Sandbox.create({ network: { allowOut: [host] } }));
        return [await create("other.test"), await create("site.test")];
    """, member.token)
    assert "ask the operator" in beyond
    assert within is None


@pytest.mark.parametrize("broker_config", [{"default_egress": "open"}])
def test_network_settings_narrow_the_grant_and_change_at_once(sdk):
    seen = sdk(REACH + """
        const sandbox = await Sandbox.create();
        const reaches = async (host) => await reach(sandbox, host) === "hello";
        const both = async () => [await reaches("site.test"), await reaches("other.test")];
        const seen = [await both()];
        await sandbox.updateNetwork({ denyOut: [e2b.ALL_TRAFFIC], allowOut: ["site.test"] });
        seen.push(await both());
        await sandbox.updateNetwork({ allowInternetAccess: false });
        seen.push(await both());
        await sandbox.updateNetwork({});
        seen.push(await both());
        return [...seen, await failure(sandbox.updateNetwork({ denyOut: ["192.0.2.1"] }))];
    """)
    assert seen[:4] == [[True, True], [True, False], [False, False], [True, True]]
    assert "not supported" in seen[4]


def test_the_interpreter_says_how_to_grant_what_was_denied(sdk):
    assert "site.test is not allowed" in sdk("""
        const sandbox = await Sandbox.create();
        const run = await sandbox.runCode("curl -fsS site.test", { language: "bash" });
        return run.logs.stderr.join("");
    """, package="@e2b/code-interpreter")


@pytest.mark.parametrize("broker_config", [{"e2b": {"public_ports": True}}])
def test_public_ports_are_the_operators_choice_and_never_the_interpreters(sdk, wire):
    public, private = (sdk(f"const sandbox = await Sandbox.create({options});" + SERVE
                           + "return sandbox.getHost(8000);")
                       for options in ("", "{ network: { allowPublicTraffic: false } }"))
    assert wire("GET", "/", headers={"Host": public})[0] == 200
    assert wire("GET", "/", headers={"Host": private})[0] == 403
    for port, path, status in ("49999", "/contexts", 403), ("49983", "/files?path=/etc/hosts", 401):
        assert wire("GET", path, headers={"Host": public.replace("8000", port, 1)})[0] == status


def test_a_preview_opens_a_port_for_a_browser(sdk, berth, wire):
    name = sdk("const sandbox = await Sandbox.create();" + SERVE + "return sandbox.sandboxId;")
    _, _, host, path = berth("preview", name, "8000").strip().split("/", 3)
    assert wire("GET", "/" + path, headers={"Host": host})[0] == 200
    assert wire("GET", "/", headers={"Host": host})[0] == 403


def test_each_key_sees_only_its_own(api, sdk):
    owner, other = add_member(api, "owner"), add_member(api, "other")
    sandbox, snapshot = sdk("""
        const sandbox = await Sandbox.create();
        return [sandbox.sandboxId, (await sandbox.createSnapshot()).snapshotId];
    """, owner.token)
    attempts = f"""
        return [(await Sandbox.list().nextItems()).length,
                (await Sandbox.listSnapshots().nextItems()).length,
                !await failure(Sandbox.connect("{sandbox}")),
                !await failure(Sandbox.fork("{sandbox}")),
                !await failure(Sandbox.create("{snapshot}")),
                await Sandbox.deleteSnapshot("{snapshot}"), await Sandbox.kill("{sandbox}")];
    """
    assert not any(sdk(attempts, other.token))
    assert all(sdk(attempts, owner.token))


def test_a_replaced_token_voids_a_sandboxs_tokens(api, wire):
    member = add_member(api, "ci")
    _, sandbox = wire("POST", "/v2/sandboxes", {}, {"X-API-KEY": member.token})
    headers = {"E2b-Sandbox-Id": sandbox["sandboxID"], "X-Access-Token": sandbox["envdAccessToken"]}
    assert wire("GET", "/files?path=/etc/hosts", headers=headers)[0] == 200
    api.post("/v1/tokens/ci/rotate")
    assert wire("GET", "/files?path=/etc/hosts", headers=headers)[0] == 401


def test_a_quota_is_refused_and_leaves_nothing(api, sdk):
    member = add_member(api, "ci", quotas={"sandboxes": 1})
    refusal = sdk("await Sandbox.create(); return failure(Sandbox.create());", member.token)
    assert refusal.startswith("RateLimitError") and "quota" in refusal
    assert len(member.names()) == 1


@pytest.mark.parametrize("broker_config",
                         [{"lifecycle": {"max_running": 1, "queue_timeout": "1ms"}}])
def test_a_full_broker_is_a_rate_limit(api, sdk):
    refusal = sdk("await Sandbox.create(); return failure(Sandbox.create({ retries: 0 }));")
    assert refusal.startswith("RateLimitError")
    assert len(api.names()) == 1


@pytest.mark.parametrize("broker_config", [{"allow_writable_rootfs": False}])
def test_the_operator_can_forbid_root(sdk):
    assert "allow_writable_rootfs" in sdk("return failure(Sandbox.create());")


def test_a_full_disk_is_told_as_such(api, sdk):
    api.request("PUT", "/v1/settings", body={"diskMib": 32})
    refusal, kept = sdk("""
        const { files } = await Sandbox.create();
        await files.write("file", "small");
        const large = new ArrayBuffer(64 << 20);
        return [await failure(files.write("file", large)), await files.read("file")];
    """)
    assert refusal.startswith("NotEnoughSpaceError")
    assert kept == "small"


def test_the_home_is_versioned_at_a_pause(api, sdk, berth):
    name = sdk("""
        const sandbox = await Sandbox.create();
        await sandbox.files.write("notes.txt", "first");
        await sandbox.pause();
        return sandbox.sandboxId;
    """)
    workspace = api.get(f"/v1/sandboxes/{name}")["workspace"]
    assert berth("workspace", "cat", f"{workspace}@1", "notes.txt") == "first"


def test_commands_pauses_and_deadlines_outlast_the_broker(broker, berth, sdk, wire):
    running, pid, paused = sdk("""
        const [running, paused] = [await Sandbox.create(), await Sandbox.create()];
        await paused.pause();
        const options = { background: true, stdin: true, envs: { WORD: "still" } };
        const { pid } = await running.commands.run("read line; echo $WORD $line", options);
        return [running.sandboxId, pid, paused.sandboxId];
    """)
    _, brief = wire("POST", "/v2/sandboxes", {"timeout": 1})
    broker.restart(signal.SIGKILL)
    berth.env["SANDBOX_BROKER_URL"] = broker.url

    assert sdk(f"""
        const {{ commands }} = await Sandbox.connect("{running}");
        const [listed] = await commands.list();
        const handle = await commands.connect({pid});
        await commands.sendStdin({pid}, "here\\n");
        const {{ state }} = await Sandbox.getInfo("{paused}");
        return [listed.envs, (await handle.wait()).stdout, state];
    """) == [{"WORD": "still"}, "still here\n", "paused"]
    until(lambda: brief["sandboxID"] not in broker.api.names(), "it has expired")
    assert sorted(broker.api.names()) == sorted([running, paused])


def test_a_lost_machine_comes_back_with_its_files(broker, api, wire):
    _, sandbox = wire("POST", "/v2/sandboxes", {})
    headers = {"E2b-Sandbox-Id": sandbox["sandboxID"], "X-Access-Token": sandbox["envdAccessToken"]}
    assert wire("POST", "/files?path=kept", b"content", headers)[0] == 200
    native = api.sandbox(sandbox["sandboxID"])
    broker.kill_machine(native)
    until(lambda: api.get(native.url)["state"] == "stopped", "the loss is noticed")
    assert wire("GET", "/files?path=kept", headers=headers) == (200, b"content")


def test_metadata_becomes_labels_where_it_can(berth, sdk):
    name = sdk("""
        await Sandbox.create();
        return (await Sandbox.create({ metadata: { run: "7", "not a label": "x" } })).sandboxId;
    """)
    assert [each["name"] for each in berth.json("ls", "--label", "run=7")] == [name]


def test_a_sandbox_that_berth_has_woken_can_be_paused_again(api, wire):
    name = wire("POST", "/v2/sandboxes", {})[1]["sandboxID"]
    assert wire("POST", f"/sandboxes/{name}/pause")[0] == 204
    api.sandbox(name).run("true")
    assert wire("POST", f"/sandboxes/{name}/pause")[0] == 204
    assert api.sandbox(name).state() == "paused"


def test_calls_that_a_pause_overtakes_end_at_once(sdk):
    assert "TimeoutError" not in sdk("""
        const sandbox = await Sandbox.create({ requestTimeoutMs: 30_000 });
        const names = new Set();
        for (let round = 0; round < 10; ++round) {
            const files = Array.from({ length: 20 }, (_, path) => ({ path: `${path}`, data: "" }));
            const calls = [sandbox.files.write(files), sandbox.commands.run("true"),
                           sandbox.files.list("/usr", { depth: 2 }), sandbox.pause()];
            for (const { reason } of await Promise.allSettled(calls)) names.add(`${reason?.name}`);
            await sandbox.connect();
        }
        return [...names];
    """)


def test_snapshots_that_are_taken_at_once_leave_one_with_the_name(sdk):
    assert sdk("""
        const sandbox = await Sandbox.create();
        await Promise.all([1, 2, 3].map(() => sandbox.createSnapshot({ name: "same" })));
        return (await Sandbox.listSnapshots().nextItems()).map(({ snapshotId }) => snapshotId);
    """) == ["same:default"]
