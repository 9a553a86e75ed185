"""`rootfs: writable`."""

import os

import pytest

from support import host, needs
from support.archives import busybox_root, file, oci_layout, tar
from support.client import refused

pytestmark = pytest.mark.native

DOCKERS_CAPABILITIES = 0xa80425fb


@pytest.fixture(autouse=True)
def supported(capabilities):
    needs.capability(capabilities, "writableRootfs")


@needs.root_broker
def test_the_user_is_root_with_dockers_capabilities(api):
    status = host.parse_status(api.create(rootfs="writable").run("cat /proc/self/status"))
    assert status["Uid"] == ["0"] * 4
    assert int(status["CapEff"][0], 16) == int(status["CapBnd"][0], 16) == DOCKERS_CAPABILITIES
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["0"], ["2"])


@needs.root_broker
def test_root_is_unprivileged_on_the_host(api):
    api.create(rootfs="writable").start(["sleep", "300"])
    [process] = host.running("sleep")
    assert "0" not in host.status(process.pid)["Uid"]


def test_changes_to_the_host_image_are_private(api):
    needs.root()
    sandbox = api.create(rootfs="writable")
    path = f"/usr/bin/made-in-{sandbox.id}"
    sandbox.run(f"touch {path} /etc/made; mkdir /made")
    assert sandbox.succeeds(["test", "-e", path])
    assert not os.path.exists(path)
    assert not api.create(rootfs="writable").succeeds(["test", "-e", path])


def test_changes_to_an_imported_image_are_private(api):
    api.import_image("example", tar([*busybox_root(), file("data/a", b"old"), file("data/b")]))
    changed, other = (api.create(image="example", rootfs="writable") for _ in range(2))
    changed.run("echo new > /data/a; chown app /data/a; rm /data/b; rm -r /srv; mkdir /srv")
    assert changed.run("ls /data; cat /data/a; stat -c %U /data/a") == "a\nnew\napp"
    assert other.run("ls /data; cat /data/a") == "a\nb\nold"


@needs.root_broker
def test_all_65536_ids_are_mapped(api):
    sandbox = api.create(rootfs="writable")
    assert sandbox.run("touch file; chown 65535:65534 file; stat -c %u:%g file") == "65535:65534"


def test_the_images_user_is_the_default_and_root_is_on_request(api):
    api.import_image("example", oci_layout(busybox_root(), User="app"))
    sandbox = api.create(image="example", rootfs="writable")
    assert sandbox.run("id -u") == "1234"
    assert not sandbox.succeeds("touch /etc/made")
    sandbox.run("touch /etc/made", user="root")


def test_setuid_programs_work_only_on_a_writable_root(api, probe):
    api.import_image("example", tar([*busybox_root(), file("bin/become-root", probe, 0o4755)]))
    for rootfs, ids in (("writable", "1234 0"), ("readonly", "1234 1234")):
        sandbox = api.create(image="example", rootfs=rootfs, user="app")
        assert sandbox.run(["/bin/become-root", "ids"]) == ids


def test_an_image_whose_user_is_root_is_not_root_on_a_read_only_root(api):
    api.import_image("example", oci_layout(busybox_root(), User="root"))
    assert api.create(image="example").run("id -u") == "10001"


def test_the_operator_can_forbid_it(start_broker):
    api = start_broker({"allow_writable_rootfs": False}).api
    with refused("forbidden", mentioning="allow_writable_rootfs"):
        api.create(rootfs="writable")
    api.create(rootfs="readonly").run(["true"])


@needs.root_broker
def test_a_move_across_mounts_keeps_owners_and_modes(api):
    sandbox = api.create(rootfs="writable")
    describe = "stat -c '%n %u %a' tree tree/tool"
    before = sandbox.run("cd /tmp; mkdir tree; touch tree/tool; chown -R 1234 tree;"
                         f"chmod 2775 tree; chmod 4755 tree/tool; {describe}")
    sandbox.move("/tmp/tree", "tree")
    assert sandbox.run(describe) == before


@needs.root_broker
def test_root_cannot_lose_the_workspace_by_moving_it(api):
    sandbox = api.create(rootfs="writable")
    sandbox.write("file", b"kept")
    for to in ("/workspace/old", "/work/old"):
        with refused("invalid_request", mentioning="mount point"):
            sandbox.move("/workspace", to)
    assert sandbox.read("file") == b"kept"
