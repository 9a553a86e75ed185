"""`berth cp`."""

import os
import stat

import pytest

from support import data
from support.wait import DEADLINE, until

pytestmark = pytest.mark.native


@pytest.fixture(autouse=True)
def box(api):
    return api.create(name="box")


def describe(folder):
    """Everything that a copy of `folder` must keep."""
    def entry(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.stat().st_mode, path.is_file() and path.read_bytes()

    return {path.relative_to(folder): entry(path) for path in folder.rglob("*")}


def test_a_file_keeps_its_bytes_and_mode_both_ways(berth, box):
    (berth.cwd / "tool").write_bytes(data.ALL_BYTES)
    (berth.cwd / "tool").chmod(0o750)
    berth("cp", "tool", "box:")
    assert (box.read("/workspace/tool"), box.stat("tool")["mode"]) == (data.ALL_BYTES, "0750")
    berth("cp", "box:tool", "new/")
    assert (berth.cwd / "new/tool").read_bytes() == data.ALL_BYTES
    assert stat.S_IMODE((berth.cwd / "new/tool").stat().st_mode) == 0o750


def test_a_folder_survives_a_trip_through_two_sandboxes(api, berth):
    tree = berth.cwd / "tree"
    (tree / "empty").mkdir(parents=True, mode=0o700)
    (tree / "link").symlink_to("/nowhere")
    for name in data.AWKWARD_NAMES.values():
        (tree / os.fsdecode(name)).write_bytes(name)
    (tree / "-rf").chmod(0o755)
    api.create(name="other")
    berth("cp", "tree", "box:first")
    berth("cp", "box:first", "other:/work/second")
    berth("cp", "other:/work/second", "back")
    assert describe(berth.cwd / "back") == describe(tree)


def test_a_folder_goes_into_an_existing_one_and_a_dot_means_its_contents(berth, box):
    (berth.cwd / "project").mkdir()
    (berth.cwd / "project/file").touch()
    berth("cp", "project", "box:/workspace")
    berth("cp", "project/.", "box:/tmp")
    assert box.names("/workspace/project") == box.names("/tmp") == ["file"]


def test_awkward_names_can_be_given_on_either_side(berth, box):
    for name in data.AWKWARD_NAMES.values():
        berth("cp", "-", b"box:" + name, input=name)
        berth("cp", b"box:" + name, b"./" + name)
        assert box.read(name) == (berth.cwd / os.fsdecode(name)).read_bytes() == name


def test_a_large_file_streams_through_pipes_without_a_word(berth, large_size):
    source = f"seq inf | head -c {large_size}"
    result = berth.shell(f"{source} | berth cp - box:big && berth cp box:big - | cmp - <({source})")
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_missing_source_is_named_and_the_destination_kept(berth, box):
    (berth.cwd / "kept").write_text("old")
    box.write("kept", b"old")
    for source, destination in (("box:absent", "kept"), ("absent", "box:kept")):
        result = berth.attempt("cp", source, destination)
        assert result.returncode == 125 and b"absent" in result.stderr
    assert (berth.cwd / "kept").read_bytes() == box.read("kept") == b"old"


def test_an_interrupted_upload_keeps_the_old_file(berth, box):
    box.write("file", b"old")
    process = berth.spawn("cp", "-", "box:file")
    for block in data.blocks(16 * data.MIB):
        process.stdin.write(block)
    process.terminate()
    process.wait(DEADLINE)
    until(lambda: box.names() == ["file"], "no partial file is left")
    assert box.read("file") == b"old"


def test_a_sandboxs_links_do_not_lead_a_later_copy_out_of_its_folder(berth, box, scratch):
    outside = scratch / "outside"
    outside.mkdir()
    box.run(f"mkdir out; ln -s {outside} out/trap")
    berth("cp", "box:out/.", "copy")
    assert (berth.cwd / "copy/trap").is_symlink()
    box.run("rm out/trap; mkdir out/trap; touch out/trap/planted")
    berth.attempt("cp", "box:out/.", "copy")
    assert list(outside.iterdir()) == []


def test_a_copy_out_is_never_setuid(berth, box):
    box.run("mkdir out; touch out/tool; chmod 4755 out/tool")
    berth("cp", "box:out", "folder")
    berth("cp", "box:out/tool", "file")
    for copy in ("folder/tool", "file"):
        assert stat.S_IMODE((berth.cwd / copy).stat().st_mode) == 0o755


def test_a_long_copy_shows_progress_on_a_terminal(berth, box):
    terminal = berth.terminal()
    process = berth.spawn("cp", "-", "box:slow", stderr=terminal.device)
    until(lambda: process.stdin.write(bytes(4096)) and terminal.has_output(), "progress is shown")
    terminal.wait_for(b"iB")
    process.stdin.close()
    assert process.wait(DEADLINE) == 0
    assert box.stat("slow")["size"] > 0
