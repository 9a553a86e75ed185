"""The broker holds an agent's sandboxes to the policy and the size limit of each folder."""

import pytest

from support.client import refused


def configure(api, **folders):
    return api.request("PUT", "/v1/agents/coder", body=folders).json


def saved_names(api, folder="memory"):
    return [entry["name"] for entry in api.items(f"/v1/workspaces/{folder}:coder/files/list")]


def refused_paths(report):
    return [refusal["path"] for refusal in report["memory"]["refused"]]


@pytest.mark.native
def test_settings_change_only_what_is_given(api, berth):
    berth("agent", "set", "coder", "--skills", "review", "--memory-size", "1KiB")
    berth("agent", "set", "coder", "--memory", "read-only")
    for bad in ({"policy": "readonly"}, {"maxBytes": 0}, {"maxBytes": (64 << 20) + 1}):
        with refused("invalid_request", mentioning=next(iter(bad))):
            configure(api, memory={"policy": "write"}, skills=bad)
    [agent] = berth.json("agent", "ls")
    assert [(agent[name]["policy"], agent[name]["maxBytes"]) for name in ("memory", "skills")] == [
        ("read-only", 1024), ("review", 64 << 20)]


@pytest.mark.native
def test_a_read_only_folder_is_mounted_so(api):
    configure(api, skills={"policy": "read-only"})
    sandbox = api.create(agent="coder")
    assert sandbox.succeeds("touch /memory/new") and not sandbox.succeeds("touch /skills/new")
    sandbox.write("/memory/written")
    with refused("permission_denied"):
        sandbox.write("/skills/written")


def test_a_read_only_folder_still_follows_imports(api, berth):
    configure(api, skills={"policy": "read-only"})
    sandbox = api.create(agent="coder")
    assert sandbox.names("/skills") == []
    (berth.cwd / "build.md").write_text("make")
    berth("workspace", "import", "skills:coder", ".")
    assert sandbox.read("/skills/build.md") == b"make"
    assert sandbox.checkpoint()["skills"]["refused"] == []


def test_read_only_undoes_and_reports_the_writes_of_a_running_sandbox(api):
    sandbox = api.create(agent="coder")
    sandbox.run("echo old > edited; echo old > deleted", cwd="/memory")
    sandbox.checkpoint()
    configure(api, memory={"policy": "read-only"})
    sandbox.run("echo new > edited; rm deleted; mkdir in; touch in/added ../skills/allowed",
                cwd="/memory")

    report = sandbox.checkpoint()
    assert refused_paths(report) == ["deleted", "edited", "in/added"]
    assert all("read-only" in note for note in report["notes"]) and len(report["notes"]) == 3
    assert (report["memory"]["version"], saved_names(api, "skills")) == (1, ["allowed"])
    assert sandbox.run("grep . *", cwd="/memory") == "deleted:old\nedited:old"
    assert sandbox.checkpoint()["notes"] == []

    configure(api, memory={"policy": "write"})
    sandbox.write("/memory/later")
    sandbox.checkpoint()
    assert saved_names(api) == ["deleted", "edited", "later"]


def test_review_holds_a_running_sandboxes_changes_until_the_policy_is_write(api):
    sandbox = api.create(agent="coder")
    sandbox.write("/memory/fact")
    configure(api, memory={"policy": "review"})
    assert "pendingChange" in sandbox.checkpoint()["memory"]
    assert saved_names(api) == []

    configure(api, memory={"policy": "write"})
    assert "pendingChange" not in sandbox.checkpoint()["memory"]
    assert (saved_names(api), api.items("/v1/agents/coder/changes")) == (["fact"], [])


def test_a_waiting_change_outlasts_a_turn_to_read_only(api):
    configure(api, memory={"policy": "review"})
    sandbox = api.create(agent="coder")
    sandbox.write("/memory/fact")
    change = sandbox.checkpoint()["memory"]["pendingChange"]
    configure(api, memory={"policy": "read-only"})
    sandbox.checkpoint()
    assert sandbox.names("/memory") == []
    api.post(f"/v1/agents/coder/changes/{change}/approve")
    assert sandbox.names("/memory") == ["fact"]


def test_changes_over_the_size_limit_are_refused_until_they_fit(api):
    configure(api, memory={"maxBytes": 1000})
    sandbox = api.create(agent="coder")
    sandbox.write("/memory/fits", b"x" * 1000)
    sandbox.write("/memory/over", b"y")
    sandbox.write("/skills/unlimited", b"z" * 2000)
    report = sandbox.checkpoint()
    assert refused_paths(report) == ["fits", "over"]
    assert "1000 B" in report["memory"]["refused"][0]["reason"]
    assert (saved_names(api), saved_names(api, "skills")) == ([], ["unlimited"])

    sandbox.delete("/memory/over")
    assert refused_paths(sandbox.checkpoint()) == []
    assert saved_names(api) == ["fits"]


@pytest.mark.native
def test_the_limit_is_on_what_all_sandboxes_save_together(api):
    configure(api, memory={"maxBytes": 1000})
    first, second = api.create(agent="coder"), api.create(agent="coder")
    first.write("/memory/first", b"1" * 600)
    second.write("/memory/second", b"2" * 600)
    assert refused_paths(first.checkpoint()) == []
    assert refused_paths(second.checkpoint()) == ["second"]
    second.write("/memory/second", b"2" * 400)
    assert refused_paths(second.checkpoint()) == []
    assert saved_names(api) == second.names("/memory") == ["first", "second"]


@pytest.mark.native
def test_a_folder_over_a_lowered_limit_may_shrink_but_not_grow(api):
    sandbox = api.create(agent="coder")
    sandbox.write("/memory/fact", b"x" * 3000)
    sandbox.checkpoint()
    configure(api, memory={"maxBytes": 1000})
    sandbox.write("/memory/fact", b"x" * 3001)
    assert refused_paths(sandbox.checkpoint()) == ["fact"]
    sandbox.write("/memory/fact", b"x" * 2000)
    assert sandbox.checkpoint()["memory"]["sizeBytes"] == 2000


@pytest.mark.native
def test_the_operator_limits_the_number_of_files(start_broker):
    api = start_broker({"agents": {"max_files": 2}}).api
    sandbox = api.create(agent="coder")
    sandbox.run("touch a b", cwd="/memory")
    assert refused_paths(sandbox.checkpoint()) == []
    sandbox.write("/memory/c")
    assert refused_paths(sandbox.remove()) == ["c"]
    assert (api.names(), saved_names(api)) == ([], ["a", "b"])


@pytest.mark.native
def test_run_and_import_tell_of_the_size_limit(api, berth):
    berth("agent", "set", "coder", "--memory-size", "10")
    result = berth.attempt("run", "--agent", "coder", "--", "sh", "-c", "seq 99 > ../memory/long")
    assert result.returncode == 0 and b"'/memory/long' was refused" in result.stderr
    (berth.cwd / "long").write_text("x" * 11)
    result = berth.attempt("workspace", "import", "memory:coder", ".")
    assert result.returncode == 125 and b"quota" in result.stderr
    assert saved_names(api) == []
