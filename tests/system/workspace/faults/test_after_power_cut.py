"""A sandbox's own files are never synced, so a power cut can leave them behind its last commit."""

import pytest

from support.wait import until_empty
from workspace.faults import files
from workspace.faults.files import edited, noise

IMPORTED = {"kept": noise(1, 50_000), "changed": b"before\n", "dropped": b"dropped\n"}
CHANGES = {"changed": b"after!\n", "added": noise(2, 50_000), "dropped": None}
SAVED = edited(IMPORTED, CHANGES)
UNSAVED = {"unsaved": b"not in any version\n"}
NOTES = {"notes": b"worth remembering\n"}


def start_sandbox(computer):
    computer.start()
    files.import_tree(computer.berth, "app", IMPORTED)
    sandbox = computer.api.create(name="dev", workspace="app", agent="coder")
    files.assert_holds(sandbox, IMPORTED)
    return sandbox


def save_changes(sandbox):
    files.edit(sandbox, CHANGES)
    files.edit(sandbox, NOTES, "/memory")
    assert sandbox.checkpoint()["version"] == 2


def reboot(computer):
    computer.cut_power()
    computer.start()
    return computer.api.sandbox("dev")


def stored_copy(computer, name):
    """The file in the machine's folder, as the disk has it."""
    return b"".join(path.read_bytes() for path in computer.disk.files.rglob(f"workspace/{name}"))


def side_versions(computer):
    return [each for each in computer.api.items("/v1/workspaces/app/versions") if each["side"]]


@pytest.mark.parametrize("names_synced", [False, True])
def test_files_lost_since_they_were_restored_come_back(computer, names_synced):
    start_sandbox(computer)
    if names_synced:
        computer.disk.sync_names()
    sandbox = reboot(computer)
    assert stored_copy(computer, "kept") != IMPORTED["kept"]

    files.assert_holds(sandbox, IMPORTED)
    sandbox.remove()
    files.assert_exports(computer.berth, "app", IMPORTED)


@pytest.mark.parametrize("first_use", ["command", "checkpoint", "removal"])
def test_files_lost_since_they_were_saved_do_not_replace_the_head(computer, first_use):
    sandbox = start_sandbox(computer)
    computer.disk.sync()
    save_changes(sandbox)
    sandbox = reboot(computer)
    assert stored_copy(computer, "added") != SAVED["added"]

    if first_use == "checkpoint":
        sandbox.checkpoint()
    if first_use != "removal":
        files.assert_holds(sandbox, SAVED)
        assert sandbox.read("/memory/notes") == NOTES["notes"]
    sandbox.remove()
    files.assert_exports(computer.berth, "app", SAVED)
    files.assert_exports(computer.berth, "memory:coder", NOTES)


def test_unsaved_work_beside_lost_files_is_kept_as_a_side_version(computer):
    sandbox = start_sandbox(computer)
    computer.disk.sync()
    save_changes(sandbox)
    files.edit(sandbox, UNSAVED)
    sandbox.run("sync unsaved")
    sandbox = reboot(computer)

    files.assert_holds(sandbox, SAVED)
    (side,) = side_versions(computer)
    kept = computer.berth("workspace", "cat", f"app@{side['version']}", "unsaved")
    assert kept.encode() == UNSAVED["unsaved"]


def test_files_that_reached_the_disk_stay_with_their_unsaved_changes(computer):
    sandbox = start_sandbox(computer)
    save_changes(sandbox)
    files.edit(sandbox, UNSAVED)
    computer.disk.sync()
    sandbox = reboot(computer)

    files.assert_holds(sandbox, edited(SAVED, UNSAVED))
    assert sandbox.checkpoint()["version"] == 3
    assert side_versions(computer) == []
    files.assert_exports(computer.berth, "app", edited(SAVED, UNSAVED))


@pytest.mark.local
def test_packs_of_a_workspace_that_was_never_made_are_collected(computer):
    computer.start(computer.arm())
    files.import_tree(computer.berth, "app", IMPORTED)
    calls = computer.calls()
    stored = max(number for number, call in enumerate(calls, 1) if call.startswith("fsync store"))

    computer.wipe()
    computer.start(computer.arm("power-cut", stored + 1))
    assert computer.berth.attempt("workspace", "import", "app", "imported").returncode != 0
    computer.cut_power()
    assert files.packs(computer.disk.files)
    computer.start(gc_interval="50ms")
    assert computer.api.items("/v1/workspaces") == []
    until_empty(lambda: files.packs(computer.disk.files), "packs that nothing names")
