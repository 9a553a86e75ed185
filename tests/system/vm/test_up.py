"""`berth up`, with the real dev image, ssh and OpenCode."""

import base64
import re
import socket
import urllib.error
import urllib.request

import pytest

from support import host, needs
from support.archives import busybox_root, tar
from support.wait import until

pytestmark = pytest.mark.vm

KINDS = {"standard": [], "vm": ["--vm", "--memory", "2"]}
SECRET = 'two words, "quotes" and a \\'


@pytest.fixture
def broker(vm_stock, start_broker):
    vm_stock.add_image("dev")
    return start_broker({"sandbox_provider": "native", "allowed_providers": ["native", "vm"]})


def up(berth, *words):
    """The rows of the summary, and the start-up log."""
    result = berth.attempt("up", *words)
    assert result.returncode == 0, result.stderr.decode()
    rows = dict(line.split(None, 1) for line in result.stdout.decode().splitlines())
    return rows, result.stderr.decode()


def get(url, password=None):
    request = urllib.request.Request(url)
    if password:
        account = base64.b64encode(f"opencode:{password}".encode()).decode()
        request.add_header("Authorization", f"Basic {account}")
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as refusal:
        return refusal.code, b""


def gigabytes(sandbox, field):
    return int(sandbox.run(f"awk '/{field}/ {{print $2}}' /proc/meminfo")) / (1 << 20)


def assert_ssh_works(berth, command):
    def through_ssh(words):
        result = berth.shell(f"{command} {words}")
        assert result.returncode == 0, result.stderr
        return result.stdout.decode()

    assert through_ssh("""'cat /workspace/page; printf %s "$WORD"'""") == "hello\n" + SECRET
    assert "/dev/pts/" in through_ssh("-tt tty")


def assert_opencode_needs_its_password(line):
    form = r"OPENCODE_SERVER_PASSWORD=(\w+) opencode attach (\S+)"
    password, url = re.fullmatch(form, line).groups()
    status, body = get(f"{url}/global/health", password)
    assert status == 200 and b"version" in body
    assert get(f"{url}/global/health")[0] == get(f"{url}/global/health", "wrong")[0] == 401
    return password


def assert_is_standard(sandbox):
    assert sandbox.description["provider"] == "native"
    settings = sandbox.description["settings"]
    assert (settings["memoryReservedMib"], settings["memoryMib"]) == (128, 16384)
    assert {path.read_text().strip() for cgroup in host.cgroups([sandbox.id])
            for name in ("memory.memsw.limit_in_bytes", "memory.swap.max")
            for path in cgroup.rglob(name)} & {str(16 << 30), "0"}  # No swap.
    assert not sandbox.succeeds("pgrep dockerd") and not sandbox.succeeds("docker info")


def assert_is_a_vm_with_docker(sandbox):
    assert 1.85 < gigabytes(sandbox, "MemTotal") <= 2
    assert gigabytes(sandbox, "SwapTotal") == pytest.approx(4, abs=0.01)
    assert sandbox.run("id -u; echo $ENABLE_DOCKER; pgrep -c dockerd") == "0\n1\n1"
    sandbox.write("/tmp/image.tar", tar(busybox_root()))
    with sandbox.api.patient():
        sandbox.run("docker import /tmp/image.tar local")
        assert sandbox.run("docker run --rm local sh -c 'echo nested $$'") == "nested 1"


@pytest.mark.full
def test_both_kinds_take_the_same_flags_and_print_the_same(api, berth, full):
    """The short form starts OpenCode only in the standard kind."""
    needs.programs("ssh")
    (berth.cwd / "page").write_text("hello\n")
    berth("secret", "set", "WORD", SECRET)
    summaries, steps = {}, {}
    for kind, flags in KINDS.items():
        opencode = ["--opencode"] if full or kind == "standard" else []
        rows, log = up(berth, kind, *flags, "--folder", ".", "--secret", "WORD",
                       "--port", "0:8000", *opencode)
        sandbox = api.sandbox(kind)
        (assert_is_a_vm_with_docker if flags else assert_is_standard)(sandbox)
        assert_ssh_works(berth, rows["ssh"])
        if opencode:
            assert_opencode_needs_its_password(rows.pop("opencode"))

        server = sandbox.start("python3 -um http.server --bind 127.0.0.1 8000")
        server.wait_for("Serving")
        assert get(f"http://{rows['port'].split()[0]}/page") == (200, b"hello\n")
        assert berth.shell(rows["stop"]).returncode == 0
        until(lambda: not host.running("berth"), "the forwards end with the machine")
        assert sandbox.state() == "stopped"

        del rows["machine"]
        summaries[kind] = {name: re.sub(rf"\b{kind}\b|:\d+", "", text)
                           for name, text in rows.items()}
        steps[kind] = set(re.findall("==> (.*)", log)) - {"starting OpenCode"}
    assert summaries["standard"] == summaries["vm"]
    assert list(summaries["vm"]) == ["shell", "ssh", "editors", "port", "stop"]
    assert steps["standard"] | {"starting Docker"} == steps["vm"] != steps["standard"]


def test_a_second_run_keeps_the_files_and_renews_the_rest(api, berth, scratch):
    (berth.cwd / "page").write_text("local")
    with socket.create_server(("127.0.0.1", 0)) as free:
        words = "--folder", ".", "--opencode", "--port", f"{free.getsockname()[1]}:80"
    first = assert_opencode_needs_its_password(up(berth, *words)[0]["opencode"])
    api.sandbox("dev").write("page", b"edited")
    rows, log = up(berth, *words)
    assert assert_opencode_needs_its_password(rows["opencode"]) != first
    assert "not copied" in log and api.sandbox("dev").read("page") == b"edited"
    assert len(host.running("berth")) == 2

    # A stand-in for a version of OpenCode that has the flag.
    (scratch / "opencode").write_text("#!/bin/sh\necho '  --server  the URL to connect to'\n")
    (scratch / "opencode").chmod(0o755)
    berth.env["PATH"] = f"{scratch}:{berth.env['PATH']}"
    assert " opencode --server http://" in up(berth, *words)[0]["opencode"]
    berth("rm", "dev")
    until(lambda: not host.running("berth"), "the forwards end with the machine")


@pytest.mark.full
def test_an_image_without_sshd_is_named_as_the_cause(berth):
    result = berth.attempt("up", "--image", "base")
    assert result.returncode == 125 and b"no sshd; images/dev/build" in result.stderr
