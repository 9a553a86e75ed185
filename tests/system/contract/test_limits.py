"""Limits hold where they are declared, and the sandbox survives reaching them."""

from pathlib import Path

import pytest

from support import host, needs
from support.client import refused
from support.sandbox import ending
from support.wait import until

ASKED = {"cpuCores": 1, "memoryMib": 1024, "maxProcesses": 100, "sandboxTimeoutMs": 3_600_000}


@pytest.fixture
def limited(api, capabilities, probe):
    def create(**settings):
        for name in settings:
            needs.setting(capabilities, name)
        sandbox = api.create(settings=settings)
        sandbox.write("probe", probe, mode="0755")
        return sandbox

    return create


def test_a_setting_is_enforced_or_dropped_with_a_note(api, capabilities, provider):
    described = api.create(settings=ASKED).description
    for name, value in ASKED.items():
        if name in capabilities["settings"]:
            assert described["settings"][name] == value
        else:
            assert name not in described["settings"]
            assert any(name in note and provider in note for note in described["notes"])


def test_require_limits_refuses_a_limit_that_would_not_be_enforced(start_broker):
    api = start_broker({"require_limits": True}).api
    enforced = api.provider()["capabilities"]["settings"]
    if {"cpuCores", "memoryMib", "maxProcesses"} <= set(enforced):
        assert api.create(settings={"memoryMib": 64}).run("echo hi") == "hi"
    else:
        with refused("unsupported", mentioning="require_limits"):
            api.create(settings={"memoryMib": 64})


@pytest.mark.parametrize("mode", ["off", "allow", "open"])
def test_an_egress_mode_is_enforced_or_refused(api, capabilities, mode):
    if mode in capabilities["egressModes"]:
        assert api.create(egress={"mode": mode}).description["egress"]["mode"] == mode
    else:
        with refused("unsupported", mentioning="egress"):
            api.create(egress={"mode": mode})
        assert api.names() == []


def test_nproc_and_free_match_the_limits_if_and_only_if_that_is_declared(api, capabilities):
    sandbox = api.create(settings={"cpuCores": 1, "memoryMib": 1024})
    cores, memory = sandbox.run("nproc; awk '/MemTotal/ {print $2}' /proc/meminfo").split()
    assert (cores == "1" and int(memory) <= 1024 * 1024) == capabilities["reportsLimits"]


def test_running_out_of_memory_is_reported_and_survived(limited, capabilities):
    needs.capability(capabilities, "survivesOutOfMemory")
    sandbox = limited(memoryMib=256)
    bystander = sandbox.start(["sleep", "300"])
    sandbox.run(["./probe", "touch", "128"])
    for command in (["./probe", "touch", "512"], "./probe touch 512; exit $?"):
        result = sandbox.exec(command)
        assert (*ending(result), result["memoryLimitMib"]) == ("out_of_memory", 137, 256)
        assert sandbox.run("echo hi") == "hi"
    assert bystander.describe()["state"] == "running"
    assert ending(sandbox.exec("kill -KILL $$")) == ("signalled", 137)
    assert ending(sandbox.exec("exit 137")) == ("exited", 137)


def test_the_guest_survives_many_small_processes_using_up_memory(limited, capabilities):
    needs.capability(capabilities, "survivesOutOfMemory")
    sandbox = limited(memoryMib=16)
    earlier = sandbox.start("echo logged")
    earlier.wait()
    result = sandbox.exec("for n in $(seq 200); do sleep 1 & done; wait", timeoutMs=20_000)
    # Short of memory, an emulated machine crawls.
    assert result["reason"] in ("exited", "out_of_memory", "timed_out")
    assert earlier.text() == "logged\n"


def test_a_command_at_the_process_limit_can_be_killed(limited):
    sandbox = limited(maxProcesses=32)
    hog = sandbox.start(["./probe", "spawn", "200"])
    hog.wait_for("children")
    assert 16 <= int(hog.text().split()[0]) < 32
    assert hog.kill()["state"] == "ended"
    assert sandbox.run("echo hi | cat") == "hi"


def test_the_process_limit_of_one_sandbox_does_not_bind_another(limited):
    limited(maxProcesses=16).start(["./probe", "spawn", "200"]).wait_for("children")
    limited(maxProcesses=64).start(["./probe", "spawn", "40"]).wait_for("40 children")


def test_200_mib_fit_in_shared_memory_by_default(sandbox):
    script = ("file=$(mktemp -p /dev/shm) && trap 'rm $file' EXIT && "
              "head -c 200M /dev/zero > $file && stat -c %s $file")
    assert int(sandbox.run(script)) == 200 << 20


def test_a_later_kill_is_not_put_down_to_memory(limited, capabilities):
    needs.capability(capabilities, "survivesOutOfMemory")
    sandbox = limited(memoryMib=64)
    bystander = sandbox.start("echo $$; exec sleep 300")
    assert sandbox.exec(["./probe", "touch", "128"])["reason"] == "out_of_memory"
    sandbox.run(f"kill -KILL {bystander.text()}")
    assert ending(bystander.wait()) == ("signalled", 137)


def test_commands_are_killed_before_a_guest_that_shares_their_memory(sandbox, capabilities):
    if sandbox.is_vm:
        pytest.skip("the host cannot see a VM's processes")
    sandbox.start(["sleep", "300"])
    [command] = until(lambda: host.running("sleep"), "the command runs")

    def of_each(name):
        return [Path(f"/proc/{each.pid}/{name}").read_text()
                for each in (command, host.guest(sandbox))]

    is_shared = "memoryMib" not in capabilities["settings"] or len(set(of_each("cgroup"))) == 1
    assert [score == "1000\n" for score in of_each("oom_score_adj")] == [is_shared, False]
