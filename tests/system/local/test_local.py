"""The local provider isolates nothing, says so, and is only ever used on purpose."""

import os

import pytest

from support.client import refused

pytestmark = pytest.mark.local


def test_it_says_that_it_isolates_nothing(api, sandbox, capabilities):
    assert (capabilities["isolation"], capabilities["egressModes"]) == ("none", ["open"])
    for notes in (sandbox.description["notes"], api.provider()["notes"]):
        assert any("isolat" in note for note in notes)
    assert sandbox.description["egress"] == {"mode": "open"}
    assert sandbox.description["settings"] == {}


def test_the_cli_passes_the_warning_on(berth):
    assert b"isolat" in berth.attempt("create", "box").stderr


def test_commands_run_on_the_host_as_the_brokers_user(sandbox, scratch):
    (scratch / "on-host").write_text("visible")
    assert sandbox.run(f"id -u; cat {scratch}/on-host") == f"{os.getuid()}\nvisible"


def test_workspace_and_work_map_to_the_sandboxs_folder(broker, sandbox):
    folder = broker.home / "local" / sandbox.id
    assert sandbox.run("pwd; echo $HOME").split() == [f"{folder}/workspace", f"{folder}/work"]
    assert sandbox.run("pwd", cwd="/work") == f"{folder}/work"
    for name in ("workspace", "work"):
        sandbox.write(f"/{name}/file", name.encode())
        assert (folder / name / "file").read_text() == name


def test_a_path_that_only_begins_like_workspace_is_not_mapped(sandbox):
    sandbox.write("/workspace/file")
    sandbox.run("mkdir ../work-of-berth-test; touch ../work-of-berth-test/file")
    with refused("file_not_found"):
        sandbox.stat("/work-of-berth-test/file")


def test_it_is_refused_unless_the_operator_allows_it(start_broker):
    api = start_broker({"sandbox_provider": "native"}).api
    assert [each["name"] for each in api.items("/v1/providers")] == ["native"]
    with refused("forbidden", mentioning="allowed_providers"):
        api.create(provider="local")

    api = start_broker({"sandbox_provider": "native", "allowed_providers": ["native", "local"]}).api
    assert api.create(provider="local").run("echo hi") == "hi"


def test_a_writable_root_is_refused(api):
    with refused("unsupported"):
        api.create(rootfs="writable")
