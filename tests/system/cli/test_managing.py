"""The commands that create, list and remove things."""

import gzip
import json

import pytest

from support import archives, needs, openapi
from support.archives import busybox_root, oci_layout, tar
from support.cli import read_until
from support.wait import DEADLINE

pytestmark = pytest.mark.native

COMMANDS = ("run create exec shell ps logs kill cp ls inspect checkpoint message attach rm "
            "workspace agent image daemon doctor providers")


def test_every_command_has_help_that_needs_no_broker(private_berth):
    overview = private_berth("--help")
    for command in COMMANDS.split():
        assert command in overview
        assert f"berth {command}" in private_berth(command, "--help")
    assert not private_berth.home.exists()


def test_a_usage_error_gives_2_and_starts_no_broker(private_berth):
    for args in ("", "dance", "run", "run --colour -- true", "run --timeout soon -- true",
                 "exec box", "create", "create box --memory-mib lots", "cp one two", "kill box"):
        result = private_berth.attempt(*args.split())
        assert (result.returncode, result.stdout) == (2, b""), args
        assert result.stderr
    assert not private_berth.home.exists()


def test_create_inspect_list_and_remove(berth):
    for _ in range(2):
        berth("create", "one", "--label", "team=red", "--env", "A=1", "--workdir", "/work")
    berth("create", "two")
    described = json.loads(berth("inspect", "one"))
    openapi.check_schema("Sandbox", described)
    assert (described["state"], described["envNames"]) == ("created", ["A"])
    assert described.pop("usage") == {}
    assert berth.json("ls", "--label", "team=red") == [described]
    assert berth("exec", "one", "--", "sh", "-c", "echo $A $PWD") == "1 /work\n"
    assert [line.split()[0] for line in berth("ls").splitlines()[1:]] == ["one", "two"]
    berth("rm", "one", "two")
    assert berth.json("ls") == []


def test_limit_options_reach_the_sandbox(api, berth, capabilities):
    asked = {"cpuCores": 0.5, "memoryMib": 64, "maxProcesses": 20}
    for name in asked:
        needs.setting(capabilities, name)
    berth("create", "box", "--cpu-cores", "0.5", "--memory-mib", "64", "--max-processes", "20")
    assert api.sandbox("box").description["settings"] == asked


def test_a_missing_sandbox_is_named(api, berth):
    for args in ("exec absent -- true", "inspect absent", "ps absent", "cp absent:a b"):
        result = berth.attempt(*args.split())
        assert result.returncode == 125 and b"absent" in result.stderr, args
    api.create(name="present")
    assert berth.attempt("rm", "absent", "present").returncode == 125
    assert api.names() == []
    berth("rm", "--force", "absent")


def test_a_detached_command_is_listed_followed_and_killed(berth, sandbox):
    script = "echo out; echo error >&2; sleep 300"
    process_id = berth("exec", sandbox.name, "-d", "--", "sh", "-c", script).strip()
    assert process_id in berth("ps", sandbox.name)
    follower = berth.spawn("logs", sandbox.name, "-f")
    read_until(follower.stdout, b"out\n")
    read_until(follower.stderr, b"error\n")
    assert follower.poll() is None

    berth("kill", sandbox.name, process_id)
    follower.wait(DEADLINE)
    [listed] = berth.json("ps", sandbox.name)
    assert listed["outcome"]["reason"] == "cancelled"
    logs = berth.attempt("logs", sandbox.name, process_id)
    assert (logs.stdout, logs.stderr) == (b"out\n", b"error\n")


def test_interrupting_logs_leaves_the_command_running(berth, sandbox):
    process = sandbox.start("echo ready; sleep 300")
    follower = berth.spawn("logs", sandbox.name, process.id, "-f")
    read_until(follower.stdout, b"ready\n")
    follower.terminate()
    follower.wait(DEADLINE)
    assert process.describe()["state"] == "running"


def test_kill_sends_a_signal_or_ends_everything(berth, sandbox):
    first, *_ = [sandbox.start(["sleep", "300"]) for _ in range(3)]
    berth("kill", sandbox.name, first.id, "--signal", "HUP")
    assert first.wait()["signal"] == "SIGHUP"
    berth("kill", sandbox.name, "--all")
    assert {each["state"] for each in sandbox.processes()} == {"ended"}


@pytest.mark.parametrize("form", ["folder", "tar", "tar.gz", "oci-folder", "docker-save", "stdin"])
def test_an_image_is_imported_run_listed_and_removed(berth, scratch, form):
    entries = [*busybox_root(), archives.file("marker", b"imported")]
    source, piped = scratch / "source", b""
    if form == "folder":
        archives.extract(tar(entries), source)
    elif form == "oci-folder":
        archives.extract(oci_layout(entries), source)
    elif form == "docker-save":
        source.write_bytes(archives.docker_save(scratch, entries))
    elif form == "stdin":
        source, piped = "-", tar(entries)
    else:
        source.write_bytes(gzip.compress(tar(entries), 1) if form == "tar.gz" else tar(entries))

    berth("image", "import", "example", source, input=piped)
    assert berth("run", "--image", "example", "--", "cat", "/marker") == "imported"
    assert [each["name"] for each in berth.json("image", "ls")] == ["example", "host"]
    berth("image", "rm", "example")
    assert "example" not in berth("image", "ls")


def test_providers_and_doctor_report(api, berth):
    assert berth.json("providers") == api.items("/v1/providers")
    assert "native" in berth("providers")
    report = berth.json("doctor")
    assert report["ok"] and report["findings"]
    printed = berth("doctor")
    assert all(each["step"] in printed for each in report["findings"])
