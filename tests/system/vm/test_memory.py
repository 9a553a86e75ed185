"""Pauses, snapshots and forks keep a VM's processes."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import host
from support.client import refused
from support.wait import until

pytestmark = pytest.mark.vm

# The count is in memory alone.
COUNTER = "n=0; while :; do n=$((n + 1)); echo $n; sleep 0.05; done"
IDENTITY = "head -c 16 /dev/urandom | base64; cat /proc/sys/kernel/random/boot_id /etc/machine-id"


def count(sandbox, counter):
    numbers = [int(line) for line in sandbox.process(counter.id).text().split()]
    assert numbers == list(range(1, len(numbers) + 1))
    return len(numbers)


def assert_counting(sandbox, counter, beyond=0):
    sandbox.wake()
    now = max(beyond, count(sandbox, counter))
    until(lambda: count(sandbox, counter) > now, "the counter goes on")


def assert_on_time(sandbox):
    sandbox.wake()
    before = time.time()
    inside = float(sandbox.run(["date", "+%s.%N"]))
    assert before - 1 < inside < time.time() + 1


def folder(broker, sandbox):
    return broker.home / "vm/machines" / sandbox.id


@pytest.fixture
def counter(sandbox):
    process = sandbox.start(COUNTER)
    process.wait_for("3\n")
    return process


def test_a_counter_goes_on_after_a_pause_a_restart_and_in_two_forks(broker, sandbox, counter):
    sandbox.run("echo before > file")
    reached = count(sandbox, counter)
    sandbox.pause()
    assert host.guests() == []
    broker.restart(signal.SIGKILL)
    assert (sandbox.state(), host.guests()) == ("paused", [])
    assert sandbox.wake().items() >= {"how": "unpaused", "processesSurvived": True}.items()
    assert_counting(sandbox, counter, reached)

    forks = sandbox.fork(count=2)
    for fork in forks:
        assert fork.wake().items() >= {"how": "restored", "processesSurvived": True}.items()
        assert_counting(fork, counter, reached)
        assert_on_time(fork)
        fork.run(f"echo {fork.name} >> file")
    assert_counting(sandbox, counter)

    machines = [sandbox, *forks]
    assert [each.run("cat file").split() for each in machines] == [
        ["before"], *(["before", fork.name] for fork in forks)]
    identities = [each.run(IDENTITY).split() for each in machines]
    assert [len(set(values)) for values in zip(*identities)] == [3, 3, 3]
    forks[0].stop()
    assert forks[0].run("cat file").split() == ["before", forks[0].name]


def test_the_clock_is_right_after_a_pause(sandbox, full):
    assert_on_time(sandbox)
    identity = sandbox.run(IDENTITY).split()[1:]
    sandbox.pause()
    time.sleep(40 if full else 2)  # The passing of real time is what is tested.
    assert_on_time(sandbox)
    assert sandbox.run(IDENTITY).split()[1:] == identity


def test_vms_from_one_booted_state_share_no_randomness_or_identity(api):
    first, second = (api.create().run(IDENTITY).split() for _ in range(2))
    assert len(first) == 3 and not set(first) & set(second)


@pytest.mark.full
def test_a_paused_vm_is_paused_again_after_a_fork_and_can_be_stopped(sandbox, counter):
    sandbox.run("echo kept > /work/file")
    sandbox.pause()
    [fork] = sandbox.fork()
    assert (sandbox.state(), host.guests()) == ("paused", [])
    assert_counting(fork, counter)
    sandbox.stop()
    assert sandbox.run("cat /work/file") == "kept"
    assert sandbox.states_of("sleep") == []


def test_memory_that_cannot_be_restored_costs_no_file(broker, sandbox):
    sandbox.run("echo a > file; echo b > /work/file")
    sandbox.pause()
    with open(folder(broker, sandbox) / "memory", "r+b") as memory:
        memory.truncate(1 << 20)
    assert sandbox.wake()["processesSurvived"] is False
    assert sandbox.run("cat file /work/file") == "a\nb"


@pytest.mark.parametrize("action", ["pause", "snapshot", "wake"])
def test_a_broker_killed_while_the_vm_is_halted_loses_no_process(broker, sandbox, counter, action):
    if action == "wake":
        sandbox.pause()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(getattr(sandbox, action))
        until((folder(broker, sandbox) / "held").exists, "the VM is being held")
        broker.stop(signal.SIGKILL)
        assert isinstance(call.exception(), OSError)
    broker.start()
    assert_counting(sandbox, counter)
    assert len(host.guests()) == 1


def test_a_snapshot_outlives_its_source_and_a_lost_one_is_told_of(broker, api, sandbox, counter):
    sandbox.run("touch file")
    kept, lost = sandbox.fork(count=2)
    sandbox.remove()
    assert_counting(kept, counter)
    [snapshot] = (broker.home / "vm/snapshots").iterdir()
    snapshot.rename(broker.home.parent / "taken-away")
    assert "no longer has" in " ".join(lost.wake()["notes"])
    assert lost.names() == ["file"]
    with refused("process_not_found"):
        lost.process(counter.id).describe()
