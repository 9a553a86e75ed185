"""BERTH_HOME on a file system that really has no room."""

import signal

import pytest

from support import host
from support.client import refused
from workspace.faults import files
from workspace.faults.computer import NO_TIMERS
from workspace.faults.files import edited, noise

MIB = 1 << 20
FIRST = {"small": b"in every version\n", "old": noise(1, 2 * MIB)}
CHANGES = {"old": None, "new": noise(2, 2 * MIB)}
SECOND = edited(FIRST, CHANGES)


@pytest.fixture
def broker(disk, start_broker, broker_config):
    return start_broker({"workspaces": NO_TIMERS, **broker_config}, home=disk.mount_point,
                        wrapper=disk.wrapper)


@pytest.fixture
def writer(api, berth):
    """A sandbox with unsaved changes."""
    files.import_tree(berth, "app", FIRST)
    sandbox = api.create(workspace="app", agent="coder")
    files.edit(sandbox, CHANGES)
    return sandbox


def stored_bytes(disk):
    return sum(pack.stat().st_size for pack in files.packs(disk.files))


@pytest.mark.parametrize("room", [0, MIB], ids=["no-room", "room-for-half"])
def test_a_commit_names_the_cause_keeps_everything_and_works_later(disk, api, berth, writer, room):
    guest = host.guest(writer).pid
    with disk.full(but_for=room):
        with refused("no_space", mentioning="disk is full"):
            writer.checkpoint()
        assert host.guest(writer).pid == guest
        files.assert_holds(writer, SECOND)
        assert api.get("/v1/workspaces/app")["version"] == 1
        files.assert_verifies(api, "app")
        files.assert_exports(berth, "app", FIRST)
        assert list(disk.files.glob("store/incoming/*")) == []

    assert writer.checkpoint()["version"] == 2
    files.assert_exports(berth, "app", SECOND)
    files.assert_verifies(api, "app")


def test_an_import_names_the_cause_and_makes_nothing(disk, api, berth):
    with disk.full():
        result = berth.attempt("workspace", "import", "app", files.write(berth.cwd / "app", FIRST))
        assert result.returncode != 0 and b"disk is full" in result.stderr
        assert api.items("/v1/workspaces") == []

    files.import_tree(berth, "app", FIRST)
    files.assert_exports(berth, "app@1", FIRST)


def test_a_sandbox_that_cannot_be_saved_is_not_removed(disk, berth, writer):
    with disk.full():
        with refused("no_space", mentioning="is kept"):
            writer.remove()
        files.assert_holds(writer, SECOND)

    writer.remove()
    files.assert_exports(berth, "app", SECOND)


def test_a_sandbox_whose_memory_cannot_be_saved_is_not_removed(disk, api, berth):
    sandbox = api.create(workspace="app", agent="coder")
    files.edit(sandbox, FIRST, "/memory")
    with disk.full(), refused("no_space", mentioning="is kept"):
        sandbox.remove()

    sandbox.remove()
    files.assert_exports(berth, "memory:coder", FIRST)


def test_force_removes_a_sandbox_that_cannot_be_saved(disk, api, berth, writer):
    with disk.full():
        assert writer.remove(force=True)["error"]["code"] == "no_space"
        assert api.names() == []
        files.assert_exports(berth, "app", FIRST)


@pytest.mark.parametrize("broker_config", [{"free_space_floor": 1}], ids=["no-floor"])
def test_a_sandbox_that_filled_the_disk_can_be_removed(disk, api):
    sandbox = api.create()
    files.edit(sandbox, FIRST)
    sandbox.checkpoint()
    assert "No space left" in sandbox.exec("cat /dev/zero > filler")["stderr"]
    with disk.full():
        sandbox.remove()
        assert api.items("/v1/workspaces", all=True) == []
        assert stored_bytes(disk) == 0


def test_removing_a_workspace_frees_its_space(disk, api, berth):
    files.import_tree(berth, "app", FIRST)
    with disk.full():
        berth("workspace", "rm", "app")
        assert api.items("/v1/workspaces") == []
        assert stored_bytes(disk) == 0


@pytest.mark.parametrize("kept", [{}, FIRST], ids=["whole-pack", "part-of-a-pack"])
def test_gc_frees_the_space_of_old_versions(disk, api, berth, kept):
    head = {**kept, "old": b"much shorter\n"}
    files.import_tree(berth, "app", FIRST)
    files.import_tree(berth, "app", head)
    with disk.full():
        berth("workspace", "gc", "app", "--keep-versions", "1", "--keep-for", "0")
        assert stored_bytes(disk) < MIB
        files.assert_verifies(api, "app")
        files.assert_exports(berth, "app", head)


@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL"])
def test_the_broker_restarts_and_can_make_room(disk, broker, api, berth, how):
    files.import_tree(berth, "app", FIRST)
    with disk.full():
        broker.restart(signal.Signals[how])
        berth.env["SANDBOX_BROKER_URL"] = broker.url
        files.assert_exports(berth, "app", FIRST)
        berth("workspace", "rm", "app")
        assert stored_bytes(disk) == 0
