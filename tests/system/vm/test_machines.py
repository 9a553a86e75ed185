"""What is particular to a VM: its kernel, its QEMU, its root and its disk."""

import os
from pathlib import Path

import pytest

from support import archives, checking, host, needs, trees
from support.client import refused
from support.members import add_member
from support.workspaces import Workspace

pytestmark = pytest.mark.vm

BOTH = {"allowed_providers": ["vm", "native"]}


def test_without_a_kernel_the_refusal_names_the_command_that_gets_one(start_broker, scratch):
    (scratch / "bare").mkdir()
    config = {"providers": {"vm": {"kernel": str(scratch / "boot/vmlinuz-1")}}}
    api = start_broker(config, home=scratch / "bare").api
    with refused("unavailable", mentioning="berth setup vm"):
        api.create()
    with refused("unavailable", mentioning="providers.vm.kernel"):
        api.post("/v1/providers/vm/setup")
    (scratch / "bare/vm").rmdir()


def test_it_has_a_kernel_of_its_own_and_says_how_it_runs(vm_stock, sandbox):
    assert f"Linux {sandbox.run('uname -r')}" == vm_stock.findings["kernel"]["detail"]
    boot_id = "/proc/sys/kernel/random/boot_id"
    assert sandbox.run(["cat", boot_id]) != Path(boot_id).read_text().strip()

    has_kvm = "kvm" in host.guest(sandbox).argv
    assert has_kvm == (vm_stock.findings["accelerator"]["verdict"] == "ok")
    assert has_kvm != any("emulated" in note for note in sandbox.description["notes"])


