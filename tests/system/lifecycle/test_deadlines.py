"""Idleness, lifetimes and heartbeats. tests/unit/lifecycle checks their times, on its own clock."""

import os
import signal

import pytest

from support import host
from support.client import refused
from support.lifecycle import configured, has_guest, wait_for_stop
from support.sandbox import ending
from support.wait import until
from support.workspaces import Workspace


@pytest.fixture
def idle_ms(full):
    return 2000 if full else 400


def test_an_awaited_command_keeps_it_awake(api, idle_ms):
    sandbox = api.create(idleTimeoutMs=idle_ms)
    assert ending(sandbox.exec(f"sleep {3 * idle_ms / 1000}")) == ("exited", 0)
    assert wait_for_stop(sandbox)["reason"] == "idle"


def test_polls_and_a_detached_server_do_not_and_the_next_call_wakes_it(api, idle_ms, comes_back):
    sandbox = api.create(idleTimeoutMs=idle_ms)
    sandbox.run("echo a > file; echo b > $HOME/file; while :; do echo tick; sleep 0.05; done &")

    def has_stopped():
        api.names(), sandbox.processes()
        return sandbox.state() == "stopped"

    until(has_stopped, "it stops in spite of the polls")
    # A machine that a snapshot replaces is removed after the stop is recorded.
    until(lambda: not has_guest(sandbox), "its machine ends")
    result = sandbox.exec("cat file $HOME/file")
    assert (result["stdout"], result["wake"]["how"]) == ("a\nb\n", comes_back)


def test_input_file_calls_and_keep_alive_put_the_stop_off_and_reading_does_not(api):
    sandbox = api.create(idleTimeoutMs=3_600_000)
    shell = sandbox.start(["cat"], terminal={})

    def moves_deadline(action):
        before = sandbox.describe()["idleAt"]
        api.create().run("sleep 0.002")  # So that the clock has moved.
        action()
        return sandbox.describe()["idleAt"] > before

    with shell.attach() as stream:
        stream.expect("started")
        assert not moves_deadline(lambda: (shell.output(), shell.describe(), sandbox.processes()))
        assert moves_deadline(lambda: (stream.send(b"typed"), stream.wait_for(b"typed")))
    assert moves_deadline(lambda: shell.send(b"sent"))
    assert moves_deadline(sandbox.names)
    assert moves_deadline(sandbox.keep_alive)


def test_idle_time_is_the_sandboxes_then_the_deployments_then_thirty_minutes(
        start_broker, broker_config, api):
    assert api.create().description["idleTimeoutMs"] == 30 * 60_000
    api = start_broker(broker_config, env={"SANDBOX_IDLE_MINUTES": "0.005"}).api
    never, usual = api.create(idleTimeoutMs=0), api.create()
    assert usual.description["idleTimeoutMs"] == 300
    never.wake(), usual.wake()
    assert wait_for_stop(usual)["reason"] == "idle"
    assert never.state() == "running" and "idleAt" not in never.describe()


def test_a_lifetime_saves_and_then_stops_even_a_busy_machine(workspace, full):
    sandbox = workspace.open(settings={"sandboxTimeoutMs": 5000 if full else 1500})
    result = sandbox.exec("echo unsaved > file; sleep 300")
    assert (result["reason"], result["stopReason"]) == ("cancelled", "lifetime")
    assert wait_for_stop(sandbox)["saved"]
    assert workspace.read("file") == b"unsaved\n"
    assert sandbox.run("cat file") == "unsaved"


def test_a_save_that_runs_past_the_deadline_is_not_cut_off(workspace):
    sandbox = workspace.open(settings={"sandboxTimeoutMs": 1500})
    sandbox.run("echo unsaved > file")
    guest = host.guest(sandbox)
    expiry = sandbox.describe()["expiresAt"]
    os.kill(guest.pid, signal.SIGSTOP)
    try:
        until(lambda: sandbox.api.create().description["createdAt"] > expiry, "it is overdue")
        assert has_guest(sandbox)
    finally:
        os.kill(guest.pid, signal.SIGCONT)
    assert wait_for_stop(sandbox)["saved"]
    assert workspace.read("file") == b"unsaved\n"


def test_nothing_is_discarded_when_the_save_at_the_deadline_fails(start_broker, broker_config):
    api = start_broker({**broker_config, "workspaces": {"max_files": 3}}).api
    sandbox = api.create(workspace="app", settings={"sandboxTimeoutMs": 1500})
    sandbox.run("touch 1 2 3 4")
    stop = wait_for_stop(sandbox)
    assert (stop["reason"], stop["saved"]) == ("lifetime", False)
    assert "was not saved" in " ".join(sandbox.describe()["notes"])
    sandbox.run("rm 4")
    sandbox.remove()
    assert Workspace(api, "app").names() == ["1", "2", "3"]


@configured(heartbeat_interval="300ms")
def test_a_machine_without_heartbeats_is_stopped_and_the_next_call_recovers_it(api):
    healthy, hung = api.create(), api.create()
    healthy.run(["true"])
    hung.run("echo unsaved > file")
    with hung.stream("echo ready; sleep 300") as stream:
        stream.wait_for(b"ready")
        os.kill(host.guest(hung).pid, signal.SIGSTOP)
        assert stream.expect("error")["code"] == "machine_lost"
    assert wait_for_stop(hung)["reason"] == "heartbeat"
    assert healthy.state() == "running"
    assert hung.run("cat file") == "unsaved"


@pytest.mark.parametrize("fields", [{"idleTimeoutMs": -1}, {"idleTimeoutMs": 1 << 50},
                                    {"settings": {"sandboxTimeoutMs": 0}},
                                    {"settings": {"sandboxTimeoutMs": 1 << 50}}])
@pytest.mark.local
@pytest.mark.model("in_place")
def test_a_time_out_of_range_is_refused(api, fields):
    with refused("invalid_request", mentioning="must be from"):
        api.create(**fields)
