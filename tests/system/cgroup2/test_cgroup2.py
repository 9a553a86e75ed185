"""The native provider's limits on a host with only cgroup v2, whatever this host has."""

import json
import re
import sys
from pathlib import Path

import pytest

import nested_host
from support import host, needs, programs
from support.archives import busybox_root, tar

pytestmark = pytest.mark.vm

TIGHT = "--memory-mib", 32, "--cpu-cores", 0.25, "--max-processes", 16
ROOMY = "--memory-mib", 256, "--cpu-cores", 1, "--max-processes", 64
# What tests/system imports.
PACKAGES = ("_pytest pytest py py.py pluggy iniconfig* packaging attr attrs yaml jsonschema* "
            "pyrsistent* _pyrsistent_version.py referencing rpds websocket")


class Account:
    """One of the VM's users, with a private broker."""

    def __init__(self, vm, name):
        self.vm = vm
        self.name = name

    def berth(self, *arguments):
        return self.vm.run(self.name, "berth", *arguments)

    def shell(self, sandbox, script):
        return self.berth("exec", sandbox, "--", "busybox", "sh", "-c", script)

    def inspect(self, sandbox):
        return json.loads(output(self.berth("inspect", "--json", sandbox)))

    def cgroups(self, pattern):
        return output(self.vm.run("root", "find", "/sys/fs/cgroup", "-name", pattern)).split()


def output(result):
    assert result.returncode == 0, result
    return result.stdout


