import signal

import pytest

from support import host, needs
from support.client import refused
from support.lifecycle import is_frozen, wait_for_stop
from support.sandbox import ending
from support.wait import until

pytestmark = [pytest.mark.native, needs.root_broker]

COUNTER = "trap 'echo noticed' CONT; i=0; while :; do echo $((i += 1)); sleep 0.01; done"


def test_a_paused_process_stands_still_and_goes_on_without_noticing(api, sandbox):
    counter, control = sandbox.start(COUNTER), api.create().start(COUNTER)
    counter.wait_for("3\n")
    assert sandbox.pause()["state"] == "paused" and is_frozen(sandbox)
    so_far = counter.text()
    control.wait_for(f"{len(control.text().split()) + 20}\n")
    assert (counter.text(), sandbox.state()) == (so_far, "paused")

    wake = sandbox.exec(["true"])["wake"]
    assert (wake["how"], wake["processesSurvived"]) == ("unpaused", True)
    counter.wait_for(f"{len(so_far.split()) + 3}\n")
    numbers = counter.text().split()
    assert numbers == [str(number + 1) for number in range(len(numbers))]


def test_a_paused_sandbox_is_committed_and_forked_without_waking(workspace):
    sandbox = workspace.open()
    sandbox.run("echo a > file")
    sandbox.pause()
    assert sandbox.checkpoint()["version"] == 1
    assert sandbox.fork()[0].run("cat file") == "a"
    assert sandbox.state() == "paused" and is_frozen(sandbox)


def test_acting_on_a_command_wakes_it(sandbox):
    process = sandbox.start(["cat"], openStdin=True)
    sandbox.pause()
    process.send(b"typed")
    process.wait_for("typed")
    sandbox.pause()
    assert process.kill()["outcome"]["reason"] == "cancelled"


def test_it_stays_paused_across_a_crash_of_the_broker(broker, sandbox):
    process = sandbox.start("read line; exit 3", openStdin=True)
    sandbox.pause()
    broker.restart(signal.SIGKILL)
    assert sandbox.state() == "paused" and is_frozen(sandbox)
    process.send(b"\n")
    assert ending(process.wait()) == ("exited", 3)


def test_a_paused_sandbox_is_never_idle_but_its_lifetime_runs(api):
    sandbox = api.create(settings={"sandboxTimeoutMs": 2000})
    sandbox.start("echo a > file; sleep 300")
    sandbox.wait_for_file("file")
    assert "idleAt" not in sandbox.pause()
    stop = wait_for_stop(sandbox)
    assert (stop["reason"], stop["saved"]) == ("lifetime", True)


def test_a_paused_machine_that_is_killed_is_cleared_away(sandbox):
    sandbox.start("touch file; sleep 300")
    sandbox.wait_for_file("file")
    sandbox.pause()
    host.guest(sandbox).kill()
    until(lambda: sandbox.state() == "stopped", "the loss is seen")
    assert sandbox.wake()["how"] == "resumed" and sandbox.names() == ["file"]


def test_only_a_running_sandbox_can_be_paused(sandbox):
    with refused("conflict", mentioning="this one is created"):
        sandbox.pause()
    sandbox.wake()
    assert sandbox.pause()["state"] == sandbox.pause()["state"] == "paused"
