"""A request at a limit of docs/limits.md is served, and one just past it is told the limit."""

import contextlib
import selectors

import pytest

from support import archives
from support.client import Problem, refused
from support.data import MIB
from support.wait import DEADLINE, until

pytestmark = pytest.mark.native

KIB = 1024
YEAR_MS = 365 * 24 * 60 * 60 * 1000
INVALID, TOO_LARGE = "invalid_request", "too_large"


def names(count):
    return [f"N{number}" for number in range(count)]


def variables(size):
    """Names and values of `size` bytes in all, none of which is too long by itself."""
    env = {name: "x" * (64 * KIB - 1) for name in "ABCDEFGHIJKLMNOP"}
    env["A"] += "x" * (size - MIB)
    return env


def path(size):
    """A long way to the root folder."""
    return ("/." * size)[:size]


def host_name(size):
    return ("h" * 49 + ".") * 4 + "h" * (size - 205) + ".test"


def grant(box, hosts):
    box.api.create(egress={"mode": "allow", "allow": hosts})


def name_repository(box, **fields):
    """The sandbox never starts, so nothing is cloned."""
    box.api.create(repositories=[{"url": "/git/app", "path": "app", **fields}])


def put_profile(box, **profile):
    box.api.request("PUT", "/v1/agents/coder/profile", body=profile)


def put_secret(box, name="KEY", value="value", **fields):
    box.api.request("PUT", f"/v1/secrets/{name}", body={"value": value, **fields})


def request_build(box, number=0, **environment):
    """It waits for a context, which is never sent."""
    profile = {"agent": f"a{number}", "environment": environment, "fingerprint": f"{number:064}"}
    box.api.post("/v1/builds", {"profile": profile})


def collect(box, **retention):
    name = f"w{len(box.api.items('/v1/workspaces'))}"
    box.api.post("/v1/workspaces", {"name": name})
    box.api.post(f"/v1/workspaces/{name}/gc", retention)


def edit(box, old="old", new="new"):
    box.write("/tmp/file", old.encode())
    box.api.post(f"{box.url}/files/edit", {"oldText": old, "newText": new}, path="/tmp/file")


def edit_file_of(box, size):
    box.run(f"echo old > /tmp/file && truncate -s {size} /tmp/file")
    box.api.post(f"{box.url}/files/edit", {"oldText": "old", "newText": "new"}, path="/tmp/file")


def search(box, how, pattern="x", **query):
    box.api.get(f"{box.url}/files/{how}", pattern=pattern, **query)


