"""What a sandbox is to the engine, and what it looks like from inside."""

import signal
from pathlib import Path

import pytest

from support import docker, host
from support.client import refused
from support.sandbox import ending
from support.wait import until
from support.workspaces import Workspace

pytestmark = pytest.mark.docker

COUNTER = "i=0; while :; do echo $((i += 1)); sleep 0.01; done"


def volumes_of(engine, sandbox):
    return {name for name in engine.volumes() if sandbox.id in name}


def test_inspect_shows_the_hardening(broker, engine, sandbox):
    sandbox.run(["true"])
    container = engine.inspect(sandbox)
    expected = {
        "CapDrop": ["ALL"], "CapAdd": None, "Privileged": False, "ReadonlyRootfs": True,
        "SecurityOpt": ["no-new-privileges"], "NetworkMode": "none", "PidMode": "", "Binds": None,
        "Memory": 2 << 30, "MemorySwap": 2 << 30, "PidsLimit": 512,
        "NanoCpus": min(1.5, engine.get("/info")["NCPU"]) * 1e9}
    assert {key: container["HostConfig"][key] for key in expected} == expected
    assert container["HostConfig"]["LogConfig"]["Type"] == "none"
    assert container["Config"]["User"] == "10001:10001"
    assert {mount["Type"] for mount in container["Mounts"]} == {"volume"}
    assert {mount["Name"] for mount in container["Mounts"]} == volumes_of(engine, sandbox)
    assert str(broker.home) not in str(container)


def test_the_settings_become_its_limits(api, engine):
    sandbox = api.create(settings={"cpuCores": 1000, "memoryMib": 64, "maxProcesses": 40})
    sandbox.run(["true"])
    limits = engine.inspect(sandbox)["HostConfig"]
    assert [limits[key] for key in ("NanoCpus", "Memory", "PidsLimit")] == [
        engine.get("/info")["NCPU"] * 1e9, 64 << 20, 40]


def test_identity_and_folders(sandbox):
    assert sandbox.run("id -u; id -un; id -G; uname -n; echo $HOME; pwd -P").split() == [
        "10001", "sandbox", "10001", "sandbox", "/work", "/workspace"]
    assert sandbox.run("getent hosts sandbox").split()[0] == "127.0.0.1"
    assert "nameserver 127.0.0.53" in sandbox.run("cat /etc/resolv.conf")
    status = host.parse_status(sandbox.run("cat /proc/self/status"))
    assert [int(status[key][0], 16) for key in ("CapBnd", "NoNewPrivs", "Seccomp")] == [0, 1, 2]
    assert sandbox.run("cat /proc/1/comm") == "berth-guest"
    sandbox.run("for each in /tmp /work /workspace; do cp /bin/true $each && $each/true; done")
    assert not sandbox.succeeds("touch /var/tmp/file")
    sandbox.run(["python3", "-c", "import socket; socket.socket().bind(('127.0.0.1', 80))"])


def test_the_guest_is_out_of_the_workloads_reach(engine, sandbox):
    process = sandbox.start("echo $$; exec sleep 300")
    pid = until(process.text, "it runs").strip()
    for entry in ("environ", "fd/0", "cwd/."):
        assert sandbox.succeeds(f"test -r /proc/{pid}/{entry}")
        assert not sandbox.succeeds(f"test -r /proc/1/{entry}")

    [state] = (mount["Destination"] for mount in engine.inspect(sandbox)["Mounts"]
               if mount["Name"].endswith("-state"))
    assert not sandbox.succeeds(["ls", state])
    assert sandbox.stat("/proc/self/cwd/.")["type"] == "directory"
    for number in range(4, 8):
        with refused("file_not_found", "not_a_directory"):
            sandbox.stat(f"/proc/self/fd/{number}/.")
        with refused("invalid_request", mentioning="working directory"):
            sandbox.exec(["true"], cwd=f"/proc/self/fd/{number}")

    sandbox.run("kill -KILL 1; kill -STOP 1; kill -TERM 1")
    assert process.describe()["state"] == "running"


def test_read_only_folders_cannot_be_written(api):
    workspace = Workspace(api, "app")
    workspace.open().run("echo saved > file")
    api.sandbox(*api.names()).remove()
    reader = api.create(workspace="app", workspaceMode="read-only")
    assert reader.run("cat file") == "saved"
    assert reader.succeeds("touch /work/new")
    for folder in ("/workspace", "/history", "/files"):
        assert "Read-only file system" in reader.exec(["touch", f"{folder}/new"])["stderr"]