@pytest.fixture(scope="module")
def vm(vm_stock, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("vm")
    with nested_host.running(vm_stock, scratch) as machine:
        yield machine
    host.remove_tree(scratch)


@pytest.fixture
def scratch():
    """In place of the one that lets no process outlive a test, since the VM does."""


@pytest.fixture(scope="module", params=["root", "subids", "plain"])
def account(vm, request):
    """Root, or a user in a delegated cgroup who has subordinate ids or has none.

    Each has the sandbox `tight`, and as a control the sandbox `roomy`.
    """
    account = Account(vm, request.param)
    output(account.berth("create", "tight", *TIGHT))
    output(account.berth("create", "roomy", *ROOMY))
    yield account
    output(account.berth("rm", "tight", "roomy"))
    output(account.berth("daemon", "stop"))
    assert account.cgroups("berth-*") == []


def test_the_vm_has_only_cgroup_v2(vm):
    assert output(vm.run("plain", "cat", "/proc/self/cgroup")) == "0::/plain/session\n"


def test_a_sandbox_sees_its_limits(account):
    limits = account.shell("tight", "cd /sys/fs/cgroup && cat memory.max pids.max cpu.max")
    memory, processes, quota, period = map(int, output(limits).split())
    assert (memory, processes, quota / period) == (32 << 20, 16, 0.25)


def test_a_sandbox_cannot_raise_its_limits(account):
    assert account.shell("tight", "echo max > /sys/fs/cgroup/memory.max").returncode != 0
    assert int(output(account.shell("tight", "cat /sys/fs/cgroup/memory.max"))) == 32 << 20


def test_memory_limit(account):
    touch_64_mib = "dd if=/dev/zero of=/dev/null bs=64M count=1"
    output(account.shell("roomy", touch_64_mib))

    killed = account.shell("tight", touch_64_mib)
    assert killed.returncode == 137, killed
    assert re.search("out.of.memory", killed.stderr, re.IGNORECASE), killed
    assert output(account.shell("tight", "echo alive")) == "alive\n"


def test_process_limit(account):
    # Each shell waits for the next, so all 30 exist at once and none outlives the command.
    start_30 = "nest() { if [ $1 = 1 ]; then echo through; else (nest $(($1 - 1))) || exit; fi; }"
    start_30 += "; nest 30"
    assert output(account.shell("roomy", start_30)) == "through\n"

    refused = account.shell("tight", start_30)
    assert refused.returncode != 0 and "can't fork" in refused.stderr, refused
    assert output(account.shell("tight", "echo alive")) == "alive\n"


def test_cpu_limit(account):
    def share_of_a_core(sandbox):
        spin = "while :; do :; done & sleep 2; kill $!; wait"
        timed = account.berth("exec", sandbox, "--", "busybox", "time", "-p", "sh", "-c", spin)
        real, user, system = map(float, re.findall(r"(?:real|user|sys) (\S+)", timed.stderr))
        return (user + system) / real

    assert share_of_a_core("roomy") > 0.6
    assert 0.1 < share_of_a_core("tight") < 0.35


def test_removal_leaves_no_cgroup(account):
    output(account.berth("create", "brief"))
    output(account.shell("brief", "sleep 600 &"))
    name = "berth-" + account.inspect("brief")["id"]
    parent = "/sys/fs/cgroup" if account.name == "root" else f"/sys/fs/cgroup/{account.name}"
    assert account.cgroups(name) == [f"{parent}/{name}"]

    output(account.berth("rm", "brief"))
    assert account.cgroups(name) == []


def test_reserved_memory(vm):
    root = Account(vm, "root")
    assert root.berth("up", "--image", "host").returncode == 125  # It has no sshd, and stays.
    limits = root.shell("dev", "cd /sys/fs/cgroup && cat memory.low memory.max memory.swap.max")
    assert output(limits).split() == [str(128 << 20), str(16 << 30), "0"]
    output(root.berth("rm", "dev"))


def test_writable_root(vm):
    root = Account(vm, "root")
    vm.sandbox.write("/tmp/small.tar", tar(busybox_root()))
    output(root.berth("image", "import", "small", "/tmp/small.tar"))
    write = "--image", "small", "--", "sh", "-c", "echo written > /etc/new && cat /etc/new && id -u"
    assert output(root.berth("run", "--rootfs", "writable", *write)) == "written\n0\n"
    assert "Read-only" in root.berth("run", *write).stderr
    # This host's /usr is an overlay, whose ids cannot be mapped.
    assert "import an image" in root.berth("run", "--rootfs", "writable", "--", "true").stderr


def test_without_a_delegated_cgroup_no_limit_is_claimed(vm):
    user = Account(vm, "undelegated")
    output(user.berth("create", "unlimited", *TIGHT))
    assert output(user.shell("unlimited", "echo alive")) == "alive\n"
    sandbox = user.inspect("unlimited")
    assert not sandbox["settings"].keys() & {"memoryMib", "cpuCores", "maxProcesses"}
    assert "does not enforce" in " ".join(sandbox["notes"])
    assert "delegate" in user.berth("doctor").stdout.lower()
    output(user.berth("rm", "unlimited"))


def test_pause_stop_and_fork(account):
    def ticks():
        return len(output(account.berth("logs", "busy")))

    output(account.berth("create", "busy"))
    output(account.shell("busy", "echo kept > file"))
    ticker = "while :; do echo; sleep 0.01; done"
    output(account.berth("exec", "busy", "-d", "--", "sh", "-c", ticker))
    output(account.berth("pause", "busy"))
    at_pause = ticks()
    output(account.berth("fork", "busy", "copy"))
    assert output(account.shell("copy", "cat file")) == "kept\n"
    assert ticks() == at_pause
    assert account.inspect("busy")["usage"]["memoryBytes"] > 0

    output(account.shell("busy", "sleep 0.3"))
    assert ticks() > at_pause
    output(account.berth("pause", "busy"))
    output(account.berth("stop", "busy"))
    assert output(account.shell("busy", "cat file")) == "kept\n"
    output(account.berth("rm", "busy", "copy"))


@pytest.mark.full
@pytest.mark.parametrize("user", ["root", "subids"])
def test_the_limit_tests_of_the_native_suite(vm, user, probe, tmp_path):
    needs.that(vm.sandbox.run("python3 -V").split(".")[1] == str(sys.version_info.minor),
               "the image's Python cannot use this host's packages")
    if not vm.sandbox.succeeds("test -d /opt/berth"):
        (tmp_path / "probe").write_bytes(probe)
        packages = Path(pytest.__file__).parents[1]
        vm.copy_in({"opt/probe": tmp_path / "probe",
                    **{f"opt/packages/{path.name}": path for name in PACKAGES.split()
                       for path in packages.glob(name)},
                    **{f"opt/berth/{name}": programs.REPOSITORY / name
                       for name in ("pytest.ini", "docs/openapi.yaml", "tests/system")}})
    files = ["native/test_cgroups.py", "contract/test_limits.py"]
    report = output(vm.run(
        user, "env", "BERTH_BUILD=/usr", "BERTH_TEST_PROBE=/opt/probe", "PYTHONPATH=/opt/packages",
        "CI=true", "python3", "-m", "pytest", "-p", "no:cacheprovider", "-m", "native",
        *(f"/opt/berth/tests/system/{name}" for name in files)))
    print(report)
    assert " passed" in report and "does not enforce" not in report
