"""What a sandbox looks like from inside, and from the host."""

import os
from pathlib import Path

import pytest

from support import host, needs
from support.client import refused

pytestmark = pytest.mark.native

NAMESPACES = ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup")


def test_identity_and_folders(sandbox):
    assert sandbox.run("id -u; id -un; id -G; uname -n; echo $HOME; pwd -P").split() == [
        "10001", "sandbox", "10001", "sandbox", "/work", "/workspace"]


def test_the_description_gives_the_defaults(sandbox):
    described = sandbox.description
    assert (described["image"], described["rootfs"]) == ("host", "readonly")
    assert (described["egress"], described["workingDirectory"]) == ({"mode": "off"}, "/workspace")


def test_run_by_root_the_provider_has_every_protection(sandbox, capabilities):
    needs.root()
    assert capabilities["isolation"] == "namespaces"
    for name in ("images", "writableRootfs", "switchUser", "survivesOutOfMemory"):
        assert capabilities[name], name
    assert sandbox.description["settings"] == {
        "cpuCores": 1.5, "memoryMib": 2048, "maxProcesses": 512}


def test_every_namespace_is_the_sandboxs_own(api):
    links = [f"/proc/self/ns/{name}" for name in NAMESPACES]
    seen = [os.readlink(link) for link in links]
    for _ in range(2):
        seen += api.create().run(["readlink", *links]).split()
    assert len(set(seen)) == 3 * len(NAMESPACES)


def test_only_the_sandboxs_processes_are_visible(api, sandbox):
    api.create().start(["sleep", "300"])
    sandbox.start(["tail", "-f", "/dev/null"])
    programs = set(sandbox.run("cat /proc/[0-9]*/comm 2> /dev/null; true").split())
    assert "tail" in programs and not {"sleep", "berthd"} & programs


def test_host_ids_are_unprivileged_and_differ_per_sandbox(api):
    needs.root()
    for _ in range(3):
        api.create().start(["sleep", "300"])
    for field in ("Uid", "Gid"):
        ids = {int(host.status(each.pid)[field][0]) for each in host.running("sleep")}
        assert len(ids) == 3 and min(ids) > 65535
        for guest in host.running("berth-guest"):
            assert "0" not in host.status(guest.pid)[field]


def test_host_ids_stay_distinct_after_a_restart(broker, api):
    needs.root()
    api.create().start(["sleep", "300"])
    broker.restart()
    api.create().start(["sleep", "300"])
    assert len({host.status(each.pid)["Uid"][0] for each in host.running("sleep")}) == 2


def test_tmp_is_on_disk_and_private(api, sandbox):
    sandbox.run("touch /tmp/mine /dev/shm/mine")
    assert sandbox.names("/tmp") == ["mine"]
    assert api.create().run("find /tmp /dev/shm -mindepth 1") == ""
    assert sandbox.run("stat -fc %i /tmp") == sandbox.run("stat -fc %i /workspace")


def test_a_file_moves_between_the_writable_mounts(sandbox):
    sandbox.write("file", b"content", mode="0750")
    sandbox.move("file", "/tmp/file")
    sandbox.move("/tmp/file", "/dev/shm/file")
    assert sandbox.run("stat -c %a /dev/shm/file; cat /dev/shm/file") == "750\ncontent"
    assert sandbox.names("/tmp") == sandbox.names() == []


def test_dev_has_the_harmless_devices_only(sandbox):
    devices = set(sandbox.run("find /dev/* -maxdepth 0 -xtype b,c -printf '%f\n'").split())
    harmless = {"null", "zero", "full", "random", "urandom", "tty", "ptmx"}
    assert harmless <= devices <= harmless | {"stdin"}
    assert sandbox.run("echo x > /dev/null; head -c 3 /dev/urandom | wc -c") == "3"


def test_the_host_image_has_the_hosts_programs_and_a_made_up_etc(sandbox):
    assert sandbox.read("/usr/bin/env") == Path("/usr/bin/env").read_bytes()
    assert sandbox.run("getent passwd sandbox | cut -d: -f3,6") == "10001:/work"
    assert sandbox.run("cut -d: -f1 /etc/passwd").split() == ["root", "user", "nobody", "sandbox"]
    assert sandbox.run("getent hosts localhost sandbox | wc -l") == "2"
    assert sandbox.run("echo a b | awk '{print $2}'") == "b"


def test_the_host_image_has_no_homes_or_secrets(broker, sandbox):
    assert sandbox.succeeds("test -e /etc/passwd")
    for path in ("/etc/shadow", "/etc/sudoers.d", "/etc/ssh", "/etc/ssl/private", broker.home):
        assert not sandbox.succeeds(["test", "-e", str(path)]), path
    assert sandbox.run("find /root /home /var/log /run -type f,s 2> /dev/null; true") == ""


@pytest.mark.parametrize("name", ["with space, comma:colon", "long" * 40], ids=["odd", "long"])
def test_berth_home_may_have_any_name(start_broker, broker, scratch, name):
    (scratch / name).mkdir()
    other = start_broker(home=scratch / name)
    sandbox = other.api.create()
    sandbox.run("touch file")
    other.restart()
    assert sandbox.run("ls") == "file"


def test_a_sandbox_may_have_256_terminals(sandbox):
    sandbox.start(["python3", "-c", "import os, time; [os.open('/dev/ptmx', os.O_RDWR) for _ in "
                   "range(255)]; print('held', flush=True); time.sleep(300)"]).wait_for("held")
    sandbox.start("sleep 300", terminal={})
    with refused("busy", mentioning="terminals"):
        sandbox.start("sleep 300", terminal={})
