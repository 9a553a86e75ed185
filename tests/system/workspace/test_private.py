"""Sandboxes that name no workspace."""

import pytest

from support.cli import read_until
from support.client import refused
from support.wait import DEADLINE
from support.workspaces import Workspace, stored_bytes, workspace_names


def test_a_private_workspace_has_versions_and_goes_with_its_sandbox(broker, berth, api):
    sandbox = api.create(name="dev")
    private = Workspace(api, "sandbox:dev")
    assert (sandbox.description["workspace"], sandbox.description["privateWorkspace"]) == (
        private.name, True)
    for word in (b"one", b"two"):
        sandbox.write("file", word)
        sandbox.checkpoint()
    berth("workspace", "rollback", "sandbox:dev@1", "--force")
    assert sandbox.read("file") == b"one"
    assert (workspace_names(api), workspace_names(api, all=True)) == ([], [private.name])
    with refused("workspace_in_use"):
        private.remove()
    with refused("invalid_request"):
        private.release()

    assert stored_bytes(broker) > 0
    berth("rm", "dev")
    assert (workspace_names(api, all=True), stored_bytes(broker)) == ([], 0)
    assert api.create(name="dev").names() == [] and private.log() == []


def test_a_fork_keeps_a_private_workspace(berth, api, workspace):
    sandbox = api.create(name="dev")
    sandbox.write("file", b"kept")
    sandbox.checkpoint()
    berth("workspace", "fork", "sandbox:dev", "app")
    sandbox.remove()
    assert workspace.open().read("file") == b"kept"


@pytest.mark.local
@pytest.mark.parametrize("answer, removes", [(b"y\n", True), (b"n\n", False), (b"\n", False),
                                             (b"\x04", False)], ids=["yes", "no", "enter", "eof"])
def test_on_a_terminal_rm_asks_before_it_deletes_files(berth, api, answer, removes):
    api.create(name="dev").write("file")
    terminal = berth.on_terminal("rm", "dev")
    assert b"dev" in terminal.wait_for(b"[y/N] ")
    assert api.names() == ["dev"]
    terminal.type(answer)
    assert terminal.process.wait(DEADLINE) == (0 if removes else 1)
    assert api.names() == ([] if removes else ["dev"])


@pytest.mark.local
def test_rm_does_not_ask_when_forced_or_when_the_files_stay(berth, api, workspace, writer):
    api.create(name="dev")
    writer.write("file")
    for arguments in (["--force", "dev"], ["writer"]):
        assert berth.on_terminal("rm", *arguments).process.wait(DEADLINE) == 0
    assert (api.names(), workspace.names()) == ([], ["file"])


@pytest.mark.parametrize("broker_config", [{"workspaces": {"commit_interval": "10ms"}}],
                         ids=["timer"])
def test_a_plain_run_stores_nothing(broker, berth, api):
    process = berth.spawn("run", "-i", "--", "sh", "-c", "echo text > file; echo ready; cat")
    read_until(process.stdout, b"ready\n")
    sandbox = api.sandbox(*api.names())
    assert "workspace" not in sandbox.description
    assert "version" not in sandbox.checkpoint()
    assert (workspace_names(api, all=True), stored_bytes(broker)) == ([], 0)
    process.stdin.close()
    assert process.wait(DEADLINE) == 0
    assert (workspace_names(api, all=True), stored_bytes(broker)) == ([], 0)
