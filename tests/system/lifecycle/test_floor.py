"""The free-space floor, with BERTH_HOME on a small file system of its own."""

import contextlib
import os
import signal

import pytest

from support.archives import busybox_root, tar
from support.broker import Broker
from support.cli import read_until
from support.client import refused
from support.docker import Engine
from support.lifecycle import events, is_frozen
from support.wait import DEADLINE, until
from workspace.faults.disk import Disk

MIB = 1 << 20
SIZE = 2048 * MIB
FLOOR = 1024 * MIB
FLOOD = "exec cat /dev/zero > /work/flood"
STEADY = "while :; do head -c 4M /dev/zero; sleep 0.01; done > /work/flood"

native = pytest.mark.native
local = pytest.mark.local


@pytest.fixture
def disk(scratch):
    with contextlib.closing(Disk(scratch / "home")) as disk:
        disk.format(SIZE)
        yield disk


@pytest.fixture
def floor():
    return {"free_space_floor": FLOOR}


@pytest.fixture
def broker(disk, start_broker, floor):
    return start_broker(floor, home=disk.mount_point, wrapper=disk.wrapper)


def free(disk):
    status = os.statvfs(disk.files)
    return status.f_bavail * status.f_frsize


@contextlib.contextmanager
def leaving(disk, size):
    """Takes all the rest until the block ends, with blocks that are never written."""
    with (disk.files / "ballast").open("wb") as ballast:
        os.unlink(ballast.name)
        os.posix_fallocate(ballast.fileno(), 0, free(disk) - size)
        yield


def restraints(api, sandbox):
    return [each["action"] for each in events(api, after=0, sandbox=sandbox.name)
            if each["type"] == "sandbox.restrained"]


def wait_for_restraints(api, sandbox, count=1):
    return until(lambda: len(found := restraints(api, sandbox)) >= count and found,
                 "the sandbox is restrained")


def floor_notes(sandbox):
    return [note for note in sandbox.describe()["notes"] if "free_space_floor" in note]


def disk_events(api):
    return [each["type"] for each in events(api, after=0) if each["type"].startswith("disk.")]