# The most that is allowed, the refusal's code and words, and a request of size `n`.
SANDBOXES = {
    "Idempotency-Key": (255, INVALID, "255 bytes", lambda box, n: box.api.request(
        "POST", "/v1/sandboxes", body={}, headers={"Idempotency-Key": "k" * n})),
    "labels": (64, TOO_LARGE, "64 labels", lambda box, n: box.api.create(
        labels=dict.fromkeys(names(n), "x"))),
    "label key": (128, INVALID, "1 to 128", lambda box, n: box.api.create(labels={"k" * n: "x"})),
    "label value": (KIB, TOO_LARGE, "1024 bytes", lambda box, n: box.api.create(
        labels={"key": "x" * n})),
    # The kernel's 128 KiB include the "=" and a NUL.
    "sandbox variable": (128 * KIB - 2, TOO_LARGE, "128 KiB each", lambda box, n: box.api.create(
        env={"A": "x" * (n - 1)}).run(["true"])),
    "sandbox variables": (MIB, TOO_LARGE, "1 MiB in all", lambda box, n: box.api.create(
        env=variables(n)).run(["true"])),
    "workingDirectory": (4095, INVALID, "4095 bytes", lambda box, n: box.api.create(
        workingDirectory=path(n))),
    "cpuCores": (1024, INVALID, "to 1024", lambda box, n: box.api.create(settings={"cpuCores": n})),
    "memoryMib": (1 << 24, INVALID, "to 16777216", lambda box, n: box.api.create(
        settings={"memoryMib": n})),
    "maxProcesses": (10 ** 6, INVALID, "to 1000000", lambda box, n: box.api.create(
        settings={"maxProcesses": n})),
    "memoryReservedMib": (64, INVALID, "memoryMib, which is 64", lambda box, n: box.api.create(
        settings={"memoryMib": 64, "memoryReservedMib": n})),
    "diskMib": (1 << 24, INVALID, "to 16777216", lambda box, n: put_profile(
        box, settings={"diskMib": n})),
    "swapMib": (1 << 23, INVALID, "to 8388608", lambda box, n: box.api.create(
        settings={"memoryMib": 1 << 24, "swapMib": n})),
    "swapMib by memory": (256, INVALID, "4 times memoryMib", lambda box, n: box.api.create(
        settings={"memoryMib": 64, "swapMib": n})),
    "idleTimeoutMs": (YEAR_MS, INVALID, f"to {YEAR_MS}", lambda box, n: box.api.create(
        idleTimeoutMs=n)),
    "sandboxTimeoutMs": (YEAR_MS, INVALID, f"to {YEAR_MS}", lambda box, n: box.api.create(
        settings={"sandboxTimeoutMs": n})),
    "name": (63, INVALID, "1 to 63", lambda box, n: box.api.create(name="n" * n)),
    "user": (256, INVALID, "256 bytes", lambda box, n: box.api.create(user="u" * n)),
    "rules": (1000, TOO_LARGE, "1000 hosts", lambda box, n: grant(
        box, [f"{name}.test" for name in names(n)])),
    "host name": (253, INVALID, "253 bytes", lambda box, n: grant(box, [host_name(n)])),
    "host label": (63, INVALID, "with 63", lambda box, n: grant(box, ["h" * n + ".test"])),
}
PROFILES = {
    "repositories": (20, TOO_LARGE, "20 repositories", lambda box, n: box.api.create(
        repositories=[{"url": f"/git/{name}", "path": name} for name in names(n)])),
    "forwardEnv": (200, TOO_LARGE, "200 variables", lambda box, n: put_profile(
        box, forwardEnv=names(n))),
    "buildArgs": (100, TOO_LARGE, "100 buildArgs", lambda box, n: request_build(
        box, buildArgs=dict.fromkeys(names(n), "x"))),
    "verifyCommand": (2048, TOO_LARGE, "2048 bytes", lambda box, n: request_build(
        box, 1, verifyCommand="x" * n)),
    "dockerfile": (2048, INVALID, "2048 bytes", lambda box, n: request_build(
        box, 2, dockerfile="x" * n)),
    "target": (2048, INVALID, "2048 bytes", lambda box, n: request_build(box, 3, target="x" * n)),
    "build timeout": (YEAR_MS, INVALID, f"to {YEAR_MS}", lambda box, n: request_build(
        box, 4, timeoutMs=n)),
    "everyMs": (YEAR_MS, INVALID, f"to {YEAR_MS}", lambda box, n: put_profile(
        box, prebuild={"enabled": False, "everyMs": n})),
    **{f"{hook} timeout": (YEAR_MS, INVALID, f"to {YEAR_MS}", lambda box, n, hook=hook: put_profile(
        box, hooks={f"{hook}TimeoutMs": n})) for hook in ("clone", "fetch", "setup", "start")},
    "repository url": (2048, INVALID, "2048 bytes", lambda box, n: name_repository(
        box, url="/".ljust(n, "x"))),
    **{f"repository {key}": (2048, INVALID, "2048 bytes", lambda box, n, key=key: name_repository(
        box, **{key: "x" * n})) for key in ("ref", "path", "username")},
}
COMMANDS = {
    "command variable": (128 * KIB - 2, TOO_LARGE, "128 KiB each", lambda box, n: box.run(
        ["true"], env={"A": "x" * (n - 1)})),
    "command variables": (MIB, TOO_LARGE, "1 MiB in all", lambda box, n: box.run(
        ["true"], env=variables(n))),
    "cwd": (4095, INVALID, "4095 bytes", lambda box, n: box.run(["true"], cwd=path(n))),
    "shell name": (63, INVALID, "1 to 63", lambda box, n: box.run("true", shell="s" * n)),
    "timeoutMs": (YEAR_MS, INVALID, "a year", lambda box, n: box.run(["true"], timeoutMs=n)),
    "maxOutputBytes": (16 * MIB, INVALID, "to 16777216", lambda box, n: box.run(
        ["true"], maxOutputBytes=n)),
    "waitMs": (60_000, INVALID, "to 60000", lambda box, n: box.start(["true"]).output(waitMs=n)),
    **{side: (65_535, INVALID, "to 65535", lambda box, n, side=side: box.start(
        ["true"], terminal={side: n})) for side in ("rows", "cols")},
}
FILES = {
    "file path": (4095, INVALID, "4095 bytes", lambda box, n: box.stat(path(n))),
    "oldText": (3 * MIB, TOO_LARGE, "3.0 MiB", lambda box, n: edit(box, old="x" * n)),
    "newText": (3 * MIB, TOO_LARGE, "3.0 MiB", lambda box, n: edit(box, new="x" * n)),
    "edited file": (64 * MIB, TOO_LARGE, "64.0 MiB", edit_file_of),
    "grep pattern": (16 * KIB, TOO_LARGE, "16.0 KiB", lambda box, n: search(box, "grep", "x" * n)),
    "glob pattern": (16 * KIB, TOO_LARGE, "16.0 KiB", lambda box, n: search(box, "glob", "x" * n)),
    "search limit": (100_000, INVALID, "to 100000", lambda box, n: search(box, "grep", limit=n)),
    "search context": (100, INVALID, "to 100,", lambda box, n: search(box, "grep", context=n)),
}
OTHERS = {
    "keepVersions": (2 ** 31 - 1, INVALID, "to 2147483647", lambda box, n: collect(
        box, keepVersions=n)),
    "keepForMs": (10 ** 15, INVALID, f"to {10 ** 15}", lambda box, n: collect(box, keepForMs=n)),
    "quota": (10 ** 6, INVALID, "to 1000000", lambda box, n: box.api.post(
        "/v1/tokens", {"name": "ci", "quotas": {"sandboxes": n}})),
    "secret name": (128, INVALID, "1 to 128", lambda box, n: put_secret(box, "K" * n)),
    "secret": (64 * KIB, TOO_LARGE, "64 KiB", lambda box, n: put_secret(box, value="x" * n)),
    **{f"secret's {key}": (256, INVALID, "256 bytes", lambda box, n, key=key: put_secret(
        box, hosts=["site.test"], **{key: "x" * n})) for key in ("header", "username")},
    "bound secret": (8 * KIB, INVALID, "8 KiB", lambda box, n: put_secret(
        box, value="x" * n, hosts=["site.test"])),
    "hosts of a secret": (32, TOO_LARGE, "32 hosts", lambda box, n: put_secret(
        box, hosts=[f"h{number}.test" for number in range(n)])),
    "image name": (200, INVALID, "1 to 200", lambda box, n: box.api.import_image(
        "i" * n, archives.tar(archives.busybox_root()))),
    "page": (1000, INVALID, "to 1000", lambda box, n: box.api.get("/v1/sandboxes", limit=n)),
    "ttlMs": (YEAR_MS, INVALID, f"to {YEAR_MS}", lambda box, n: box.api.post(
        f"{box.url}/previews", {"port": 8080, "ttlMs": n})),
}


