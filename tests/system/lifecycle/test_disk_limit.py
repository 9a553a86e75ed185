"""diskMib on the native provider."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import host, needs, users
from support.client import Problem, refused
from support.lifecycle import is_frozen, machine_folder
from support.wait import until, until_empty
from workspace.faults.disk import Disk

pytestmark = pytest.mark.native
in_place = pytest.mark.model("in_place")

MIB = 1 << 20
LIMIT = 32 * MIB


@pytest.fixture
def limited(api):
    """Makes sandboxes that have the limit."""
    needs.root()

    def create(**fields):
        sandbox = api.create(settings={"diskMib": LIMIT // MIB}, **fields)
        needs.that("diskMib" in sandbox.description["settings"], str(sandbox.description["notes"]))
        return sandbox

    yield create
    api.remove_everything()
    until_empty(lambda: [each for id in api.sandbox_ids for each in loop_devices(id)],
                "loop devices left")


def loop_devices(sandbox_id):
    found = []
    for path in Path("/sys/block").glob("loop*/loop/backing_file"):
        with contextlib.suppress(OSError):
            if f"/{sandbox_id}" in path.read_text():
                found.append(path.parents[1].name)
    return found


def fill(sandbox, path):
    """Returns how much went in. It would stop at twice the limit."""
    result = sandbox.exec(f"head -c {2 * LIMIT} /dev/zero >> {path}")
    assert "No space left" in result["stderr"], result
    return sandbox.stat(path)["size"]


def disk_bytes(sandbox):
    return sandbox.describe()["usage"]["diskBytes"]


def taken_from_host(broker, sandbox):
    return (machine_folder(broker, sandbox) / "disk").stat().st_blocks * 512


def test_a_full_sandbox_alone_gets_enospc_and_still_stops_starts_and_deletes(
        api, limited):
    sandbox, neighbour, unlimited = limited(workspace="app"), limited(), api.create()
    sandbox.write("kept", b"content")
    assert LIMIT - MIB < fill(sandbox, "filler") <= LIMIT
    neighbour.run(f"head -c {LIMIT // 2} /dev/zero > file")
    unlimited.run(f"head -c {2 * LIMIT} /dev/zero > file")
    with refused("no_space"):
        sandbox.write("more", bytes(MIB))

    assert sandbox.stop()["lastStop"]["saved"]
    assert loop_devices(sandbox.id) == []
    assert api.create(workspace="app", workspaceMode="fork").names() == ["filler", "kept"]
    assert sandbox.run("cat kept") == "content"
    assert fill(sandbox, "/work/more") < MIB  # Starting again does not raise the limit.
    sandbox.run(f"rm filler && head -c {LIMIT // 2} /dev/zero > file")

    assert len(loop_devices(sandbox.id)) == 1
    sandbox.remove()
    assert loop_devices(sandbox.id) == []


@in_place
def test_one_limit_covers_all_that_can_be_written(limited):
    sandbox = limited(rootfs="writable", agent="coder")
    sandbox.run(f"head -c {LIMIT // 2} /dev/zero > half")
    for folder in ("/work", "/tmp", "/memory", "/skills", "/etc", "/usr/lib"):
        assert LIMIT // 2 - MIB < fill(sandbox, f"{folder}/filler") <= LIMIT // 2, folder
        sandbox.run(f"rm {folder}/filler")


@pytest.mark.parametrize("filler", [
    "cat /dev/zero > /srv/junk/big",
    "seq 20000 | sed s,^,/srv/junk/, | xargs touch"], ids=["bytes", "inodes"])
def test_a_full_writable_root_starts_again_and_again(broker, limited, filler):
    sandbox = limited(rootfs="writable")
    sandbox.run("mkdir -p /srv/junk && rm /usr/bin/tac")
    for _ in range(2):
        assert "No space left" in sandbox.exec(filler)["stderr"]
        assert sandbox.stop()["lastStop"]["saved"]
        broker.restart()
    sandbox.run("rm -r /srv/junk && echo written > /etc/file && test ! -e /usr/bin/tac")


@in_place
def test_usage_is_exact_and_freed_space_goes_back_to_the_host(broker, limited):
    sandbox = limited()
    sandbox.run("head -c 12M /dev/zero | tee /work/first /work/second > /dev/null; sync -f /work")
    assert 24 * MIB <= disk_bytes(sandbox) < 25 * MIB
    assert 24 * MIB <= taken_from_host(broker, sandbox) < 28 * MIB

    sandbox.run("rm /work/first; sync -f /work")
    until(lambda: taken_from_host(broker, sandbox) < 16 * MIB, "the host has the space back")
    sandbox.run("mv /work/second /tmp; head -c 2M /dev/zero > /work/third; sync -f /work")
    sandbox.stop()
    assert taken_from_host(broker, sandbox) < 6 * MIB
    until(lambda: 2 * MIB <= disk_bytes(sandbox) < 3 * MIB, "a stopped sandbox is measured")
    assert sandbox.run("ls -A /tmp") == ""


@in_place
def test_a_fork_has_the_files_and_the_same_limit(limited):
    sandbox = limited(rootfs="writable")
    sandbox.run("mkdir folder; echo old > folder/old; echo root > /etc/made; rm /usr/bin/tac")
    sandbox.snapshot()
    sandbox.run("rm -r folder; mkdir folder; head -c 8M /dev/urandom > folder/new; "
                "ln folder/new link; truncate -s 1G /work/sparse; echo end >> /work/sparse")
    survey = "ls folder; cksum link; stat -c %h link; tail -c 4 /work/sparse; cat /etc/made"
    expected = sandbox.run(survey)
    sandbox.pause()
    [fork] = sandbox.fork()
    assert is_frozen(sandbox)

    assert fork.run(survey) == expected and not fork.succeeds("test -e /usr/bin/tac")
    assert LIMIT - 9 * MIB < fill(fork, "/work/filler") <= LIMIT - 8 * MIB
    [of_a_full_one] = fork.fork()
    assert of_a_full_one.run(f"rm /work/filler; {survey}") == expected
    sandbox.run("head -c 8M /dev/zero > more")


@in_place
def test_the_limit_and_the_files_outlast_the_broker_and_the_machine(broker, limited):
    sandbox = limited(agent="coder")
    sandbox.run("echo unsaved > /work/file; touch /tmp/gone")
    fill(sandbox, "/work/filler")
    broker.restart(signal.SIGKILL)
    assert fill(sandbox, "/work/filler") <= LIMIT and disk_bytes(sandbox) > LIMIT - MIB

    broker.stop(signal.SIGKILL)
    host.guest(sandbox).kill()
    until_empty(lambda: loop_devices(sandbox.id), "loop devices left")
    broker.start()
    assert sandbox.run("cat /work/file; ls /tmp; rm /work/filler") == "unsaved"


@in_place
@pytest.mark.parametrize("call", ["start", "stop", "snapshots"])
def test_killing_the_broker_and_the_launcher_at_any_step_loses_nothing(broker, limited, call, full):
    """They are killed a growing number of looks after the launcher has begun the work."""
    def launchers():
        return host.running("berth-launcher") + host.running("mke2fs")

    for looks in range(0, 16, 1 if full else 5):
        sandbox = limited()
        if call != "start":
            sandbox.run("head -c 4M /dev/zero > /tmp/file; echo kept > /work/file")
        with broker.api.sent("POST", f"{sandbox.url}/{call}"):
            for _ in range(looks):
                launchers()
            broker.process.send_signal(signal.SIGSTOP)
            for process in launchers():
                process.kill()
            broker.stop(signal.SIGKILL)
        broker.start()
        until(lambda: starts(sandbox), "it starts")
        assert sandbox.run("cat /work/file || true") == ("" if call == "start" else "kept")
        assert len(loop_devices(sandbox.id)) == 1
        sandbox.remove()


def starts(sandbox):
    try:
        return sandbox.wake()
    except Problem as problem:
        assert problem.document["code"] in ("machine_lost", "unavailable"), problem


@pytest.fixture
def disk(scratch):
    with contextlib.closing(Disk(scratch / "home")) as disk:
        disk.format()
        yield disk


def test_a_disk_whose_writes_the_host_refused_is_repaired(disk, start_broker):
    broker = start_broker({"free_space_floor": 1}, disk.mount_point, wrapper=disk.wrapper)
    sandbox = broker.api.create(settings={"diskMib": 32})
    sandbox.run("echo saved > file; sync -f .")
    sandbox.checkpoint()
    with disk.full():
        assert not sandbox.succeeds("head -c 8M /dev/urandom > /work/lost && sync /work/lost")
    sandbox.stop()
    image = disk.files / "native/machines" / sandbox.id / "disk"
    assert file_system_state(image) != "clean"
    assert sandbox.run("cat file; echo more > other; sync -f .") == "saved"
    assert sandbox.stop()["lastStop"]["saved"] and file_system_state(image) == "clean"


def file_system_state(image):
    header = subprocess.check_output(["dumpe2fs", "-h", image], text=True)
    return header.partition("Filesystem state:")[2].splitlines()[0].strip()


def disk_finding(api):
    return next(each for each in api.post("/v1/doctor")["findings"] if "disk" in each["step"])


@in_place
def test_the_doctor_tries_a_disk(api, limited):
    limited()
    assert disk_finding(api)["verdict"] == "ok"


def test_an_ordinary_user_is_told_why_there_is_no_limit(scratch, start_broker):
    user = users.OrdinaryUser(scratch)
    api = start_broker({}, user.home, berthd=user.berthd, wrapper=user.logged_in()).api
    assert "diskMib" not in api.provider()["capabilities"]["settings"]
    described = api.create(settings={"diskMib": 32}).description
    assert "diskMib" not in described["settings"] and "diskMib" in " ".join(described["notes"])
    assert "as root" in disk_finding(api)["fix"]


def test_a_failed_trial_is_believed_until_its_cause_is_gone(scratch, start_broker):
    needs.root()
    needs.programs("unshare", "mke2fs")
    stand_in = scratch / "mke2fs"
    stand_in.write_text("#!/bin/sh\necho it is broken; exit 1\n")
    stand_in.chmod(0o755)
    real = os.path.realpath("/sbin/mke2fs")
    script = f'cp {real} {scratch}/real && mount --bind {stand_in} {real} && exec "$@"'
    api = start_broker({"require_limits": True}, wrapper=[
        "unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh"]).api
    with refused("unsupported", mentioning="it is broken"):
        api.create(settings={"diskMib": 32})
    api.create().run("true")

    stand_in.write_text(f'#!/bin/sh\nexec {scratch}/real "$@"\n')
    assert fill(api.create(settings={"diskMib": 32}), "filler") <= LIMIT
