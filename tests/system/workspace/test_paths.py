"""A workspace somewhere other than /workspace."""

import pytest

from support import needs
from support.client import refused


@pytest.mark.parametrize("path", ["/work/projects/app", "/workspace/inner"])
def test_the_files_are_at_the_path_and_commands_start_there(workspace, path):
    workspace.commit("echo one > file")
    sandbox = workspace.open(workspacePath=path)
    assert sandbox.description["workspacePath"] == sandbox.description["workingDirectory"] == path
    sandbox.run("echo two >> file; touch ../beside")
    assert sandbox.read(f"{path}/file") == b"one\ntwo\n"
    sandbox.remove()
    assert (workspace.names(), workspace.read("file")) == (["file"], b"one\ntwo\n")


def test_the_path_is_made_for_a_new_workspace(berth, workspace):
    berth("run", "--workspace", "app", "--workspace-path", "/work/a/b", "--", "touch", "file")
    assert workspace.names() == ["file"]


def test_the_working_directory_can_be_elsewhere(workspace):
    sandbox = workspace.open(workspacePath="/work/app", workingDirectory="/work")
    sandbox.run("touch app/inside outside")
    sandbox.remove()
    assert workspace.names() == ["inside"]


@needs.root_broker
def test_any_path_will_do_under_a_writable_root(workspace, capabilities):
    needs.capability(capabilities, "writableRootfs")
    workspace.commit("echo one > file")
    with refused("invalid_request", mentioning="writable"):
        workspace.open(workspacePath="/srv/app")
    sandbox = workspace.open(workspacePath="/srv/app", rootfs="writable")
    sandbox.run("echo two >> /srv/app/file")
    sandbox.remove()
    assert workspace.read("file") == b"one\ntwo\n"


def test_a_folder_that_is_made_afresh_at_the_path_is_the_one_saved(workspace):
    sandbox = workspace.open(workspacePath="/work/app")
    sandbox.run("touch old")
    sandbox.checkpoint()
    sandbox.run("cd ..; mv app previous; mkdir app; touch app/new")
    sandbox.checkpoint()
    assert workspace.names() == ["new"]


@pytest.mark.local
def test_an_unfit_path_is_refused(api, workspace):
    for path in ("", "app", "/", "/work/", "/work//a", "/work/../etc", "/work/a\0", "/tmp/app",
                 "/memory", "/history/a", "/workspaces"):
        with refused("invalid_request", mentioning="workspacePath"):
            workspace.open(workspacePath=path)
    assert api.names() == []
    workspace.open(workspacePath="/work/a")
