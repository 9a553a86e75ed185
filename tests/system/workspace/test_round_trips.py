"""Random trees and edits, from one provider to the other and through the host."""

import pytest

from support import trees

pytestmark = pytest.mark.native

EDITS = 40


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(40 if metafunc.config.getoption("--full") else 2))


@pytest.fixture
def broker_config():
    return {"allowed_providers": ["native", "local"]}


def edit_and_commit(sandbox, seed):
    trees.edit_at_random(sandbox, seed, EDITS)
    return sandbox.checkpoint()["version"], trees.describe(sandbox)


def test_from_native_to_local_and_back(berth, workspace, seed):
    history, latest = {}, {}
    for turn, provider in enumerate(["native", "local", "native"]):
        sandbox = workspace.open(provider=provider)
        assert trees.describe(sandbox) == latest
        for step in range(2):
            version, latest = edit_and_commit(sandbox, f"{seed}.{turn}.{step}")
            history[version] = latest
        assert not sandbox.checkpoint(full=True)["changed"], "the stat cache hid an edit"
        sandbox.remove()

    assert len(history) == 6 and workspace.verify()["ok"]
    for version, expected in history.items():
        berth("workspace", "export", f"app@{version}", str(version))
        assert trees.describe(berth.cwd / str(version)) == expected


def test_through_import_and_export(berth, workspace, seed):
    folder = berth.cwd / "start"
    for turn, provider in enumerate(["local", "native"]):
        trees.edit_at_random(folder, f"{seed}.host.{turn}", EDITS)
        berth("workspace", "import", "app", folder)
        sandbox = workspace.open(provider=provider)
        assert trees.describe(sandbox) == trees.describe(folder) != {}
        _, expected = edit_and_commit(sandbox, f"{seed}.{provider}")
        sandbox.remove()

        folder = berth.cwd / provider
        berth("workspace", "export", "app", folder)
        assert trees.describe(folder) == expected
        assert not berth.json("workspace", "import", "app", folder)["changed"]


@pytest.mark.parametrize("provider_name", ["native", "local"])
def test_a_running_sandbox_can_be_taken_to_any_version(workspace, seed, provider_name):
    sandbox = workspace.open(provider=provider_name)
    history = dict(edit_and_commit(sandbox, f"{seed}.live.{step}") for step in range(4))
    for version in (3, 1, 4, 2, 3):
        workspace.roll_back(version, force=True)
        assert trees.describe(sandbox) == history[version]
        assert not sandbox.checkpoint()["changed"]
    assert not any(workspace.log("side"))