@local
@pytest.mark.parametrize("floor", [{}], ids=["default"])
def test_creates_are_refused_below_a_tenth_of_a_small_disk(disk, api):
    with leaving(disk, SIZE // 8):
        sandbox = api.create(name="earlier")
    with leaving(disk, SIZE // 12):
        with refused("no_space", mentioning="free_space_floor"):
            api.create()
        assert api.create(name="earlier").id == sandbox.id
        assert sandbox.run("echo works") == "works"
        until(lambda: disk_events(api) == ["disk.low"], "the operator is told")
    api.create()
    until(lambda: disk_events(api) == ["disk.low", "disk.recovered"], "the operator is told")


@native
def test_forks_are_refused_before_a_snapshot_is_taken(disk, sandbox):
    sandbox.write("file")
    with leaving(disk, FLOOR // 2), refused("no_space", mentioning="free_space_floor"):
        sandbox.fork()
    assert list(disk.files.glob("native/snapshots/*")) == []
    sandbox.fork()


@native
def test_a_fork_that_must_be_copied_does_not_start_below_the_floor(disk, api):
    sandbox = api.create(settings={"diskMib": 64})
    sandbox.write("file", b"content")
    [fork] = sandbox.fork()
    with leaving(disk, FLOOR // 2), refused("unavailable", mentioning="free_space_floor"):
        fork.wake()
    assert fork.read("file") == b"content"


@pytest.mark.docker
def test_on_docker_too_the_writer_is_paused_and_nobody_else(disk, floor):
    with contextlib.closing(Engine(disk)) as engine:
        engine.wait_until_ready()
        engine("import", "-", "berth-base", input=tar(busybox_root()))
        with contextlib.closing(Broker(disk.mount_point, {"sandbox_provider": "docker", **floor},
                                       wrapper=disk.wrapper, engine=engine)) as broker:
            broker.start()
            api = broker.api
            sleepers, writer = [api.create(), api.create()], api.create()
            for sleeper in sleepers:
                sleeper.start(["sleep", "300"])
            writer.start(FLOOD)
            assert wait_for_restraints(api, writer) == ["paused"]
            assert FLOOR // 4 < free(disk) < FLOOR
            assert [sleeper.state() for sleeper in sleepers] == ["running"] * 2
            api.remove_everything()


@native
def test_a_fast_writer_is_paused_and_can_be_cleaned_up_after(disk, broker, api):
    writer, larger = api.create(), api.create()
    larger.run("fallocate -l 700M /work/large")
    larger.start(["sleep", "300"])
    flood = writer.start(FLOOD)

    assert wait_for_restraints(api, writer) == ["paused"]
    assert writer.state() == "paused" and is_frozen(writer)
    assert FLOOR // 4 < free(disk) < FLOOR
    assert f"berth kill {writer.name} --all" in floor_notes(writer)[0]
    assert "sandbox_restrained" in broker.log()
    assert larger.state() == "running" and not floor_notes(larger)
    larger.write("file")
    assert larger.checkpoint()["version"] > 0

    flood.kill()
    writer.run("rm /work/flood")
    assert writer.state() == "running" and not floor_notes(writer)
    api.create()


@native
def test_a_waiting_exec_is_told_why_and_can_be_ended(disk, berth, sandbox):
    with leaving(disk, FLOOR // 2):
        waiting = berth.spawn("exec", sandbox.name, "--", "sh", "-c", STEADY)
        assert b"paused, because" in read_until(waiting.stderr, b"free_space_floor")
        until(lambda: is_frozen(sandbox), "it is paused")
        waiting.terminate()
        assert waiting.wait(DEADLINE) == -signal.SIGTERM


@native
def test_a_writer_whose_limit_is_above_the_free_space_is_paused_in_time(disk, broker, api):
    writer = api.create(settings={"diskMib": 2 * SIZE // MIB})
    assert "diskMib" in writer.description["settings"]
    writer.wake()
    broker.restart()
    with leaving(disk, FLOOR + 32 * MIB):
        writer.start(FLOOD)
        assert wait_for_restraints(api, writer) == ["paused"]
        # Most of this has not left the sandbox's memory yet.
        assert 32 * MIB < writer.describe()["usage"]["diskBytes"] < FLOOR * 3 // 4
        writer.remove()
        api.create()


@native
def test_a_writer_that_keeps_being_woken_is_paused_again_and_at_last_ended(disk, api, sandbox):
    with leaving(disk, FLOOR // 2):
        flood = sandbox.start(STEADY)
        actions = wait_for_restraints(api, sandbox)
        while actions[-1] == "paused":
            assert is_frozen(sandbox)
            sandbox.wake()
            actions = wait_for_restraints(api, sandbox, len(actions) + 1)
        assert actions[:2] == ["paused", "paused"] and flood.wait()["reason"] == "cancelled"
        assert FLOOR // 16 < free(disk) < FLOOR // 4


@native
def test_the_next_writer_is_paused_while_space_keeps_falling(disk, api):
    first, second = api.create(), api.create()
    with leaving(disk, FLOOR // 2):
        first.start(STEADY)
        wait_for_restraints(api, first)
        # No walk finds a file that has been deleted, so this one goes by size.
        second.start("exec > /work/unseen; rm /work/unseen; " + STEADY.partition(">")[0])
        wait_for_restraints(api, second)
        assert is_frozen(first) and is_frozen(second)
        assert first.stop()["lastStop"]["saved"] and not floor_notes(first)
        second.remove()


@native
def test_a_paused_writer_resumes_when_space_returns_even_after_a_crash(disk, broker, api):
    writer, bystander = api.create(), api.create()
    bystander.wake()
    bystander.pause()
    with leaving(disk, FLOOR // 2):
        flood = writer.start(STEADY.replace("while :", "until [ -e enough ]") + "; echo over")
        wait_for_restraints(api, writer)
        broker.restart(signal.SIGKILL)
        until(lambda: floor_notes(writer), "the next broker says why it is paused")
        (disk.files / "native/machines" / writer.id / "workspace/enough").touch()
        assert is_frozen(writer)
    flood.wait_for("over")
    assert writer.state() == "running" and not floor_notes(writer)
    assert bystander.state() == "paused"


@local
def test_where_nothing_can_be_paused_only_the_writers_commands_are_ended(disk, api):
    writer, bystander = api.create(), api.create()
    sleeper = bystander.start(["sleep", "300"])
    with leaving(disk, FLOOR + 32 * MIB):
        flood = writer.start("exec cat /dev/zero > flood")
        assert wait_for_restraints(api, writer) == ["commands_ended"]
        assert flood.wait()["reason"] == "cancelled" and free(disk) > FLOOR // 4
        assert "commands were ended" in floor_notes(writer)[0]
        assert "outcome" not in sleeper.describe()
        writer.run("rm flood")
    until(lambda: not floor_notes(writer), "the note goes")
