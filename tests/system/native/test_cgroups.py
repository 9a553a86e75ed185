"""Limits, as the kernel sees them."""

import pytest

from support import host, needs

pytestmark = pytest.mark.native


@pytest.fixture(autouse=True)
def enforced(capabilities):
    for name in ("cpuCores", "memoryMib", "maxProcesses"):
        needs.setting(capabilities, name)


def values(sandbox, *file_names):
    """The first word of each such file in the sandbox's cgroups, v1 or v2."""
    return {path.read_text().split()[0] for cgroup in host.cgroups([sandbox.id])
            for name in file_names for path in cgroup.rglob(name)}


def test_the_limits_reach_the_kernel(api):
    sandbox = api.create(settings={"cpuCores": 0.5, "memoryMib": 128})
    sandbox.run(["true"])
    assert str(128 << 20) in values(sandbox, "memory.limit_in_bytes", "memory.max")
    assert "50000" in values(sandbox, "cpu.cfs_quota_us", "cpu.max")
    swap = values(sandbox, "memory.memsw.limit_in_bytes", "memory.swap.max")
    assert not swap or swap & {"0", str(128 << 20)}


def test_a_busy_command_is_throttled(api):
    sandbox = api.create(settings={"cpuCores": 0.1})
    sandbox.exec("while :; do :; done", timeoutMs=700)
    counts = [int(line.split()[1]) for cgroup in host.cgroups([sandbox.id])
              for path in cgroup.rglob("cpu.stat") for line in path.read_text().splitlines()
              if line.startswith("nr_throttled")]
    assert max(counts) > 0


def test_v1_cgroups_lie_beneath_the_brokers_own(broker, sandbox):
    parents = host.v1_cgroups(broker.process.pid)
    if not parents:
        pytest.skip("this host does not use cgroup v1")
    sandbox.start(["sleep", "300"])
    [process] = host.running("sleep")
    for controller, cgroup in host.v1_cgroups(process.pid).items():
        assert cgroup.is_relative_to(parents[controller] / f"berth-{sandbox.id}")


def test_programs_can_read_their_memory_limit(api):
    sandbox = api.create(settings={"memoryMib": 128})
    found = sandbox.exec("cd /sys/fs/cgroup; cat memory.max memory/memory.limit_in_bytes")
    assert found["stdout"].split() == [str(128 << 20)]


def test_shared_memory_is_a_quarter_of_the_limit(api):
    sandbox = api.create(settings={"memoryMib": 128})
    sandbox.run("head -c 32M /dev/zero > /dev/shm/file")
    assert "No space left" in sandbox.exec("echo more >> /dev/shm/file")["stderr"]


def test_files_larger_than_the_memory_limit_can_be_written(api):
    sandbox = api.create(settings={"memoryMib": 32})
    sandbox.run("head -c 64M /dev/zero > /tmp/file")
    sandbox.write("file", bytes(64 << 20))
    sandbox.run("cmp file /tmp/file")
