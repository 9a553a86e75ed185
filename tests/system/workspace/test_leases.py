"""One writer at a time, and nothing that another wrote is dropped."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support import trees
from support.client import Problem, refused
from support.wait import until
from support.workspaces import Workspace


def test_a_second_writer_is_told_who_writes_and_what_it_can_do(berth, api, workspace, writer):
    with refused("workspace_in_use", mentioning="'writer'") as problem:
        workspace.open()
    assert problem["status"] == 409 and all(
        way in problem["detail"] for way in ("read-only", "fork", "release"))
    result = berth.attempt("run", "--workspace", "app", "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (125, b"") and b"'writer'" in result.stderr
    assert (api.names(), workspace.describe()["writer"]) == (["writer"], "writer")

    assert workspace.open(name="writer").id == writer.id
    with refused("conflict", mentioning="workspace"):
        api.create(name="writer", workspace="other")
    writer.remove()
    assert workspace.open().run("echo ran") == "ran"


@pytest.mark.local
def test_of_racing_writers_one_gets_the_lease(api, workspace):
    def attempt(_):
        try:
            return workspace.open().name
        except Problem as problem:
            assert problem.document["code"] == "workspace_in_use"

    with ThreadPoolExecutor(8) as pool:
        winners = list(filter(None, pool.map(attempt, range(8))))
    assert winners == api.names() == [workspace.describe()["writer"]]


def test_a_reader_sees_a_version_and_saves_nothing(workspace, writer, capabilities):
    for word in (b"one", b"two"):
        writer.write("file", word)
        writer.checkpoint()
    writer.write("file", b"unsaved")
    reader, older = workspace.open("read-only"), workspace.open("read-only", workspaceVersion=1)
    assert (reader.run("cat file"), older.read("file")) == ("two", b"one")

    for change in (lambda: reader.write("file"), lambda: reader.delete("file"),
                   lambda: reader.mkdir("new"), lambda: reader.chmod("file", "0777"),
                   lambda: reader.move("file", "/work/file")):
        with refused("permission_denied", mentioning="read-only"):
            change()
    reader.write("/work/elsewhere")
    is_enforced = capabilities["readOnlyPaths"]
    assert reader.succeeds("echo edit > file") != is_enforced
    assert any("read-only" in note for note in reader.description["notes"]) != is_enforced

    writer.checkpoint()
    assert older.read("file") == b"one"
    assert not reader.checkpoint()["changed"]
    reader.remove()
    assert (workspace.log(), workspace.describe()["writer"]) == ([3, 2, 1], "writer")


def test_a_forked_sandbox_changes_only_its_own_copy(berth, api, workspace, writer):
    writer.write("file", b"original")
    writer.checkpoint()
    fork = workspace.open("fork", name="trial")
    assert fork.description["privateWorkspace"]
    assert fork.run("cat file; printf forked > file") == "original"
    assert fork.checkpoint()["workspace"] == "sandbox:trial"
    assert Workspace(api, "sandbox:trial").read("file") == b"forked"
    fork.remove()

    assert berth("run", "--workspace", "app@1", "--workspace-mode", "fork", "--",
                 "sh", "-c", "cat file; rm file") == "original"
    assert (workspace.log(), workspace.read("file")) == ([1], b"original")


@pytest.mark.local
def test_a_choice_of_workspace_that_makes_no_sense_is_refused(api, workspace):
    workspace.commit("touch file")
    for code, fields in [
        ("invalid_request", {"workspace": "../app"}),
        ("invalid_request", {"workspace": ""}),
        ("invalid_request", {"workspace": "sandbox:other"}),
        ("invalid_request", {"workspaceMode": "fork"}),
        ("invalid_request", {"workspace": "app", "workspaceMode": "append"}),
        ("invalid_request", {"workspace": "app", "workspaceVersion": 1}),
        ("invalid_request", {"workspace": "app", "workspaceMode": "fork", "workspaceVersion": 0}),
        ("workspace_not_found", {"workspace": "typo", "workspaceMode": "read-only"}),
        ("workspace_not_found", {"workspace": "typo", "workspaceMode": "fork"}),
        ("not_found", {"workspace": "app", "workspaceMode": "read-only", "workspaceVersion": 2}),
        ("not_found", {"workspace": "app", "workspaceMode": "fork", "workspaceVersion": 2}),
    ]:
        with refused(code):
            api.create(**fields)
    assert api.names() == []
    assert [each["name"] for each in api.items("/v1/workspaces", all=True)] == ["app"]


def test_a_commit_from_a_lost_lease_is_a_side_version(berth, workspace, writer):
    writer.write("file", b"base")
    writer.checkpoint()
    berth("workspace", "release", "app")
    successor = workspace.open(name="successor")
    successor.write("file", b"successor's")
    successor.checkpoint()

    writer.write("file", b"late")
    late = writer.checkpoint()
    assert (late["version"], late["side"]) == (3, True) and "lease" in late["notes"][0]
    assert "side version, from 1" in berth("workspace", "log", "app")
    writer.write("file", b"later")
    assert writer.remove()["side"]
    assert (workspace.head(), workspace.describe()["writer"]) == (2, "successor")
    assert successor.read("file") == workspace.read("file") == b"successor's"

    successor.write("file", b"onward")
    assert not successor.remove()["side"]
    workspace.gc(keepVersions=1, keepForMs=0)
    assert [workspace.read("file", version=number) for number in (3, 4)] == [b"late", b"later"]
    workspace.roll_back(4)
    assert workspace.read("file") == b"later"


def test_a_released_lease_is_lost_though_nobody_has_taken_it(broker, workspace, writer):
    writer.write("file")
    workspace.release()
    broker.restart()
    assert writer.checkpoint()["side"]
    again = writer.checkpoint()
    assert (again["side"], again["changed"]) == (True, False)
    assert (workspace.head(), workspace.open().names()) == (0, [])


def test_commits_that_race_with_a_release_never_move_the_head_after_it(workspace, writer):
    def keep_committing():
        for number in range(100_000):
            writer.write("file", b"%d" % number)
            if writer.checkpoint()["side"]:
                return number

    writer.write("file")
    writer.checkpoint()
    with ThreadPoolExecutor(1) as pool:
        last = pool.submit(keep_committing)
        until(lambda: workspace.head() > 3, "commits are under way")
        workspace.release()
        head = workspace.head()
    assert (workspace.head(), workspace.log()[0]) == (head, head + 1)
    assert workspace.read("file", version=head + 1) == b"%d" % last.result()


@pytest.mark.parametrize("command", [("import", "app", "old"), ("rollback", "app@1")],
                         ids=["import", "rollback"])
def test_replacing_the_head_under_a_writer_needs_force_and_loses_nothing(berth, workspace, command):
    berth("workspace", "import", "app", trees.write(berth.cwd / "old", {"file": "old"}))
    writer = workspace.open(name="writer")
    writer.write("file", b"saved")
    writer.checkpoint()
    process = writer.start("printf unsaved > file; touch extra; echo ready; sleep 300")
    process.wait_for("ready")

    result = berth.attempt("workspace", *command)
    assert result.returncode != 0 and b"'writer'" in result.stderr and b"--force" in result.stderr
    assert (workspace.head(), writer.read("file")) == (2, b"unsaved")

    berth("workspace", *command, "--force")
    assert writer.run("ls; cat file") == "file\nold"
    side, head, *_ = workspace.versions()
    assert (side["side"], side["parent"], head["version"]) == (True, 2, workspace.head())
    assert workspace.read("file", version=side["version"]) == b"unsaved"
    assert any("side version app@4" in note for note in workspace.api.get(writer.url)["notes"])

    writer.write("file", b"onward")
    assert not writer.checkpoint()["side"]
    assert (workspace.read("file"), process.describe()["state"]) == (b"onward", "running")


def test_removal_after_a_forced_rollback_does_not_undo_it(workspace):
    workspace.commit("echo one > file", "echo two > file")
    writer = workspace.open()
    writer.write("file", b"unsaved")
    workspace.roll_back(1, force=True)
    assert writer.remove()["side"]
    assert (workspace.read("file"), workspace.read("file", version=4)) == (b"one\n", b"unsaved")


def test_a_writer_that_has_not_started_gets_the_newest_head(workspace):
    workspace.commit("echo one > file", "echo two > file")
    writer = workspace.open()
    workspace.roll_back(1, force=True)
    assert writer.state() == "created"
    assert writer.run("cat file") == "one"
    assert not writer.checkpoint()["changed"]


@pytest.mark.local
@pytest.mark.parametrize("mode", ["write", "read-only"])
def test_a_workspace_in_use_cannot_be_removed(workspace, mode):
    workspace.commit("touch file")
    sandbox = workspace.open(mode, name="user")
    with refused("workspace_in_use", mentioning="'user'"):
        workspace.remove()
    sandbox.remove()
    workspace.remove()
    assert workspace.open().names() == []
