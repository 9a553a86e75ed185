"""Crashes of the broker and the host, and removal from every state."""

import http.client
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import host, needs
from support.client import Problem, refused
from support.lifecycle import (configured, events, following, has_guest, is_frozen,
                               machine_folder, metrics, snapshots_held, wait_for_stop)
from support.sandbox import Sandbox, ending
from support.wait import DEADLINE, shell_until_exists, until, until_empty
from support.workspaces import Workspace

native = pytest.mark.native
SHORT_FORM_STRIDE = 23


def test_deadlines_hold_across_a_crash(broker, api):
    idle = api.create(idleTimeoutMs=2500)
    bounded = api.create(settings={"sandboxTimeoutMs": 2500})
    for sandbox in (idle, bounded):
        sandbox.start("echo a > file; sleep 300")
    events(api)  # Which has all written that was waiting.
    before = idle.describe()["idleAt"], bounded.describe()["expiresAt"]
    broker.restart(signal.SIGKILL)
    assert (idle.describe()["idleAt"], bounded.describe()["expiresAt"]) == before
    assert [wait_for_stop(each)["reason"] for each in (idle, bounded)] == ["idle", "lifetime"]


@configured(journal_interval="1h")
def test_a_lifetime_holds_although_the_start_was_never_recorded(broker, api):
    sandbox = api.create(settings={"sandboxTimeoutMs": 3_600_000})
    sandbox.wake()
    before = sandbox.describe()["expiresAt"]
    broker.restart(signal.SIGKILL)
    assert sandbox.describe()["expiresAt"] <= before


def test_a_command_whose_client_retries_after_a_crash_or_a_stop_runs_once(broker, api, sandbox):
    def start():
        return api.request("POST", f"{sandbox.url}/processes", body={"command": "echo ran >> log"},
                           headers={"Idempotency-Key": "once"}).json["id"]

    first = start()
    broker.restart(signal.SIGKILL)
    assert start() == first
    sandbox.process(first).wait()
    for change in (sandbox.stop, sandbox.wake):
        change()
        with refused("conflict", mentioning="not run again"):
            start()
    assert sandbox.read("log") == b"ran\n"


@needs.root_broker
def test_after_a_reboot_sandboxes_are_stopped_with_their_uncommitted_files(broker, workspace):
    sandbox = workspace.open()
    sandbox.run("echo 1 > saved")
    sandbox.checkpoint()
    sandbox.run("echo 2 > unsaved; echo 3 > $HOME/file")
    broker.stop(signal.SIGKILL)
    broker.kill_machine(sandbox)
    for record in broker.home.rglob("*.boot"):
        record.write_text("an earlier boot")
    broker.start()
    assert (sandbox.state(), has_guest(sandbox)) == ("stopped", False)
    assert sandbox.describe()["lastStop"]["saved"] is False
    assert sandbox.run("cat saved unsaved $HOME/file") == "1\n2\n3"
    assert sandbox.checkpoint()["version"] == workspace.head() == 2


def live_a_life(api, can_fork, acknowledged):
    sandbox = api.create(name="dev", workspace="app")
    for name in ("first", "second"):
        sandbox.run(f"touch {name} $HOME/{name}")
        sandbox.stop()
        acknowledged.add(name)
    if can_fork:
        [fork] = sandbox.fork(names=["trial"])
        fork.run(["true"])
        fork.remove()
    sandbox.run("touch third")
    sandbox.remove()
    acknowledged.add("third")


@configured(journal_interval="1h", reconcile_interval="100ms")
def test_the_broker_is_killed_at_each_step_from_create_to_removal(
        broker, api, capabilities, shim, scratch, full):
    trace = scratch / "trace"

    def live_until_killed(step):
        broker.stop()
        trace.write_text("")
        acknowledged = set()
        try:
            broker.start(LD_PRELOAD=shim, FAULT="kill", FAULT_STEP=step, FAULT_TRACE=trace)
            live_a_life(api, capabilities["snapshots"], acknowledged)
        except (OSError, http.client.HTTPException, AssertionError):
            assert broker.process.wait(DEADLINE) == -signal.SIGKILL
            return acknowledged
        return None

    steps_tried = 0
    for step in range(1, 10_000, 1 if full else SHORT_FORM_STRIDE):
        acknowledged = live_until_killed(step)
        if acknowledged is None:
            break
        steps_tried += 1
        broker.restart(signal.SIGKILL)
        was_kept = "dev" in api.names()
        sandbox = api.create(name="dev", workspace="app")
        assert acknowledged <= set(sandbox.names()), step
        assert not was_kept or acknowledged <= set(sandbox.names("/work")), step
        assert not any(Workspace(api, "app").log("side")), step
        api.remove_everything()
        until_empty(broker.leftovers, f"left behind after step {step}")
    assert steps_tried > 4
    broker.restart(signal.SIGKILL)


@native
@configured(reconcile_interval="100ms")
def test_a_crash_amid_a_snapshot_leaves_the_sandbox_running_and_no_litter(broker, sandbox):
    sandbox.run("cd; seq 20000 | xargs touch")
    process = sandbox.start("read line; exit 3", openStdin=True)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(sandbox.snapshot)
        until(lambda: list(broker.home.glob("native/snapshots/*.new/work")), "it is copying")
        broker.stop(signal.SIGKILL)
    until(lambda: not is_frozen(sandbox), "it is thawed with no broker")
    broker.start()
    assert sandbox.state() == "running"
    until_empty(lambda: list(broker.home.glob("native/snapshots/*.new")), "litter")
    process.send(b"\n")
    assert ending(process.wait()) == ("exited", 3)


