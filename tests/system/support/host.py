"""What the tests' own processes hold on the host. Other brokers may be running beside them."""

import contextlib
import ctypes
import dataclasses
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

PR_SET_CHILD_SUBREAPER = 36
CGROUP_ROOT = Path("/sys/fs/cgroup")
# Runs a command that may touch the files of this user's sandboxes.
AS_OWNER = [] if os.geteuid() == 0 else ["unshare", "--map-auto", "--map-root-user"]

# The pids of what serves many tests, such as a Docker engine. `descendants()` looks past them.
SERVICES = set()
SEES_SANDBOXES = True  # Not those of a real vendor.


def adopt_orphans():
    """Keeps whatever the tests start, however it detaches itself, among `descendants()`."""
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def reap_orphans():
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


@dataclasses.dataclass
class Process:
    pid: int
    parent: int
    state: str
    argv: list

    @property
    def program(self):
        return os.path.basename(self.argv[0]) or "(zombie)"

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)


def _processes():
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            with open(f"/proc/{name}/stat", "rb") as file:
                state, parent = file.read().rpartition(b")")[2].split()[:2]
            yield int(name), int(parent), state.decode()


def descendants(ancestor=None):
    """Parents first. Leaves out the zombies that are for this process to reap."""
    table = list(_processes())
    family, found = [ancestor or os.getpid()], []
    for member in family:
        for pid, parent, state in table:
            if parent != member or (state == "Z" and parent == os.getpid()):
                continue
            family.append(pid)
            if pid in SERVICES:
                continue
            with contextlib.suppress(OSError):
                line = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes())
                found.append(Process(pid, parent, state, line.rstrip("\0").split("\0")))
    return found


def running(program):
    if not SEES_SANDBOXES:
        pytest.skip("the host cannot see a vendor's processes")
    return [process for process in descendants() if process.program == program]


def is_running(pid):
    return any(process.pid == pid and process.state != "Z" for process in descendants())


def guests():
    """Each machine's first process on this host, which for a VM is QEMU."""
    found = running("berth-guest") + running("qemu-system-x86_64")
    pids = {each.pid for each in found}
    return [each for each in found if "--errand" not in each.argv and each.parent not in pids]


def guest(sandbox):
    return next(each for each in guests() if {sandbox.id, f"berth-{sandbox.id}"} & set(each.argv))


def parse_status(text):
    return {name: value.split() for name, value in re.findall(r"(\w+):(.*)", text)}


def status(pid):
    return parse_status(Path(f"/proc/{pid}/status").read_text())


def descriptors(pid):
    """What each descriptor is, without inode numbers. Empty for a process that hides them."""
    targets = []
    with contextlib.suppress(PermissionError, FileNotFoundError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                targets.append(re.sub(r":\[\d+\]", "", os.readlink(link)))
    return targets


def mounts_beneath(folder, pid):
    with contextlib.suppress(OSError):
        lines = Path(f"/proc/{pid}/mountinfo").read_text().splitlines()
        return [line.split()[4] for line in lines if str(folder) in line]
    return []


def files_beneath(folder):
    return [os.path.join(parent, name)
            for parent, folders, files in os.walk(folder) for name in folders + files]


def cgroups(sandbox_ids):
    names = {f"berth-{kind}{each}" for each in sandbox_ids for kind in ("", "vm")}
    return [Path(path) for path, _, _ in os.walk(CGROUP_ROOT) if os.path.basename(path) in names]


def v1_cgroups(pid="self"):
    """The folder of a process's cgroup, for each of the v1 controllers that berth uses."""
    folders = {}
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        for name in {"memory", "pids", "cpu"} & set(controllers.split(",")):
            folders[name] = CGROUP_ROOT / name / path.lstrip("/")
    return folders


def remove_tree(folder):
    """With what an ordinary user's sandboxes and images have left in it, under their own ids."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        subprocess.run([*AS_OWNER, "rm", "-rf", folder], capture_output=True)
