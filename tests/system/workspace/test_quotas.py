"""A quota refuses a commit, and keeps the machine and its files."""

import pytest

from support import data, trees
from support.client import refused
from support.wait import until
from support.workspaces import stored_bytes, workspace_names

QUOTA = {"max_size": "1MiB", "max_files": 20}
TOO_MUCH = "head -c 2M /dev/urandom > large; echo work > small"


@pytest.fixture
def broker_config():
    return {"workspaces": QUOTA}


@pytest.mark.parametrize("fill, exceed, limit", [
    ("head -c 1M /dev/urandom > file", "echo > extra", "1.0 MiB"),
    ("touch {1..20}", "mkdir extra", "20"),
], ids=["bytes", "files"])
def test_a_commit_over_the_quota_is_refused_until_it_fits(workspace, writer, fill, exceed, limit):
    writer.run(fill)
    assert writer.checkpoint()["version"] == 1
    process = writer.start(f"{exceed}; echo ready; sleep 300")
    process.wait_for("ready")
    for call in (writer.checkpoint, writer.remove):
        with refused("quota_exceeded", mentioning=limit) as problem:
            call()
        assert problem["status"] == 413 and ".berthignore" in problem["detail"]
    assert (workspace.log(), process.describe()["state"]) == ([1], "running")

    writer.run("mv extra $HOME; chmod 700 ./*")
    assert writer.checkpoint()["version"] == 2
    assert workspace.verify()["ok"]


def test_what_is_ignored_and_holes_do_not_count(workspace, writer):
    writer.run(f"{TOO_MUCH}; truncate -s 1G sparse")
    with refused("quota_exceeded"):
        writer.checkpoint()
    writer.write(".berthignore", b"large")
    writer.checkpoint()
    assert workspace.read("small") == b"work\n"


def test_a_refused_commit_leaves_no_bytes_for_good(broker, workspace, writer):
    writer.run("head -c 40M /dev/urandom > large")
    with refused("quota_exceeded"):
        writer.checkpoint()
    assert stored_bytes(broker) < 4 * data.MIB
    assert workspace.gc()["storedBytes"] == 0


def test_a_run_over_the_quota_fails_and_its_sandbox_is_kept(broker, berth, api, workspace):
    result = berth.attempt("run", "--workspace", "app", "--", "sh", "-c", TOO_MUCH)
    [name] = api.names()
    assert result.returncode == 125 and name.encode() in result.stderr
    assert b"not saved" in result.stderr

    broker.restart()
    kept = api.sandbox(name)
    kept.run("rm large")
    kept.remove()
    assert workspace.read("small") == b"work\n"


def test_the_stream_of_such_a_run_ends_with_the_problem(api):
    with api.websocket("/v1/run") as stream:
        stream.send({"sandbox": {"workspace": "app"}, "command": {"command": TOO_MUCH}})
        stream.wait_until_closed()
    assert (stream.latest["exit"]["exitCode"], stream.latest["unsaved"]["code"]) == (
        0, "quota_exceeded")
    assert "saved" not in stream.latest


def test_rm_gives_up_unsaved_files_only_with_force(berth, api, workspace, writer):
    writer.run(TOO_MUCH)
    for command in ("checkpoint", "rm"):
        result = berth.attempt(command, "writer")
        assert result.returncode != 0 and b"not saved" in result.stderr
    assert b"--force" in result.stderr and writer.read("small") == b"work\n"

    result = berth.attempt("rm", "--force", "writer")
    assert result.returncode == 0 and b"not saved" in result.stderr
    assert api.names() == [] and workspace.open().names() == []


def test_a_private_workspace_over_the_quota_does_not_hold_up_removal(api, sandbox):
    sandbox.run(TOO_MUCH)
    with refused("quota_exceeded"):
        sandbox.checkpoint()
    sandbox.remove()
    assert api.names() == []


@pytest.mark.parametrize("broker_config", [{"workspaces": {**QUOTA, "commit_interval": "20ms"}}],
                         ids=["timer"])
def test_a_timed_commit_that_is_refused_shows_in_the_sandboxs_notes(api, workspace, writer):
    def is_noted():
        return any("not saved" in note for note in api.get(writer.url)["notes"])

    writer.run(TOO_MUCH)
    until(is_noted, "the refusal is noted")
    writer.run("rm large")
    until(lambda: workspace.names() == ["small"], "the rest is committed")
    until(lambda: not is_noted(), "the note is gone")


@pytest.mark.local
def test_an_import_over_the_quota_makes_nothing(berth, api):
    folder = trees.write(berth.cwd / "in", {"small": "text"})
    (folder / "large").write_bytes(b"".join(data.blocks(16 * data.MIB)))
    result = berth.attempt("workspace", "import", "app", "in")
    assert result.returncode != 0 and b"1.0 MiB" in result.stderr
    assert workspace_names(api) == []
    (folder / "large").unlink()
    berth("workspace", "import", "app", "in")
