"""Reading, comparing and rearranging versions through the API. None of it needs a machine."""

import pytest

from support import data, host
from support.client import refused
from support.sandbox import exact
from support.workspaces import stored_bytes, workspace_names

pytestmark = pytest.mark.local


def test_any_version_is_read_without_a_machine(api, workspace):
    workspace.commit("mkdir src; echo one > src/run; chmod 750 src/run; ln -s src/run link",
                     "echo two > src/run; touch -d @1500000000.25 src/run")
    idle = workspace.open()
    reply = api.request("GET", f"{workspace.url}/files", {"path": "src/run", "version": 1})
    assert (reply.body, reply.headers["Berth-Mode"]) == (b"one\n", "0750")
    assert workspace.read("src/run") == b"two\n"
    assert workspace.list("src") == [{"name": "run", "type": "file", "size": 4, "mode": "0750",
                                      "modifiedAt": "2017-07-14T02:40:00.250Z"}]
    assert workspace.list()[0]["target"] == "src/run"
    assert (idle.state(), host.running("berth-guest")) == ("created", [])


def test_any_name_and_content_can_be_read(workspace, writer):
    contents = {name: name + data.ALL_BYTES for name in data.AWKWARD_NAMES.values()}
    contents.update({b"empty": b"", b"large": b"".join(data.blocks(3 * data.MIB))})
    for name, content in contents.items():
        writer.write(name, content)
    writer.run("truncate -s 2M holes; echo end >> holes")
    contents[b"holes"] = bytes(2 * data.MIB) + b"end\n"
    writer.checkpoint()
    assert [exact(entry, "name") for entry in workspace.list(limit=1)] == sorted(contents)
    assert {name: workspace.read(name) for name in contents} == contents


def test_what_cannot_be_read_says_why(api, workspace):
    workspace.commit("mkdir folder; touch folder/file; ln -s folder link; mkfifo fifo")
    assert workspace.read("folder/file") == b""
    for code, path in [("file_not_found", "absent"), ("file_not_found", "link/file"),
                       ("file_not_found", "../folder/file"), ("is_a_directory", "folder"),
                       ("invalid_request", "link"), ("invalid_request", "fifo")]:
        with refused(code, mentioning=path):
            workspace.read(path)
    with refused("not_a_directory"):
        workspace.list("folder/file")
    with refused("not_found", mentioning="version 2"):
        workspace.read("folder/file", version=2)
    for version in ("-1", "head", "1.0", "9" * 30):
        with refused("invalid_request"):
            workspace.read("folder/file", version=version)
        with refused("invalid_request"):
            api.get(f"{workspace.url}/versions/{version}")


def test_every_route_says_when_there_is_no_such_workspace(api, workspace):
    for call in (workspace.describe, workspace.versions, workspace.list, workspace.changes,
                 workspace.export, workspace.release, workspace.gc, workspace.verify,
                 workspace.remove, lambda: workspace.read("file"), lambda: workspace.fork("new"),
                 lambda: workspace.roll_back(1), lambda: api.get(f"{workspace.url}/patch"),
                 lambda: api.delete(f"{workspace.url}/versions/1")):
        with refused("workspace_not_found", mentioning="'app'"):
            call()
    assert workspace_names(api, all=True) == []


def test_creating_a_workspace_can_be_repeated(api, workspace):
    statuses = [api.request("POST", "/v1/workspaces", body={"name": "app"}).status for _ in "12"]
    assert statuses == [201, 200]
    assert (workspace.head(), workspace.log(), workspace.names()) == (0, [], [])
    for body in ({}, {"name": "a/b"}, {"name": "memory:a"}, {"name": "n" * 64}, {"name": 1},
                 {"name": "a", "fromVersion": 1}, {"name": "a", "colour": "red"}):
        with refused("invalid_request"):
            api.post("/v1/workspaces", body)


def test_workspaces_and_versions_come_in_pages(api, workspace):
    workspace.commit(*(f"touch {number}" for number in range(11)))
    pages = list(api.pages(f"{workspace.url}/versions", limit=4))
    assert [[each["version"] for each in page] for page in pages] == [
        [11, 10, 9, 8], [7, 6, 5, 4], [3, 2, 1]]
    assert api.get(f"{workspace.url}/versions/7") == pages[1][0]

    for name in ("sa", "zz", "t"):
        workspace.fork(name)
    private = [api.create(name=name).description["workspace"] for name in "abcde"]
    assert workspace_names(api, limit=1) == ["app", "sa", "t", "zz"]
    assert workspace_names(api, limit=2, all=True) == ["app", "sa", *private, "t", "zz"]


def test_a_diff_lists_each_change_once_whatever_the_page_size(workspace):
    workspace.commit(
        "mkdir -p a/b gone; touch a/b/{same,edited} a.b gone/file mode time type; ln -s a link",
        r"echo > a/b/edited; echo > a.b; touch a/b/new $'a\xff'; rm -r gone type; chmod +x mode;"
        "touch -d @1 time; mkdir type; touch type/inner; ln -sfn b link")
    expected = [("modified", b"a/b/edited"), ("added", b"a/b/new"), ("modified", b"a.b"),
                ("added", b"a\xff"), ("removed", b"gone"), ("removed", b"gone/file"),
                ("modified", b"link"), ("modified", b"mode"), ("modified", b"type"),
                ("added", b"type/inner")]
    for limit in (1, 3, 1000):
        assert workspace.changes(limit=limit) == expected
    assert ("added", b"gone/file") in workspace.changes(**{"from": 2, "to": 1})
    assert {change for change, _ in workspace.changes(to=1)} == {"added"}
    assert workspace.changes(**{"from": 2}) == []


def test_a_rollback_is_a_new_version(workspace):
    workspace.commit("echo one > file", "echo two > file; touch extra")
    made = workspace.roll_back(1)
    assert (made["version"], made["parent"], made["cause"]) == (3, 2, "rollback")
    third, second, first = workspace.log("digest")
    assert third == first != second
    assert workspace.read("file", version=2) == b"two\n"
    with refused("not_found"):
        workspace.roll_back(4)
    with refused("invalid_request"):
        workspace.roll_back(0)
    assert workspace.open().run("ls; cat file") == "file\none"


def test_a_rollback_or_fork_that_is_repeated_with_its_key_happens_once(api, workspace):
    def post(path, **body):
        return api.request("POST", path, body=body, headers={"Idempotency-Key": "key"}).json

    workspace.commit("touch one", "touch two")
    rollback = f"{workspace.url}/rollback"
    assert post(rollback, version=1) == post(rollback, version=1)
    with refused("conflict"):
        post(rollback, version=2)
    assert workspace.log() == [3, 2, 1]
    fork = {"name": "copy", "from": "app"}
    assert post("/v1/workspaces", **fork) == post("/v1/workspaces", **fork)
    with refused("already_exists"):
        workspace.fork("copy")


def test_a_fork_copies_nothing_and_outlives_its_origin(broker, workspace):
    workspace.commit("head -c 1M /dev/urandom > file", "touch later")
    content, before = workspace.read("file"), stored_bytes(broker)
    fork = workspace.fork("copy", fromVersion=1)
    assert (fork.names(), stored_bytes(broker)) == (["file"], before)
    fork.commit("touch own")
    assert fork.changes(fromWorkspace="app") == [("removed", b"later"), ("added", b"own")]

    workspace.remove()
    fork.gc(keepVersions=1, keepForMs=0)
    assert fork.read("file") == content and fork.verify()["ok"]
    fork.remove()
    assert stored_bytes(broker) == 0
