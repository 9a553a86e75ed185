"""Large workspaces, mounted from a cached version in place of being restored."""

import signal

import pytest

from support import needs, stored, trees
from support.lifecycle import metrics, snapshots_held
from support.wait import until, until_empty
from support.workspaces import Workspace

pytestmark = pytest.mark.native

MANY_FILES = "mkdir -p lib/deep; for n in $(seq 30); do echo $n > lib/deep/$n; done"


@pytest.fixture
def broker_config():
    needs.root()
    return {"version_cache": {"min_files": 20}}


@pytest.fixture
def workspace(api):
    workspace = Workspace(api, "app")
    workspace.commit(MANY_FILES)
    return workspace


def is_mounted(sandbox):
    return sandbox.run("stat -f -c %T /workspace") == "overlayfs"


def test_sandboxes_share_a_version_and_see_none_of_each_others_writes(broker, workspace):
    one, two = workspace.open("fork"), workspace.open("fork")
    before = trees.describe(two)
    one.run("echo changed > lib/deep/1; rm lib/deep/2; touch new")
    one.run(["python3", "-c", "import os; os.rename('lib', 'renamed')"])
    assert trees.describe(two) == trees.describe(workspace.open("fork")) == before
    assert is_mounted(one) and is_mounted(two)
    assert len(snapshots_held(broker)) == 1
    assert not two.checkpoint()["changed"]


def test_each_version_comes_out_as_it_was_saved(workspace, full):
    saved = None
    for seed in range(40 if full else 5):
        sandbox = workspace.open()
        assert is_mounted(sandbox)
        assert saved in (None, trees.describe(sandbox)), seed
        trees.edit_at_random(sandbox, seed, 30)
        sandbox.run(f"find . ! -type d -links +1 -delete; mkdir {seed}; cd {seed}; {MANY_FILES}")
        saved = trees.describe(sandbox)
        sandbox.remove()
    assert workspace.verify()["ok"]


def test_a_version_with_hard_links_is_restored_so_that_they_stay_one_file(workspace):
    workspace.commit("ln lib/deep/1 twin")
    sandbox = workspace.open()
    assert not is_mounted(sandbox)
    assert sandbox.run("echo more >> twin; cat lib/deep/1") == "1\nmore"


@pytest.mark.parametrize("keys", [{"min_files": 100}, {"min_files": 20, "max_size": 0},
                                  {"min_files": 20, "max_size": "1KiB"}], ids=str)
def test_what_is_too_small_or_too_large_is_restored(broker, workspace, keys):
    assert is_mounted(workspace.open("fork"))
    stored.reconfigure(broker, version_cache=keys)
    sandbox = workspace.open("fork")
    assert (is_mounted(sandbox), sandbox.read("lib/deep/30")) == (False, b"30\n")


def test_a_sandbox_and_its_forks_outlive_the_cache(broker, workspace):
    sandbox = workspace.open()
    sandbox.run("echo forked > lib/deep/1")
    [fork] = sandbox.fork()
    sandbox.run("echo unsaved > lib/deep/2")
    broker.stop(signal.SIGKILL)
    broker.kill_machine(sandbox)
    broker.start()
    until(lambda: len(snapshots_held(broker)) == 1, "only the fork's snapshot is held")
    assert sandbox.run("cd lib/deep; cat 1 2 3").split() == ["forked", "unsaved", "3"]
    assert fork.run("cd lib/deep; cat 1 2 3").split() == ["forked", "2", "3"]


def test_a_rollback_is_not_hidden_by_a_cached_head(workspace):
    workspace.commit("echo second > lib/deep/1")
    workspace.roll_back(1)
    assert workspace.open().read("lib/deep/1") == b"1\n"


def test_a_removed_workspace_leaves_no_copy(broker, api, workspace):
    workspace.open("fork").wake()
    assert metrics(api)["berth_version_cache_bytes"] > 0
    api.remove_everything()
    until_empty(lambda: list(broker.home.glob("native/snapshots/*")), "copies left")
    assert metrics(api)["berth_version_cache_bytes"] == 0


def test_a_removed_version_leaves_no_copy_beneath_a_later_one(broker, workspace):
    def copies():
        return list(broker.home.glob("native/snapshots/*/workspace/leak"))

    stored.reconfigure(broker, lifecycle={"reconcile_interval": "100ms"})
    workspace.commit("echo secret > leak")
    workspace.commit("rm leak")
    reader = workspace.open("fork")
    assert is_mounted(reader) and copies()
    reader.remove()
    workspace.api.delete(f"{workspace.url}/versions/2")
    until_empty(copies, "copies left")
    assert is_mounted(workspace.open())