@pytest.mark.parametrize("limits", [SANDBOXES, PROFILES, COMMANDS, FILES, OTHERS],
                         ids=["sandboxes", "profiles", "commands", "files", "others"])
def test_one_past_a_limit_is_refused_and_the_limit_itself_is_not(broker, sandbox, limits):
    with broker.flat_memory():
        for name, (most, code, words, send) in limits.items():
            print("past the limit:", name)
            with refused(code, mentioning=words):
                send(sandbox, most + 1)
    for name, (most, _, _, send) in limits.items():
        print("at the limit:", name)
        send(sandbox, most)


def test_a_setting_has_a_least_value(api):
    for name, least, less in [("cpuCores", 0.01, 0.009), ("memoryMib", 16, 15), ("diskMib", 16, 15),
                              ("maxProcesses", 1, 0), ("memoryReservedMib", 16, 15),
                              ("swapMib", 1, 0)]:
        with refused(INVALID, mentioning=f"{name} must be from {least} to"):
            api.create(settings={name: less})
        api.create(settings={name: least})


def test_the_user_of_a_command_or_a_file_call_may_have_256_bytes(sandbox):
    for send in (lambda user: sandbox.exec(["true"], user=user),
                 lambda user: sandbox.stat("/", user=user)):
        with refused(INVALID, mentioning="256 bytes"):
            send("1000".zfill(257))
        send("1000".zfill(256))


def test_a_command_may_have_8_mib(sandbox):
    with refused(TOO_LARGE, mentioning="8 MiB"):
        sandbox.exec(["true", "x" * (8 * MIB)])
    # The sandbox's variables count too. The kernel has a lower limit of its own.
    assert sandbox.exec(["true", "x" * (8 * MIB - KIB)])["exitCode"] == 126


def test_a_command_may_have_500_000_arguments(sandbox):
    with refused(TOO_LARGE, mentioning="500000 arguments"):
        sandbox.exec(["true", *[""] * 500_000])
    # Whether so many run is up to the kernel.
    assert sandbox.exec(["true", *[""] * 499_999])["exitCode"] in (0, 126)


