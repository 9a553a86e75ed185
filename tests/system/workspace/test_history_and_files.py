"""/history and /files follow the application, and nothing in the sandbox changes them."""

import pytest

from support import host, needs
from support.client import refused
from support.wait import shell_until_exists


class Feed:
    """Either folder. Both get files of the same names."""

    def __init__(self, folder):
        self.path = f"/{folder}"
        self.folder = folder

    def supply(self, sandbox, number, text):
        if self.folder == "history":
            sandbox.api.post(f"{sandbox.url}/history", {"text": text})
        else:
            sandbox.api.request("PUT", f"{sandbox.url}/attachments/{name(number)}", body=text)


def name(number):
    return f"{number:08}-user.md"


@pytest.fixture(params=["history", "files"])
def feed(request):
    return Feed(request.param)


def test_a_command_that_is_running_sees_what_is_added(sandbox, feed):
    path = f"..{feed.path}/{name(1)}"
    reader = sandbox.start(f"{shell_until_exists(path)}; cat {path}")
    feed.supply(sandbox, 1, "news")
    reader.wait_for("news")


def test_file_calls_cannot_change_them(sandbox, feed):
    feed.supply(sandbox, 1, "given")
    sandbox.write("spare")
    changes = [
        lambda folder: sandbox.write(f"{folder}/{name(1)}", b"forged"),
        lambda folder: sandbox.chmod(f"{folder}/{name(1)}", "0666"),
        lambda folder: sandbox.move(f"{folder}/{name(1)}", "taken"),
        lambda folder: sandbox.move("spare", f"{folder}/new"),
        lambda folder: sandbox.mkdir(f"..{folder}/./inner"),
        lambda folder: sandbox.write_folder(folder, sandbox.read_folder("/workspace")),
        lambda folder: sandbox.delete(folder + "/" + sandbox.names(folder)[-1], recursive=True),
    ]
    for change in changes:
        with refused("permission_denied", mentioning="read-only"):
            change(feed.path)
        change("/work")
    assert sandbox.run("grep -H . *", cwd=feed.path) == f"{name(1)}:given"


@pytest.mark.native
@pytest.mark.parametrize("rootfs", ["readonly", "writable"])
def test_commands_cannot_change_them(api, capabilities, feed, rootfs):
    if rootfs == "writable":
        needs.capability(capabilities, "writableRootfs")
        needs.root()  # For the host image.
    sandbox = api.create(rootfs=rootfs)
    feed.supply(sandbox, 1, "given")
    sandbox.run(f"cp {feed.path}/* /work")
    for script in ("chmod u+w 0*", "echo x | tee 0*", "ln 0* /work/link", "touch new", "rm 0*"):
        assert not sandbox.succeeds(script, cwd=feed.path), script
        assert sandbox.succeeds(script, cwd="/work"), script
    assert not sandbox.succeeds(f"mv {feed.path} /moved")
    sandbox.run(f"ln -s {feed.path} way-in")
    with refused("permission_denied"):
        sandbox.write("way-in/new")
    assert sandbox.run("grep -H . *", cwd=feed.path) == f"{name(1)}:given"


@pytest.mark.local
def test_what_a_command_changes_never_syncs_back(api, sandbox, feed):
    feed.supply(sandbox, 1, "one")
    feed.supply(sandbox, 2, "two")
    sandbox.run(f"rm -f *; echo forged | tee {name(1)} extra", cwd=feed.path)
    sandbox.checkpoint()
    assert api.get(f"/v1/workspaces/{feed.folder}:{sandbox.name}")["version"] == 2
    feed.supply(sandbox, 3, "three")
    assert sandbox.run("grep -h . *", cwd=feed.path) == "one\ntwo\nthree"


def test_adding_to_a_sandbox_whose_machine_is_gone_starts_none(broker, sandbox, feed):
    feed.supply(sandbox, 1, "one")
    sandbox.run(["true"])
    broker.stop()
    broker.kill_machine(sandbox)
    broker.start()
    feed.supply(sandbox, 2, "two")
    assert host.running("berth-guest") == []
    assert sandbox.run("cat *", cwd=feed.path) == "onetwo"


def test_they_are_one_sandboxes_own_and_go_with_it(api, feed):
    first = api.create(name="dev", agent="coder", workspace="app")
    feed.supply(first, 1, "private")
    assert first.names(feed.path) == [name(1)]
    assert api.create(agent="coder").names(feed.path) == []
    assert first.remove()["files"] == 0
    with refused("workspace_not_found"):
        api.get(f"/v1/workspaces/{feed.folder}:dev")
    assert api.create(name="dev", agent="coder", workspace="app").names(feed.path) == []