def test_filling_tmp_and_shared_memory_leaves_room_to_empty_them(api):
    sandbox = api.create(settings={"memoryMib": 128})
    for folder in ("/tmp", "/dev/shm"):
        assert "No space left" in sandbox.exec(f"cat /dev/zero > {folder}/file")["stderr"]
    sandbox.run("rm /tmp/file /dev/shm/file")


def test_stop_keeps_the_volumes_and_removal_does_not(engine, sandbox):
    sandbox.run("echo a > file; echo b > /work/file; touch /tmp/file")
    volumes = volumes_of(engine, sandbox)
    sandbox.stop()
    assert not engine.inspect(sandbox)["State"]["Running"]
    engine("volume", "prune", "--force")
    assert volumes_of(engine, sandbox) == volumes != set()
    assert sandbox.wake()["how"] == "resumed"
    assert sandbox.run("cat file /work/file; ls /tmp") == "a\nb"
    sandbox.remove()
    assert volumes_of(engine, sandbox) == set()
    assert docker.container(sandbox) not in engine.containers()


def test_only_a_lost_volume_loses_files_and_never_committed_ones(engine, sandbox):
    sandbox.run("echo a > file; echo b > /work/file")
    sandbox.stop()
    engine("rm", docker.container(sandbox))
    assert sandbox.run("cat file /work/file") == "a\nb"
    sandbox.stop()
    engine("rm", docker.container(sandbox))
    engine("volume", "rm", f"{docker.container(sandbox)}-workspace")
    assert sandbox.run("cat file; ls /work") == "a"


def test_this_brokers_orphans_are_removed_and_nobody_elses(start_broker, engine):
    api = start_broker({"lifecycle": {"reconcile_interval": "100ms"}}).api
    ours = api.create().id[:-1] + "x"
    for owner in (ours, "theirs"):
        engine("volume", "create", "--label", f"berth.machine={owner}", f"berth-{owner}-work")
    until(lambda: f"berth-{ours}-work" not in engine.volumes(), "the orphan is removed")
    engine("volume", "rm", "berth-theirs-work")


def test_the_engine_pauses_it_also_across_a_crash_of_the_broker(broker, engine, sandbox):
    counter = sandbox.start(COUNTER)
    counter.wait_for("3\n")
    assert sandbox.pause()["state"] == "paused" and engine.inspect(sandbox)["State"]["Paused"]
    assert sandbox.exec(["true"])["wake"]["how"] == "unpaused"
    sandbox.pause()
    broker.restart(signal.SIGKILL)
    assert sandbox.state() == "paused" and engine.inspect(sandbox)["State"]["Paused"]
    assert sandbox.exec("touch file")["wake"]["processesSurvived"]
    counter.wait_for(f"{len(counter.text().split()) + 3}\n")
    numbers = counter.text().split()
    assert numbers == [str(number + 1) for number in range(len(numbers))]
    sandbox.pause()
    assert sandbox.stop()["lastStop"]["saved"]
    sandbox.wake()
    sandbox.pause()
    sandbox.remove(force=True)


@pytest.mark.parametrize("broker_config", [{"providers": {"docker": {"stream": stream}}}
                                           for stream in ("auto", "engine")])
def test_root_reaches_the_guest_past_the_engine_unless_told_not_to(broker_config, engine, sandbox):
    def copied_by_the_engine():
        return int(host.parse_status(Path(f"/proc/{engine.pid}/io").read_text())["wchar"][0])

    sandbox.wake()
    before = copied_by_the_engine()
    sandbox.write("file", bytes(8 << 20))
    is_by_the_engine = copied_by_the_engine() - before >= 8 << 20
    assert is_by_the_engine == (broker_config["providers"]["docker"]["stream"] == "engine")


def test_stray_bytes_on_the_line_cost_nothing(engine, sandbox):
    process = sandbox.start(["cat"], openStdin=True)
    process.send(b"before ")
    for _ in range(3):
        engine.write_to_stdin(sandbox, b"stray" * 999)
        process.send(b"after ")
    process.send(b"", close=True)
    assert ending(process.wait()) == ("exited", 0)
    assert process.text() == "before after after after "