def test_an_owner_may_have_1000_secrets_and_a_sandbox_200(broker, api, sandbox):
    with broker.flat_memory():
        for name in names(1000):
            put_secret(sandbox, name)
        with refused("quota_exceeded", mentioning="1000 secrets"):
            put_secret(sandbox, "ONE_MORE")
    put_secret(sandbox, "N0", "replaced")
    with refused(TOO_LARGE, mentioning="200 secrets"):
        api.create(secrets=names(201))
    assert api.create(secrets=names(200)).run("echo $N0 $N199") == "replaced value"


def test_a_sandboxs_secrets_may_have_512_kib_beside_its_variables(api, sandbox):
    for name in names(8):
        put_secret(sandbox, name, "x" * (64 * KIB))
    put_secret(sandbox, "N8", "x")
    with refused(TOO_LARGE, mentioning="512.0 KiB"):
        api.create(secrets=names(9))
    assert api.create(secrets=names(8), env=variables(MIB)).run("echo ${#N7}") == "65536"


def test_an_owner_may_have_32_builds_under_way(broker, sandbox):
    with broker.flat_memory():
        for number in range(32):
            request_build(sandbox, number)
        with refused("busy", mentioning="32 builds"):
            request_build(sandbox, 32)


@pytest.mark.parametrize("allowed, past, limit", [
    (b"[" * 31 + b"]" * 31, b"[" * 32 + b"]" * 32, "32 deep"),
    (b'["' + b",[" * MIB + b'"]', b"[" + b"0," * (4 * MIB) + b"0]", "1000000 values")],
    ids=["depth", "values"])
def test_json_past_its_limits_is_not_parsed(broker, api, allowed, past, limit):
    with broker.flat_memory(), refused(INVALID, TOO_LARGE, mentioning=limit):
        api.post("/v1/sandboxes", b'{"labels": %s}' % past)
    with refused(INVALID, mentioning="labels"):
        api.post("/v1/sandboxes", b'{"labels": %s}' % allowed)


def test_an_edit_at_the_very_end_cannot_grow_a_file_past_the_limit(sandbox):
    def replace_end(new):
        sandbox.api.post(f"{sandbox.url}/files/edit", {"oldText": "old", "newText": new},
                         path="/tmp/file")

    sandbox.run(f"truncate -s {64 * MIB - 3} /tmp/file; printf old >> /tmp/file")
    with refused(TOO_LARGE, mentioning="64"):
        replace_end("more")
    replace_end("new")


@pytest.mark.parametrize("route, most, code, words", [
    ("/v1/images/large", 64 << 30, TOO_LARGE, "64 GiB"),
    ("{}/attachments/large", 2 << 30, "quota_exceeded", "2.0 GiB")], ids=["image", "attachment"])
def test_an_upload_that_announces_too_much_is_not_read(api, sandbox, route, most, code, words):
    def announce(size):
        return "PUT", route.format(sandbox.url), None, None, {"Content-Length": str(size),
                                                              "Expect": "100-continue"}

    with refused(code, mentioning=words):
        api.request(*announce(most + 1))
    with api.sent(*announce(most)) as connection:
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 100 ")


def test_a_folder_too_deep_to_download_is_refused_before_the_reply_begins(sandbox):
    sandbox.run(["mkdir", "-p", "top" + "/d" * 256])
    assert sandbox.read_folder("top")
    with refused(TOO_LARGE, mentioning="256 levels"):
        sandbox.read_folder(".")


@pytest.mark.parametrize("most, size", [(512, 0), (4, 15 * MIB)], ids=["commands", "bytes"])
def test_only_so_much_may_wait_for_a_shell(api, sandbox, most, size):
    request = {"command": "true", "shell": "main", "stdin": "x" * size}
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(sandbox.stream("echo in; sleep 300", shell="main"))
        first.wait_for(b"in")
        sent = [stack.enter_context(api.sent("POST", f"{sandbox.url}/exec", body=request))
                for _ in range(most + 1)]
        with selectors.DefaultSelector() as answers:
            for connection in sent:
                answers.register(connection.sock, selectors.EVENT_READ, connection)
            [(answered, _)] = answers.select(DEADLINE)
        assert b"512 commands or 64 MiB" in answered.data.getresponse().read()
        assert is_served(sandbox, shell="other", stdin="x" * size)
    assert until(lambda: is_served(sandbox, shell="main"), "the queue has room")


def is_served(sandbox, **fields):
    with contextlib.suppress(Problem):
        return sandbox.succeeds("true", **fields)
    return False


@pytest.mark.full
def test_a_search_has_30_s_even_within_one_line(api):
    sandbox = api.create(settings={"cpuCores": 0.05})
    sandbox.write("line", b"a" * MIB)
    with api.patient(), refused(TOO_LARGE, mentioning="30 s"):
        search(sandbox, "grep", r"a(?=a*\d)")
    search(sandbox, "grep", "a")
