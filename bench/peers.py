"""The commands that berth is compared with. Each runs the host's `true`, as berth does."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from . import process
from .measure import Contender, Unavailable

TRUE = "/usr/bin/true"


def find(program: str) -> str:
    path = shutil.which(program, path=process.ENVIRONMENT["PATH"])
    if path is None:
        raise Unavailable(f"{program} is not installed")
    return path


def host() -> Contender:
    return Contender("spawn on the host", lambda: process.run([TRUE]))


def bwrap() -> Contender:
    """The least that can run: namespaces and a root, with no /proc, /dev, limits or filter."""
    argv = [find("bwrap"), "--unshare-all", "--ro-bind", "/", "/", TRUE]
    return Contender("bwrap --unshare-all", lambda: process.run(argv))


def runc(bundle: Path, settings: Mapping[str, float]) -> Contender:
    argv = [*runc_command(bundle, settings), f"runc-bench-{os.getpid()}"]
    return Contender("runc run", lambda: process.run(argv))


def runc_command(bundle: Path, settings: Mapping[str, float]) -> list[str]:
    """With a name after it, runs the default container on the host's /usr, with a sandbox's limits.

    It is spared berth's user namespace and seccomp filter.
    """
    if os.geteuid() != 0:
        raise Unavailable("runc needs root to set limits")
    program = find("runc")
    root = bundle / "rootfs"
    root.mkdir()
    root.chmod(0o755)
    for folder in "bin", "sbin", "lib", "lib64":
        (root / folder).symlink_to(f"usr/{folder}")

    process.run([program, "spec", "--bundle", str(bundle)])
    config = json.loads((bundle / "config.json").read_text())
    config["process"].update(
        args=[TRUE], terminal=False, user={"uid": 10001, "gid": 10001}, capabilities={})
    config["mounts"] += [
        {"destination": "/usr", "type": "bind", "source": "/usr", "options": ["rbind", "ro"]},
        {"destination": "/tmp", "type": "tmpfs", "source": "tmpfs"},
    ]
    resources = config["linux"]["resources"]
    if "memoryMib" in settings:
        memory = int(settings["memoryMib"]) << 20
        resources["memory"] = {"limit": memory, "swap": memory}
    if "cpuCores" in settings:
        resources["cpu"] = {"quota": int(settings["cpuCores"] * 100_000), "period": 100_000}
    if "maxProcesses" in settings:
        resources["pids"] = {"limit": settings["maxProcesses"]}
    (bundle / "config.json").write_text(json.dumps(config))
    return [program, "run", "--bundle", str(bundle)]


def pipe(source: Path, sink: Path) -> None:
    """cat SOURCE | cat > SINK"""
    read_end, write_end = os.pipe()
    with open(sink, "wb") as output:
        pids = [process.spawn(["/bin/cat", str(source)], stdout=write_end),
                process.spawn(["/bin/cat"], stdin=read_end, stdout=output.fileno())]
    os.close(read_end)
    os.close(write_end)
    for pid in pids:
        process.wait(pid, "cat")
