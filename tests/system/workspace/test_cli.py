"""`berth workspace`."""

import pytest

from support import trees
from support.wait import DEADLINE
from support.workspaces import workspace_names

pytestmark = pytest.mark.local


@pytest.fixture
def cli(berth):
    """Runs `berth workspace`, where `app` has two versions."""
    def run(*arguments):
        return berth("workspace", *arguments)

    run("import", "app", trees.write(berth.cwd / "v1", {"src/main": "one\n", "old": ""}))
    run("import", "app", trees.write(berth.cwd / "v2", {"src/main": "two\n", "new": ""}))
    return run


def rows(table):
    header, *lines = table.splitlines()
    return header.split(), [line.split() for line in lines]


def test_import_says_whether_it_made_a_version(cli):
    assert cli("import", "app", "v2") == "app@2  unchanged, 3 files, 4 B\n"
    assert cli("import", "app", "v1") == "app@3  saved, 3 files, 4 B\n"


def test_an_empty_folder_can_be_imported_and_exported(berth, workspace):
    (berth.cwd / "empty").mkdir()
    berth("workspace", "import", "app", "empty")
    berth("workspace", "export", "app", "new/nested")
    assert (workspace.head(), list((berth.cwd / "new/nested").iterdir())) == (1, [])


def test_export_and_cat_take_the_head_or_a_version(berth, cli):
    for name, origin, text in ("app", "v2", "two\n"), ("app@1", "v1", "one\n"):
        cli("export", name, name)
        assert trees.describe(berth.cwd / name) == trees.describe(berth.cwd / origin)
        assert cli("cat", name, "src/main") == text


def test_ls_lists_workspaces_or_files(berth, api, cli, writer):
    api.create(name="dev")
    header, [row] = rows(cli("ls"))
    assert header == ["NAME", "VERSION", "FILES", "SIZE", "WRITER", "UPDATED"]
    assert row[:6] == ["app", "2", "3", "4", "B", "writer"]
    assert [row[0] for row in rows(cli("ls", "--all"))[1]] == ["app", "sandbox:dev"]
    assert berth.json("workspace", "ls") == api.items("/v1/workspaces")
    assert [row[-1] for row in rows(cli("ls", "app@1"))[1]] == ["old", "src/"]
    assert [each["name"] for each in berth.json("workspace", "ls", "app", "src")] == ["main"]


def test_log_shows_rollbacks_and_forks(berth, workspace, cli):
    assert cli("rollback", "app@1") == "app@3\n"
    assert cli("fork", "app@2", "copy") == "copy\n"
    assert [row[0] for row in rows(cli("log", "app"))[1]] == ["3", "2", "1"]
    assert "to version 1" in cli("log", "app") and "from app@2" in cli("log", "copy")
    assert berth.json("workspace", "log", "app") == workspace.versions()
    assert (cli("cat", "app", "src/main"), cli("cat", "copy", "src/main")) == ("one\n", "two\n")


def test_diff_compares_with_the_parent_another_version_or_another_workspace(cli):
    forward, backward = "A new\nD old\nM src/main\n", "D new\nA old\nM src/main\n"
    cli("import", "other", "v1")
    assert cli("diff", "app", "--names") == cli("diff", "app@1", "app", "--names") == forward
    assert cli("diff", "app@2", "app@1", "--names") == backward
    assert cli("diff", "app", "other", "--names") == backward
    assert cli("diff", "app@1", "--names") == "A old\nA src/\nA src/main\n"
    assert "--- a/src/main\n+++ b/src/main\n@@ -1 +1 @@\n-one\n+two\n" in cli("diff", "app")
    assert cli("diff", "app@1", "other") == ""


def test_names_and_texts_cannot_drive_the_terminal(berth):
    escape = "\x1b[2J"
    berth("workspace", "import", "app", trees.write(berth.cwd / "in", {escape: f"{escape}end\n"}))
    assert escape not in berth("workspace", "ls", "app") + berth("workspace", "diff", "app",
                                                                 "--names")
    assert escape.encode() not in berth.on_terminal("workspace", "diff", "app").wait_for(b"end")
    assert escape in berth("workspace", "diff", "app")


def test_gc_and_verify_take_some_workspaces_or_all(berth, workspace, cli):
    cli("fork", "app", "copy")
    assert [line.split()[:2] for line in cli("verify").splitlines()] == [
        ["app:", "ok,"], ["copy:", "ok,"]]
    assert berth.json("workspace", "verify", "app")[0]["versions"] == 2
    assert cli("gc").count("dropped 0 versions") == 2
    assert cli("gc", "app", "--keep-versions", "1", "--keep-for", "0").startswith(
        "app: dropped 1 version,")
    assert workspace.log() == [2]


def test_rm_removes_versions_and_workspaces_and_goes_on_after_a_failure(berth, api, workspace, cli):
    cli("rm", "app@1")
    assert workspace.log() == [2]
    cli("rm", "--force", "absent", "app@1")
    assert berth.attempt("workspace", "rm", "absent", "app").returncode != 0
    assert workspace_names(api) == []


def test_on_a_terminal_rm_asks_first(berth, api, cli):
    for answer, left in (b"n\n", ["app"]), (b"yes\n", []):
        terminal = berth.on_terminal("workspace", "rm", "app")
        terminal.wait_for(b"[y/N] ")
        terminal.type(answer)
        assert (terminal.process.wait(DEADLINE), workspace_names(api)) == (len(left), left)


def test_bad_input_is_explained_and_changes_nothing(berth, api, workspace, cli):
    before = workspace.versions()
    for line, clue in {
        "import app absent": "absent", "import app v1/old": "v1/old", "import app": "DIR",
        "import a/b v1": "name", "import app@1 v1": "name", "import sandbox:x v1": "sandbox:x",
        "export absent out": "absent", "export app@9 out": "version 9", "export app v1": "empty",
        "export app v1/old": "v1/old", "export app@x out": "@NUMBER", "export @1 out": "@NUMBER",
        "ls absent": "absent", "ls app nowhere": "nowhere", "ls app new": "not a folder",
        "cat app src": "folder", "cat app old": "old", "cat app@-1 new": "@NUMBER",
        "cat app": "PATH", "log absent": "absent", "diff app@9": "version 9",
        "diff absent app": "absent", "rollback app": "app@", "rollback app@9": "version 9",
        "rollback app@0": "version", "fork app app": "already", "fork app a:b": "name",
        "fork app@9 copy": "version 9", "fork absent copy": "absent", "release absent": "absent",
        "rm absent": "absent", "rm app@2": "head", "rm app@0": "version", "rm app@": "@NUMBER",
        "gc absent": "absent", "gc --keep-versions 0": "above zero",
        "gc --keep-for soon": "duration", "verify absent": "absent", "nonsense": "nonsense",
    }.items():
        result = berth.attempt("workspace", *line.split())
        assert result.returncode != 0 and result.stdout == b"", line
        assert clue in result.stderr.decode(), line
    assert (workspace_names(api, all=True), workspace.versions()) == (["app"], before)
    assert sorted(path.name for path in berth.cwd.iterdir()) == ["v1", "v2"]
