"""Files of several users, and a broker that is not root."""

import pytest

from support import needs, trees, users
from support.archives import busybox_root, oci_layout
from support.workspaces import Workspace

pytestmark = pytest.mark.native


@pytest.fixture
def start_as_user(scratch, start_broker):
    def start(has_ids):
        user = users.OrdinaryUser(scratch)
        broker = start_broker({"allowed_providers": ["native", "local"]}, user.home,
                              berthd=user.berthd, wrapper=user.logged_in(subordinate_ids=has_ids))
        return Workspace(broker.api, "app")

    return start


def check_files_of_several_users(workspace):
    workspace.api.import_image("example", oci_layout(busybox_root()))
    sandbox = workspace.open(image="example", rootfs="writable")
    sandbox.run("chmod 777 .; umask 77; echo root > roots")
    for user in ("1234", "4321"):
        sandbox.run(f"umask 77; mkdir {user}; echo {user} > {user}/secret", user=user)
    assert not sandbox.succeeds("cat 1234/secret", user="4321")
    assert sandbox.remove()["skipped"] == []

    for fields in ({"rootfs": "writable"}, {}, {"user": "1234"}):
        sandbox = workspace.open(image="example", **fields)
        assert sandbox.run("cat roots */secret") == "root\n1234\n4321"
        uid = sandbox.run("id -u")
        assert sandbox.run("stat -c '%a %u' 1234 4321 roots */secret").splitlines() == [
            f"700 {uid}"] * 2 + [f"600 {uid}"] * 3
        assert not sandbox.remove()["changed"]


def test_files_of_several_users_are_saved_and_become_the_next_users(workspace, capabilities):
    needs.capability(capabilities, "writableRootfs")
    check_files_of_several_users(workspace)


def test_an_ordinary_users_broker_saves_them_too(start_as_user):
    check_files_of_several_users(start_as_user(has_ids=True))


@pytest.mark.parametrize("has_ids", [True, False], ids=["subids", "no-subids"])
def test_an_ordinary_users_broker_keeps_everything_on_both_providers(start_as_user, has_ids):
    workspace = start_as_user(has_ids)
    sandbox = workspace.open()
    trees.make_awkward(sandbox)
    original = trees.describe(sandbox)
    for provider in ("local", "native"):
        assert sandbox.checkpoint(full=True)["skipped"] == []
        assert trees.describe(sandbox) == original
        sandbox.remove()
        sandbox = workspace.open(provider=provider)
        assert trees.describe(sandbox) == original
    assert workspace.log() == [1]


@pytest.mark.parametrize("provider_name", ["native", "local"])
def test_without_privilege_a_rollback_reaches_into_locked_folders(start_as_user, provider_name):
    workspace = start_as_user(has_ids=False)
    sandbox = workspace.open(provider=provider_name)
    history = {}
    for script in ("touch plain", "chmod 0 plain"):
        sandbox.run(script)
        history[sandbox.checkpoint()["version"]] = trees.describe(sandbox)
    trees.make_awkward(sandbox)
    history[sandbox.checkpoint()["version"]] = trees.describe(sandbox)
    for version in (1, 3, 2):
        workspace.roll_back(version, force=True)
        assert trees.describe(sandbox) == history[version]
