"""Versions as tar, for clients that have only the API."""

import io
import os
import subprocess
import tarfile

import pytest

from support import data, host, trees
from support.archives import file, folder, hard_link, symlink, tar
from support.client import refused
from support.workspaces import Workspace, workspace_names

pytestmark = pytest.mark.local


def test_an_export_is_the_same_version_to_another_broker(start_broker, workspace, writer):
    trees.make_awkward(writer)
    writer.remove()
    archive = workspace.export()
    assert len(archive) < 8 * data.MIB, "the holes were written out"
    other = Workspace(start_broker().api, "moved")
    assert [other.import_(archive).status for _ in "12"] == [201, 200]
    assert other.log("digest") == workspace.log("digest")


def test_the_hosts_tar_writes_and_reads_them(scratch, workspace):
    source, target = scratch / "in", scratch / "out"
    trees.edit_at_random(source, seed=0, count=100)
    for path in source.rglob("*"):
        if path.is_fifo() and path.lstat().st_nlink > 1:  # GNU tar does not link these.
            path.unlink()
    for path in source.rglob("*"):
        if path.lstat().st_mtime < 0:  # libarchive and GNU tar read such a fraction differently.
            os.utime(path, (0, int(path.lstat().st_mtime)), follow_symlinks=False)
    workspace.import_(subprocess.check_output(["tar", "-cS", "--format=pax", "."], cwd=source))
    target.mkdir()
    subprocess.run(["tar", "-xp"], input=workspace.export(), cwd=target, check=True)
    assert host.running("berth-guest") == []
    assert trees.describe(target) == trees.describe(workspace.open()) == trees.describe(source)


def test_members_come_in_any_order_and_the_later_of_two_counts(workspace):
    workspace.import_(tar([file("z/deep/file", b"old"), file("z/deep/file", b"new"),
                           hard_link("a", "z/deep/file"), folder("z", mode=0o700)]))
    assert workspace.open().run("cat a; stat -c ' %h' a; stat -c %a z") == "new 2\n700"


def test_an_import_replaces_the_head_and_under_a_writer_needs_force(workspace):
    workspace.import_(tar([file("old")]))
    writer = workspace.open()
    with refused("workspace_in_use"):
        workspace.import_(tar([file("new")]))
    workspace.import_(tar([file("new")]), force=True)
    assert writer.names() == ["new"]
    with tarfile.open(fileobj=io.BytesIO(workspace.export(version=1))) as archive:
        assert archive.getnames() == ["old"]


def test_a_bad_tar_imports_nothing(api, workspace):
    good = tar([file("file", b"x" * 2000)])
    for bad in (b"", b"not a tar" * 100, good[:1024], good[:2560], tar([file("../file")]),
                tar([symlink("link", "."), file("link/file")]), tar([hard_link("a", "absent")]),
                tar([file("n" * 256)]), tar([file("d/" * 600 + "file")])):
        with refused("invalid_request", "too_large", mentioning="nothing was imported"):
            workspace.import_(bad)
    assert workspace_names(api) == []
    assert workspace.import_(good).json["files"] == 1


def test_links_cannot_make_a_small_tar_take_much_memory(broker, workspace):
    def links_to(first, count):
        return tar([first, *(hard_link(f"z/{number}", "m") for number in range(count))])

    with refused("invalid_request", mentioning="4095 bytes"):
        workspace.import_(tar([symlink("m", "t" * 4096)]))
    deep = "/".join(["d" * 250] * 500)
    for many in (links_to(symlink("m", "t" * 4095), 33_000),
                 tar([file(deep), hard_link("m", deep),
                      *(hard_link(f"z/{number}", "m") for number in range(5000))])):
        with broker.flat_memory(256 * data.MIB), refused("too_large", mentioning="128.0 MiB"):
            workspace.import_(many)
    assert workspace.import_(links_to(symlink("m", "t" * 4095), 100)).json["files"] == 102
