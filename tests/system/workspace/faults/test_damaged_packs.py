"""Damage to the pack that holds the second of two versions."""

import dataclasses
from pathlib import Path

import pytest

from support.client import refused
from support.sandbox import Sandbox
from workspace.faults import files
from workspace.faults.computer import NO_TIMERS
from workspace.faults.files import edited, noise

FIRST = {"old": noise(1, 100_000)}
CHANGES = {"new": noise(2, 100_000)}
SECOND = edited(FIRST, CHANGES)
TRAILER_SIZE = 36


def flip(pack, offset):
    content = bytearray(pack.read_bytes())
    content[offset] ^= 1
    pack.write_bytes(content)


DAMAGES = {
    "flipped-in-a-block": lambda pack: flip(pack, 50_000),
    "flipped-in-the-table": lambda pack: flip(pack, -TRAILER_SIZE - 10),
    "truncated": lambda pack: pack.write_bytes(pack.read_bytes()[:50_000]),
    "deleted": Path.unlink,
}


@dataclasses.dataclass
class Damaged:
    writer: Sandbox  # It made the second version, and has the files.
    pack: Path
    culprit: str  # What an error has to name.
    spares_reads: bool


@pytest.fixture
def broker(start_broker):
    return start_broker({"workspaces": NO_TIMERS})


@pytest.fixture(params=[f"{damage} {when}" for damage in DAMAGES
                        for when in ("while-running", "while-stopped")])
def damaged(request, broker, api, berth):
    damage, when = request.param.split()
    files.import_tree(berth, "app", FIRST)
    writer = api.create(workspace="app")
    files.edit(writer, CHANGES)
    writer.checkpoint()
    files.assert_verifies(api, "app")
    files.assert_exports(berth, "app@2", SECOND)

    _, pack = files.packs(broker.home)
    if when == "while-stopped":
        broker.stop()
    DAMAGES[damage](pack)
    if when == "while-stopped":
        broker.start()
        berth.env["SANDBOX_BROKER_URL"] = broker.url
    # A new broker cannot know a deleted pack's name, and a running one has the table in memory.
    culprit = pack.parent if request.param == "deleted while-stopped" else pack
    return Damaged(writer, pack, str(culprit),
                   spares_reads=request.param == "flipped-in-the-table while-running")


def failure(berth, *arguments):
    result = berth.attempt("workspace", *arguments)
    assert result.returncode != 0, result.stdout
    return result


@pytest.mark.local
def test_verify_names_the_pack_and_only_the_version_that_needs_it(berth, damaged):
    result = failure(berth, "verify", "app")
    report = result.stdout.decode()
    assert result.returncode == 1
    assert "DAMAGED" in report and damaged.culprit in report
    assert "version 2:" in report and "version 1:" not in report
    files.assert_exports(berth, "app@1", FIRST)


@pytest.mark.local
def test_export_and_cat_name_the_damage_and_give_no_wrong_byte(berth, damaged):
    if damaged.spares_reads:
        files.assert_exports(berth, "app@2", SECOND)
        return
    assert damaged.culprit in failure(berth, "export", "app@2", "copy").stderr.decode()
    result = failure(berth, "cat", "app@2", "new")
    assert damaged.culprit in result.stderr.decode()
    assert SECOND["new"].startswith(result.stdout)


def test_a_new_sandbox_runs_nothing_on_damaged_files(api, damaged):
    def reader(version):
        return api.create(workspace="app", workspaceMode="read-only", workspaceVersion=version)

    sandbox = reader(2)
    if damaged.spares_reads:
        files.assert_holds(sandbox, SECOND)
        return
    # The second try finds what the first left of the files.
    for _ in range(2):
        with refused("damaged", mentioning=damaged.culprit):
            sandbox.exec(["true"])
    files.assert_holds(reader(1), FIRST)


@pytest.mark.local
@pytest.mark.parametrize("how", ["import", "checkpoint"])
def test_saving_the_files_again_and_then_gc_mends_it(broker, api, berth, damaged, how):
    failure(berth, "verify", "app")
    if how == "import":
        berth("workspace", "import", "app", files.write(berth.cwd / "again", SECOND), "--force")
    else:
        berth("checkpoint", damaged.writer.name, "--full")
    files.assert_exports(berth, "app@2", SECOND)
    berth("workspace", "gc", "app")
    assert not damaged.pack.exists()
    berth("workspace", "verify", "app")

    broker.restart()
    berth.env["SANDBOX_BROKER_URL"] = broker.url
    berth("workspace", "verify", "app")
    files.assert_exports(berth, "app@1", FIRST)
    files.assert_exports(berth, "app@2", SECOND)


@pytest.mark.local
def test_a_full_checkpoint_mends_damage_that_nothing_has_met_yet(berth, damaged):
    berth("checkpoint", damaged.writer.name, "--full")
    berth("workspace", "gc", "app")
    berth("workspace", "verify", "app")
    files.assert_exports(berth, "app@2", SECOND)
