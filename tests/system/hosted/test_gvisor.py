"""The guest under gVisor, Modal's usual runtime, which lacks some of Linux's system calls."""

import os

import pytest

from support import needs, trees
from support.archives import file, folder, members, symlink, tar
from support.client import refused
from support.previews import Preview, start_dev_server
from support.sandbox import ending
from support.vendors import on
from support.workspaces import Workspace

pytestmark = on("modal")
OWNERS = "find . -printf '%U:%G\\n' | sort -u"


@pytest.fixture
def broker_config(vendor):
    needs.programs("runsc")
    vendor.set(runsc=True)
    return {"allowed_providers": ["modal", "native"]}


def test_commands_run_as_the_user_or_as_root(api):
    sandbox = api.create(rootfs="writable", user="10001")
    assert "gVisor" in sandbox.run(["dmesg"])
    assert sandbox.run("id -u; id -g") == "10001\n10001"
    assert not sandbox.succeeds("touch /etc/made")
    assert sandbox.run("touch /etc/made && id -u", user="root") == "0"
    assert ending(sandbox.exec("exit 3")) == ("exited", 3)


def test_a_terminal_takes_input_and_a_new_size(sandbox):
    with sandbox.stream(["bash", "--norc"], env={"PS1": "prompt> "}, terminal={}) as shell:
        shell.wait_for(b"prompt> ")
        shell.send({"type": "resize", "rows": 40, "cols": 120})
        shell.send(b"stty size\n")
        shell.wait_for(b"40 120\r\n")
        shell.send(b"exit $((6 * 7))\n")
        assert ending(shell.expect("exit")) == ("exited", 42)


def test_a_timeout_kills_the_whole_tree(sandbox):
    bystander = sandbox.start("echo $$; exec sleep 300")
    result = sandbox.exec("setsid sleep 300 & echo $!; sleep 300 & echo $!; wait", timeoutMs=1000)
    assert ending(result) == ("timed_out", 124)
    assert [sandbox.has_process(pid) for pid in result["stdout"].split()] == [False, False]
    bystander.wait_for("\n")
    assert sandbox.has_process(bystander.text())


def test_files_and_folders_go_up_and_down(sandbox):
    content = os.urandom(4 << 20)
    sandbox.write("new/file", content)
    assert sandbox.read("new/file") == content

    sandbox.write_folder("to", tar([folder("a"), symlink("link", "a"), file("a/b/c", b"c")]))
    sandbox.write_folder("to", tar([file("link/through", b"inside")]))
    assert members(sandbox.read_folder("to"))["a/through"][1] == b"inside"
    sandbox.run("ln -s ../new to/out")
    with refused("invalid_request", mentioning="leaves the destination"):
        sandbox.write_folder("to", tar([file("out/through", b"outside")]))
    assert sandbox.names("new") == ["file"]
    assert sandbox.run(OWNERS) == "10001:10001"


def test_root_moves_a_folder_to_another_mount_with_its_owners(api):
    sandbox = api.create(rootfs="writable")
    sandbox.run("mkdir -p /dev/shm/from/inner && chown -R 7:8 /dev/shm/from")
    sandbox.move("/dev/shm/from", "to")
    assert sandbox.run(f"cd to/inner && {OWNERS}") == "7:8"


def test_a_workspace_from_another_provider_is_the_users_and_comes_back_unchanged(api):
    workspace = Workspace(api, "travelling")
    first = workspace.open(provider="native")
    trees.make_awkward(first)
    # Debian's gVisor shows no holes, gives a FIFO no second name, and has no time before 1970.
    first.run("rm -r contents/sparse hard/fifo times/just-before times/1955")
    first.run("rm -r long*")  # The stand-in cannot snapshot so long a path.
    made = trees.describe(first)
    first.remove()

    sandbox = workspace.open()
    assert trees.describe(sandbox) == made
    assert sandbox.run(OWNERS) == "10001:10001"
    assert not sandbox.checkpoint()["changed"]
    assert not sandbox.checkpoint(full=True)["changed"]
    sandbox.run("echo edited >> hard/a")
    left = trees.describe(sandbox)
    sandbox.remove()
    assert workspace.log() == [2, 1]
    assert trees.describe(workspace.open(provider="native")) == left != made


def test_a_port_is_reached(sandbox):
    assert Preview(sandbox, start_dev_server(sandbox)).get().status == 200


def test_egress_is_what_is_granted(api, sandbox, site):
    fetch = f"curl -sf http://{site.host}/"
    assert not sandbox.succeeds(fetch)
    api.request("PUT", f"{sandbox.url}/egress", body={"mode": "allow", "allow": [site.host]})
    assert sandbox.run(fetch) == f"hello from {site.host}"
