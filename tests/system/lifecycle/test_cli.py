import json

import pytest

from support import needs
from support.cli import read_until
from support.lifecycle import wait_for_stop

pytestmark = [pytest.mark.native, pytest.mark.model("in_place")]


@needs.root_broker
def test_start_pause_and_stop_say_what_happened(berth):
    berth("create", "dev", "--workspace", "app")
    assert berth("start", "dev") == "dev: started fresh from its image\n"
    berth("exec", "dev", "--", "touch", "file")
    assert berth("keepalive", "dev").startswith("dev: running; idle at 2")
    assert berth("pause", "dev") == "dev: paused\n"
    assert berth("start", "dev") == "dev: unpaused, with its processes\n"
    assert berth("stop", "dev") == "dev: stopped at app@1\n"
    berth("run", "--workspace", "app", "--", "touch", "more")
    result = berth.attempt("exec", "dev", "--", "ls")
    assert result.stdout == b"file\nmore\n"
    assert result.stderr == b"berth: note: /workspace now holds app@2\n"
    assert berth.attempt("stop", "missing", "dev").returncode == 125
    assert berth.json("inspect", "dev")["state"] == "stopped"


def test_snapshot_fork_and_remove_by_label(berth):
    berth("create", "dev")
    berth("exec", "dev", "--", "touch", "early")
    snapshot = berth("snapshot", "dev").strip()
    berth("exec", "dev", "--", "touch", "late")
    assert berth("fork", "dev", "a", "b", "--snapshot", snapshot, "--label", "run=7") == "a\nb\n"
    [named] = berth("fork", "dev", "--count", "1", "--label", "run=7").split()
    assert berth("exec", "a", "--", "ls") == "early\n"
    assert berth("exec", named, "--", "ls") == "early\nlate\n"

    assert [each["id"] for each in berth.json("snapshot", "dev", "--ls")] == [snapshot]
    berth("snapshot", "dev", "--rm", snapshot)
    assert berth.json("snapshot", "dev", "--ls") == []
    assert berth("rm", "--label", "run=7").split() == ["a", "b", named]
    assert [each["name"] for each in berth.json("ls")] == ["dev"]


@pytest.mark.parametrize("arguments", [
    ["fork", "dev"], ["fork", "dev", "a", "--count", "2"], ["fork", "dev", "--count", "0"],
    ["rm"], ["rm", "dev", "--label", "a=b"], ["rm", "--label", ""], ["stop"],
    ["snapshot", "dev", "--ls", "--rm", "x"], ["create", "dev", "--idle", "soon"],
    ["create", "dev", "--lifetime", "0"]])
def test_usage_errors(berth, arguments):
    assert berth.attempt(*arguments).returncode == 2


def test_idle_and_lifetime(berth, api):
    berth("create", "dev", "--idle", "200ms", "--lifetime", "2h")
    assert berth.json("inspect", "dev")["settings"]["sandboxTimeoutMs"] == 7_200_000
    berth("start", "dev")
    assert wait_for_stop(api.sandbox("dev"))["reason"] == "idle"
    result = berth.attempt("run", "--workspace", "app", "--lifetime", "1s", "--",
                           "sh", "-c", "echo saved > file; sleep 300")
    assert result.returncode == 143 and b"--lifetime" in result.stderr
    assert berth("workspace", "cat", "app", "file") == "saved\n"


def test_the_private_broker_takes_the_idle_time_from_the_environment(private_berth):
    refused = private_berth.attempt("ls", env={"SANDBOX_IDLE_MINUTES": "soon"})
    assert refused.returncode == 125 and b"SANDBOX_IDLE_MINUTES must be" in refused.stderr
    private_berth("create", "dev", env={"SANDBOX_IDLE_MINUTES": "5"})
    assert private_berth.json("inspect", "dev")["idleTimeoutMs"] == 300_000


def test_events(berth):
    berth("create", "dev")
    [created] = map(json.loads, berth("events", "dev", "--json").splitlines())
    follower = berth.spawn("events", "--follow", "--after", str(created["id"]))
    berth("start", "dev")
    assert b"created" not in read_until(follower.stdout, b"sandbox.running  dev how=fresh")


@needs.root_broker
def test_the_capability_table(berth):
    headings, row = (line.split() for line in berth("providers").splitlines()[:2])
    assert dict(zip(headings, row)).items() >= {
        "STATE": "in_place", "PAUSE": "yes", "FORK": "yes", "IDLE": "broker", "CAP": "none"}.items()
