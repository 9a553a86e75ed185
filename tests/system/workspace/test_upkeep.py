"""Retention, and freeing space."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import data
from support.client import refused
from support.wait import until
from support.workspaces import stored_bytes

REPLACE = "head -c 1M /dev/urandom > file"
HOUR_MS = 3_600_000


def with_retention(**settings):
    return pytest.mark.parametrize("broker_config", [{"workspaces": settings}], ids=["configured"])


@pytest.mark.local
def test_a_version_goes_only_when_beyond_both_count_and_age(broker, workspace):
    workspace.commit(*[REPLACE] * 4)
    kept = workspace.read("file", version=3)
    for limits in ({}, {"keepVersions": 1}, {"keepForMs": 0},
                   {"keepVersions": 1, "keepForMs": HOUR_MS}, {"keepVersions": 4, "keepForMs": 0}):
        assert workspace.gc(**limits)["removedVersions"] == 0

    before = stored_bytes(broker)
    report = workspace.gc(keepVersions=2, keepForMs=0)
    assert (report["removedVersions"], workspace.log()) == (2, [4, 3])
    assert report["storedBytes"] == stored_bytes(broker) == before - report["freedBytes"]
    assert report["freedBytes"] >= 2 * data.MIB
    assert workspace.read("file", version=3) == kept and workspace.verify()["ok"]
    for limits in ({"keepVersions": 0}, {"keepForMs": -1}, {"keepVersions": "all"}):
        with refused("invalid_request"):
            workspace.gc(**limits)


@pytest.mark.local
@with_retention(keep_versions=2, keep_for="1ms", gc_interval="50ms")
def test_the_broker_applies_its_retention_by_itself(broker, workspace):
    workspace.commit(*[REPLACE] * 5)
    until(lambda: workspace.log() == [5, 4], "old versions are dropped")
    until(lambda: stored_bytes(broker) < 3 * data.MIB, "their space is freed")
    assert workspace.verify()["ok"]


@pytest.mark.local
def test_what_is_still_needed_of_a_dropped_version_stays(broker, workspace):
    workspace.commit(f"{REPLACE}; seq 1000 > lasting", "rm file")
    workspace.gc(keepVersions=1, keepForMs=0)
    assert stored_bytes(broker) < data.MIB / 10
    broker.restart()
    assert workspace.open().read("lasting") == data.sequence(1000)


@pytest.mark.local
def test_the_head_and_a_version_that_a_sandbox_has_are_kept(workspace):
    workspace.commit("echo one > file", "echo two > file", "echo three > file")
    reader = workspace.open("read-only", workspaceVersion=1)
    writer = workspace.open()
    writer.write("file", b"late")
    workspace.release()
    writer.remove()
    workspace.gc(keepVersions=1, keepForMs=0)
    assert (workspace.log(), workspace.head()) == ([4, 3, 1], 3)
    assert reader.run("cat file") == "one"


@pytest.mark.local
def test_any_version_but_the_head_can_be_removed_and_its_number_is_not_reused(api, workspace):
    workspace.commit("touch one", "touch two")
    with refused("conflict", mentioning="head"):
        api.delete(f"{workspace.url}/versions/2")
    api.delete(f"{workspace.url}/versions/1")
    with refused("not_found"):
        workspace.list(version=1)
    workspace.commit("touch three")
    assert workspace.log() == [3, 2]


def test_content_that_comes_back_after_it_was_collected_is_stored_again(workspace, writer):
    writer.run(f"{REPLACE}; mkdir folder; mv file folder")
    writer.checkpoint()
    writer.run("mv folder $HOME")
    writer.checkpoint()
    assert workspace.gc(keepVersions=1, keepForMs=0)["freedBytes"] >= data.MIB
    writer.run("mv $HOME/folder .")
    writer.checkpoint()
    assert workspace.read("folder/file") == writer.read("folder/file")


def test_gc_is_safe_beside_commits_that_reuse_what_it_would_free(workspace, full):
    workspace.commit("touch file")
    sharers = [workspace, workspace.fork("fork")]
    contents = [block[:200_000] for block in data.blocks(3 * data.MIB)]
    is_over = threading.Event()

    def collect():
        freed = 0
        while not is_over.is_set():
            freed += sum(each.gc(keepVersions=1, keepForMs=0)["freedBytes"] for each in sharers)
        return freed

    def commit(sharer):
        sandbox = sharer.open()
        for turn in range(500 if full else 25):
            content = contents[turn % len(contents)]
            sandbox.write("file", content)
            sandbox.checkpoint()
            assert sharer.read("file") == content

    with ThreadPoolExecutor(3) as pool:
        freed = pool.submit(collect)
        try:
            list(pool.map(commit, sharers))
        finally:
            is_over.set()
    assert freed.result() > 0
    assert all(sharer.verify()["ok"] for sharer in sharers)


@pytest.mark.local
def test_a_download_outlasts_the_collection_of_its_version(api, workspace):
    workspace.commit("head -c 24M /dev/urandom > file", "rm file")
    content = workspace.read("file", version=1)
    with api.sent("GET", f"{workspace.url}/files", {"path": "file", "version": 1}) as connection:
        response = connection.getresponse()
        assert workspace.gc(keepVersions=1, keepForMs=0)["removedVersions"] == 1
        assert response.read() == content
    until(lambda: workspace.gc()["storedBytes"] < data.MIB, "the space is freed")
