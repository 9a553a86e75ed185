"""When commits happen."""

import os
import signal

import pytest

from support import host, needs
from support.cli import read_until
from support.client import refused
from support.wait import DEADLINE, until, until_empty
from support.workspaces import Workspace

WORK_AND_WAIT = "echo work > file; echo ready; sleep 300"

quick_timer = pytest.mark.parametrize(
    "broker_config", [{"workspaces": {"commit_interval": "50ms"}}], ids=["timer"])


def start_run(berth):
    # The last program itself says that it runs: a shell can miss a signal while it starts one.
    script = "echo work > file; sync file; exec tail -f file"
    process = berth.spawn("run", "--workspace", "app", "--", "sh", "-c", script)
    read_until(process.stdout, b"work\n")
    return process


def assert_saved_by_run(workspace):
    assert workspace.api.names() == []
    assert (workspace.read("file"), workspace.log("cause")) == (b"work\n", ["run"])
    assert "writer" not in workspace.describe()


def test_a_checkpoint_commits_and_leaves_commands_running(berth, workspace, writer):
    process = writer.start(WORK_AND_WAIT)
    process.wait_for("ready")
    assert berth("checkpoint", "writer").startswith("app@1  saved")
    assert berth("checkpoint", "writer").startswith("app@1  unchanged")
    assert berth.json("checkpoint", "writer", "--full")["sentBytes"] > 0
    [version] = workspace.versions()
    assert (version["cause"], version["sandbox"]) == ("checkpoint", "writer")
    assert process.describe()["state"] == "running"


def test_removal_commits_what_commands_write_as_they_are_ended(workspace, writer):
    writer.start("trap 'echo last words > file; exit' TERM; echo ready; sleep 300 & wait").wait_for(
        "ready")
    report = writer.remove()
    assert (report["changed"], report["version"]) == (True, workspace.head())
    assert (workspace.read("file"), workspace.log("cause")[0]) == (b"last words\n", "removal")


def test_removing_an_unused_sandbox_changes_nothing(workspace):
    workspace.commit("touch file")
    assert workspace.open().remove() is None
    assert (workspace.log(), workspace.names()) == ([1], ["file"])


@pytest.mark.parametrize("options, last_step, code", [
    ([], "true", 0), ([], "exit 3", 3), ([], "sleep 300 &", 0), ([], "kill -KILL $$", 137),
    (["--timeout", "1s"], "sleep 300", 124),
], ids=["success", "failure", "lingering", "killed", "timeout"])
def test_a_run_is_saved_before_it_returns_however_it_ends(berth, workspace, options, last_step,
                                                          code):
    result = berth.attempt("run", "--workspace", "app", *options, "--",
                           "sh", "-c", f"echo work > file; {last_step}")
    assert (result.returncode, result.stdout) == (code, b"")
    assert_saved_by_run(workspace)


def test_each_run_goes_on_from_the_last(berth, workspace):
    outputs = [berth("run", "--workspace", "app", "--", "sh", "-c", "echo >> log; wc -l < log")
               for _ in range(3)]
    assert outputs == ["1\n", "2\n", "3\n"]
    assert berth.attempt("run", "--workspace", "app", "--", "no-such-program").returncode == 127
    assert workspace.log() == [3, 2, 1]


def test_the_stream_of_a_run_ends_with_its_commit(api, workspace):
    with api.websocket("/v1/run") as stream:
        stream.send({"sandbox": {"workspace": "app"}, "command": {"command": "echo work > file"}})
        stream.wait_until_closed()
    assert list(stream.latest)[-2:] == ["exit", "saved"]
    assert (stream.latest["saved"]["workspace"], stream.latest["saved"]["version"]) == ("app", 1)
    assert_saved_by_run(workspace)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["int", "kill"])
def test_a_run_is_saved_when_its_client_is_stopped(berth, api, workspace, how):
    start_run(berth).send_signal(how)
    until_empty(api.names, "sandboxes")
    assert_saved_by_run(workspace)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_a_run_whose_broker_is_stopped_is_saved_by_the_next(broker, berth, api, workspace, how):
    process = start_run(berth)
    broker.stop(how)
    assert process.wait(DEADLINE) == 125
    broker.start()
    until_empty(api.names, "sandboxes")
    assert_saved_by_run(workspace)


def test_a_run_whose_machine_is_killed_is_saved(berth, api, workspace):
    process = start_run(berth)
    host.guest(api.sandbox(*api.names())).kill()
    assert process.wait(DEADLINE) == 125
    assert_saved_by_run(workspace)


def let_rounds_pass(api):
    """Another sandbox's timed commits are the clock."""
    clock = api.create()
    ticks = Workspace(api, clock.description["workspace"])
    for tick in "123":
        clock.write(tick)
        until(lambda: tick in ticks.names(), "the timer commits")


@quick_timer
def test_the_timer_commits_only_while_there_are_changes(api, workspace, writer):
    unused = api.create()
    writer.write("uploaded")
    until(lambda: workspace.names() == ["uploaded"], "the upload is committed")
    before = workspace.versions()
    writer.start(["sleep", "300"])
    let_rounds_pass(api)
    assert workspace.versions() == before and before[0]["cause"] == "timer"
    assert unused.state() == "created"


@quick_timer
@pytest.mark.parametrize("restarts", [False, True], ids=["same-broker", "next-broker"])
def test_the_timer_commits_what_a_detached_process_writes(broker, api, workspace, writer, restarts):
    if writer.is_vm:
        pytest.skip("the host cannot signal a process in a VM")
    writer.run("setsid sh -c 'sleep 300; touch late' > /dev/null 2>&1 &")
    [sleeper] = until(lambda: host.running("sleep"), "the process runs")
    if restarts:
        broker.restart(signal.SIGKILL)
    let_rounds_pass(api)
    # Not through the broker, which would take that as a sign of changes.
    os.kill(sleeper.pid, signal.SIGKILL)
    until(lambda: workspace.names() == ["late"], "the file is committed")


def test_a_commit_works_when_no_process_can_start(provider, workspace, capabilities, probe):
    needs.setting(capabilities, "maxProcesses")
    sandbox = workspace.open(settings={"maxProcesses": 16})
    sandbox.write("probe", probe, mode="0755")
    hog = sandbox.start(["./probe", "spawn", "200"])
    hog.wait_for("children")
    assert int(hog.text().split()[0]) < 16
    if provider == "docker":  # Its guest shares the limit.
        with refused("busy"):
            sandbox.checkpoint()
        sandbox.stop()
    else:
        assert sandbox.checkpoint()["changed"]
    assert workspace.read("probe") == probe


def test_commits_and_hydration_work_when_memory_is_used_up(workspace, capabilities):
    needs.setting(capabilities, "memoryMib")
    sandbox = workspace.open(settings={"memoryMib": 32})
    checksum = sandbox.run("head -c 40M /dev/urandom | tee large | cksum")
    # No kill frees shared memory, so the sandbox stays at its limit.
    assert sandbox.exec("head -c 64M /dev/zero > /dev/shm/hog")["exitCode"] != 0
    assert sandbox.checkpoint()["changed"]
    sandbox.remove()
    assert workspace.open(settings={"memoryMib": 16}).run("cksum < large") == checksum