def test_qemu_is_unprivileged_and_confined_and_has_no_network_device(broker, api):
    sandbox = api.create(rootfs="writable", egress={"mode": "open"})
    assert sandbox.run("ls /sys/class/net") == "lo"
    assert "0x02" not in sandbox.run("cut -c1-4 /sys/bus/pci/devices/*/class")  # A network card's.

    qemu = host.guest(sandbox).pid
    status = host.status(qemu)
    assert "0" not in status["Uid"]
    assert {int(status[name][0], 16) for name in ("CapEff", "CapPrm", "CapBnd")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
    if os.geteuid() == 0:
        for kind in "net", "mnt", "pid", "user":
            assert os.readlink(f"/proc/{qemu}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
        assert os.path.exists(f"/proc/{qemu}/root/usr/bin")
        assert not os.path.exists(f"/proc/{qemu}/root{broker.home}")


def test_root_is_real_only_with_a_writable_root(api):
    mount = "mount -t tmpfs none /mnt && unshare --net true"
    rooted, hardened = api.create(rootfs="writable"), api.create()
    assert rooted.succeeds(mount) and not hardened.succeeds(mount)
    assert rooted.succeeds("test -b /dev/vdc") and not hardened.succeeds("test -b /dev/vdc")

    rooted.run("echo mine > /etc/hostname")
    assert hardened.run("cat /etc/hostname") == "sandbox"
    rooted.stop()
    assert rooted.run("cat /etc/hostname") == "mine"


def test_a_stop_flushes_and_ends_qemu_and_empties_tmp(sandbox):
    sandbox.run("echo a > file; echo b > /work/file; touch /tmp/file")
    sandbox.stop()
    assert host.guests() == []
    assert sandbox.run("cat file /work/file; ls /tmp") == "a\nb"


def test_a_killed_vm_loses_no_committed_file(broker, sandbox):
    sandbox.run("seq 100000 > file")
    sandbox.checkpoint()
    broker.kill_machine(sandbox)
    with refused("machine_lost"):
        sandbox.run(["true"])
    assert sandbox.run("wc -l < file") == "100000"


def test_a_kernel_panic_is_a_lost_machine(api):
    sandbox = api.create(rootfs="writable")
    with refused("machine_lost"):
        sandbox.run("touch kept; sync; echo c > /proc/sysrq-trigger")
    assert sandbox.names() == ["kept"]


def test_a_full_disk_can_be_stopped_started_and_emptied(api):
    sandbox = api.create(settings={"diskMib": 32})
    assert "No space left" in sandbox.exec("cat /dev/zero > /work/big")["stderr"]
    assert 30 << 20 < sandbox.stat("/work/big")["size"] <= 32 << 20
    sandbox.stop()
    sandbox.run("rm /work/big; head -c 16M /dev/zero > /work/small")


@pytest.mark.full
def test_swap_holds_what_memory_cannot(api, probe):
    def can_touch_96_mib(**settings):
        sandbox = api.create(settings={"memoryMib": 64, **settings})
        sandbox.write("probe", probe, mode="0755")
        return sandbox.exec(["./probe", "touch", "96"])["reason"] == "exited"

    assert can_touch_96_mib(swapMib=128) and not can_touch_96_mib()
    with refused("invalid_request", mentioning="4 times"):
        api.create(settings={"memoryMib": 64, "swapMib": 257})


@pytest.mark.full
def test_a_workspace_moves_from_native_to_vm_and_back_unchanged(start_broker):
    api = start_broker(BOTH).api

    def visit(provider, change):
        sandbox = api.create(provider=provider, image="base", workspace="moving")
        found = trees.describe(sandbox)
        change(sandbox)
        left = trees.describe(sandbox)
        sandbox.remove()
        return found, left

    _, made = visit("native", trees.make_awkward)
    head = Workspace(api, "moving").head()
    assert visit("vm", lambda sandbox: None) == (made, made)
    assert Workspace(api, "moving").head() == head
    _, edited = visit("vm", lambda sandbox: sandbox.run("mv contents moved; ln -s moved link"))
    assert visit("native", lambda sandbox: None)[0] == edited != made


def test_one_import_serves_both_and_its_disk_goes_with_it(start_broker):
    broker = start_broker(BOTH)
    api = broker.api
    before = set((broker.home / "vm/images").iterdir())
    marked = [*archives.busybox_root(), archives.file("mark", b"here", owner=7)]
    api.import_image("small", archives.tar(marked))
    for provider in "vm", "native", "vm":
        sandbox = api.create(provider=provider, image="small")
        assert sandbox.run("cat /mark; stat -c ' %u' /mark") == "here 7"
        sandbox.remove()
    assert len(set((broker.home / "vm/images").iterdir()) - before) == 1
    api.delete("/v1/images/small")
    assert set((broker.home / "vm/images").iterdir()) == before


def test_a_request_may_name_its_isolation_in_place_of_a_provider(start_broker):
    api = start_broker({**BOTH, "sandbox_provider": "native"}).api
    assert api.create(isolation="vm", name="one").description["provider"] == "vm"
    assert api.create(isolation="container").description["provider"] == "native"
    with refused("conflict", mentioning="provider"):
        api.create(isolation="container", name="one")
    with refused("unsupported", mentioning="does not make VMs"):
        api.create(isolation="vm", provider="native")
    with refused("unsupported", mentioning="allowed_providers"):
        start_broker({"sandbox_provider": "native"}).api.create(isolation="vm")


@needs.root_broker
def test_memory_bursts_to_the_owners_ceiling(start_broker):
    api = start_broker({**BOTH, "sandbox_provider": "native"}).api
    burst = {"memoryMib": 16384, "memoryReservedMib": 128}
    member = add_member(api, "team", quotas={"memoryMib": 512})
    assert api.create(settings=burst).description["settings"].items() >= burst.items()
    assert member.create(settings=burst).description["settings"]["memoryMib"] == 512
    with refused("forbidden", mentioning="512"):
        member.create(settings={"memoryMib": 16384})

    api.request("PUT", "/v1/settings", body={"memoryMib": 4096})
    assert api.create(settings=burst).description["settings"]["memoryMib"] == 4096


def test_berth_check_holds(api, berth, full):
    """The short form has an image with no browser."""
    api.import_image("small", archives.tar(archives.busybox_root()))
    report = checking.check(berth, "--image", "base" if full else "small")
    assert checking.not_held(report) == {}