@configured(reconcile_interval="100ms")
def test_reconciling_removes_this_brokers_orphans_and_nobody_elses(broker, sandbox):
    sandbox.wake()
    folder = machine_folder(broker, sandbox)
    ours, theirs = (folder.with_name(prefix + "0" * 16) for prefix in (sandbox.id[:8], "z" * 8))
    theirs.mkdir()
    ours.mkdir()
    until(lambda: not ours.exists(), "the orphan is removed")
    theirs.rmdir()
    assert sandbox.state() == "running"


@needs.root_broker
@native
@configured(reconcile_interval="100ms")
def test_reconciling_thaws_a_machine_that_was_frozen_behind_its_back(sandbox):
    sandbox.start("sleep 300")
    [control] = [path for cgroup in host.cgroups([sandbox.id])
                 for path in (cgroup / "freezer.state", cgroup / "workload/cgroup.freeze")
                 if path.exists()]
    control.write_text("FROZEN" if control.name == "freezer.state" else "1")
    assert sandbox.run("echo thawed") == "thawed"


def test_repeated_failures_open_a_breaker_until_a_trial_succeeds(start_broker, broker_config):
    broker = start_broker({**broker_config, "lifecycle": {"breaker_pause": "3s"}})
    api = broker.api
    sockets = broker.home / "run"
    sockets.rmdir()
    sockets.write_text("in the way")
    for _ in range(5):
        with refused("unavailable", mentioning="cannot make"):
            api.create().wake()
    sockets.unlink()
    sandbox = api.create()
    with refused("unavailable", mentioning="the last 5 starts failed"):
        sandbox.wake()
    assert metrics(api)["berth_breakers_open"] == 1

    def starts():
        try:
            return sandbox.wake()
        except Problem as problem:
            assert "starts failed" in problem.document["detail"]

    until(starts, "a trial is let through")
    assert api.create().run("echo hi") == "hi"


@needs.root_broker
@native
def test_a_transient_failure_is_retried(broker, api):
    [launcher] = host.running("berth-launcher")
    sandbox = api.create()
    sandbox.run("touch file")
    os.kill(launcher.pid, signal.SIGSTOP)
    with ThreadPoolExecutor(1) as pool:
        paused = pool.submit(sandbox.pause)
        until(lambda: events(api)[-1]["type"] == "sandbox.paused", "the launcher has been asked")
        launcher.kill()
        assert paused.result()["state"] == "paused"
    assert is_frozen(sandbox)
    assert metrics(api)['berth_provider_retries_total{provider="native"}'] == 1


def damage_all_snapshots(broker):
    for folder in broker.home.glob("native/snapshots/*/work"):
        host.remove_tree(folder)


@needs.root_broker
@pytest.mark.parametrize("force", [False, True], ids=["plain", "forced"])
def test_removal_works_from_every_state_and_twice(broker, api, capabilities, force):
    def lost(sandbox):
        broker.kill_machine(sandbox)
        wait_for_stop(sandbox)

    def damaged(sandbox):
        sandbox.snapshot()
        sandbox.stop()
        damage_all_snapshots(broker)

    ways = {"running": Sandbox.wake, "stopped": Sandbox.stop, "lost": lost}
    if capabilities["snapshots"]:
        ways |= {"paused": Sandbox.pause, "damaged": damaged}
    api.create(workspace="unused").remove(force=force)
    for name, get_there in ways.items():
        sandbox = api.create(workspace=name)
        sandbox.run("echo last > file; sleep 300 &")
        get_there(sandbox)
        sandbox.remove(force=force)
        with refused("sandbox_not_found"):
            sandbox.remove(force=force)
        assert Workspace(api, name).read("file") == b"last\n"
    assert snapshots_held(broker) == set()


@native
@pytest.mark.model("snapshot")
def test_unsaved_changes_on_a_damaged_snapshot_need_force(broker, workspace):
    sandbox = workspace.open()
    sandbox.run("touch saved")
    sandbox.stop()
    sandbox.run("touch unsaved")
    broker.kill_machine(sandbox)
    wait_for_stop(sandbox)
    damage_all_snapshots(broker)
    with refused("damaged", mentioning="rm --force"):
        sandbox.remove()
    assert "not saved" in " ".join(sandbox.remove(force=True)["notes"])
    assert workspace.names() == ["saved"]


@needs.root_broker
@configured(drain_timeout="60s")
def test_sigterm_lets_calls_finish_and_takes_no_more(broker, api, sandbox):
    sandbox.wake()
    go = machine_folder(broker, sandbox) / "workspace/go"
    with ThreadPoolExecutor(1) as pool, following(api) as stream:
        awaited = pool.submit(sandbox.run, f"touch began; {shell_until_exists('go')}; echo done")
        sandbox.wait_for_file("began")
        watcher = sandbox.start("sleep 300")
        with watcher.attach() as attached:
            attached.expect("started")
            broker.process.terminate()
            list(stream)
            with pytest.raises(ConnectionRefusedError):
                api.connect()
            go.touch()
            assert awaited.result() == "done"
            assert broker.process.wait(DEADLINE) == 0
    broker.restart()
    assert watcher.describe()["state"] == "running"


@configured(drain_timeout="1h")
def test_a_second_signal_ends_the_wait(broker, sandbox):
    with sandbox.stream("sleep 300") as stream:
        stream.expect("started")
        broker.process.terminate()
        until(lambda: '"draining"' in broker.log(), "it drains")
        with pytest.raises(subprocess.TimeoutExpired):
            broker.process.wait(0)
        assert broker.stop() == 0
    broker.start()
    assert [each["state"] for each in sandbox.processes()] == ["running"]
