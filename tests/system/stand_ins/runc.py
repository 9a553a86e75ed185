"""One run of a machine, from boot to halt, as a runc container."""

import asyncio
import contextlib
import errno
import json
import os
import signal
import subprocess
from pathlib import Path

from stand_ins import linux
from support import host

CAPABILITIES = [f"CAP_{name}" for name in (
    "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE",
    "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT")]
MOUNTS = [
    ("/proc", "proc", "nosuid,noexec,nodev"),
    ("/dev", "tmpfs", "nosuid,mode=755,size=64m"),
    ("/dev/pts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
    ("/dev/shm", "tmpfs", "nosuid,nodev,mode=1777"),
    ("/sys", "sysfs", "nosuid,noexec,nodev,ro"),
    ("/sys/fs/cgroup", "cgroup", "nosuid,noexec,nodev,ro"),
]
# Ignoring SIGCHLD reaps orphans. Its input is a pipe from the stand-in, so it cannot outlive that.
INIT = ["/usr/bin/env", "--ignore-signal=CHLD", "/bin/cat"]
CPU_PERIOD = 100_000
START_ERRORS = {"not found": errno.ENOENT, "no such file": errno.ENOENT,
                "not a directory": errno.ENOTDIR, "permission denied": errno.EACCES,
                "is a directory": errno.EACCES}


def _process(argv, env, cwd, uid=0, gid=0, groups=()):
    return {"args": list(argv), "env": [f"{name}={value}" for name, value in env.items()],
            "cwd": cwd, "user": {"uid": uid, "gid": gid, "additionalGids": list(groups)},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), CAPABILITIES)}


def _resources(cpus, memory_mib):
    resources = {"devices": [{"allow": False, "access": "rwm"}], "pids": {"limit": 4096}}
    if cpus:
        resources["cpu"] = {"period": CPU_PERIOD, "quota": int(cpus * CPU_PERIOD)}
    if memory_mib:
        limit = int(memory_mib) << 20
        resources["memory"] = {"limit": limit}
        v1 = host.CGROUP_ROOT / "memory"
        if not v1.exists() or (v1 / "memory.memsw.limit_in_bytes").exists():
            resources["memory"]["swap"] = limit
    return resources


class Process:
    """Like asyncio's. `pid` is the host's number for it, and `inner_pid` the machine's."""

    def __init__(self, pid):
        self.pid = pid
        self.inner_pid = int(host.status(pid)["NSpid"][-1])
        self.stdin = self.stdout = self.stderr = None
        self._status = linux.reap(pid)

    async def attach(self, stdin, stdout, stderr):
        loop = asyncio.get_running_loop()

        async def reader(descriptor):
            stream = asyncio.StreamReader(limit=1 << 18)
            await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(stream),
                                         open(descriptor, "rb", 0))
            return stream

        transport, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(None), open(stdin, "wb", 0))
        self.stdin = asyncio.StreamWriter(transport, protocol, None, loop)
        self.stdout, self.stderr = await reader(stdout), await reader(stderr)

    @property
    def returncode(self):
        return self._status.result() if self._status.done() else None

    async def wait(self):
        """Does not wait for the pipes, which a daemon may hold."""
        return await asyncio.shield(self._status)

    async def communicate(self, input=b""):
        async def feed():
            with contextlib.suppress(ConnectionError):
                self.stdin.write(input)
                await self.stdin.drain()
            self.stdin.close()

        _, out, err = await asyncio.gather(feed(), self.stdout.read(), self.stderr.read())
        await self.wait()
        return out, err

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def kill_tree(self):
        """Kills it, its descendants and its process group."""
        family = host.descendants(self.pid) if self.returncode is None else []
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        for member in family:
            member.kill()


class Container:
    """Takes one call at a time. runc detaches from what it starts, and the stand-in adopts that."""

    def __init__(self, state, bundle):
        self._state = state
        self._bundle = bundle
        self._name = f"berth-stand-in-{os.getpid()}-{bundle.name}"
        self._lifeline = None
        self.init = None
        self.is_frozen = False

    async def _runc(self, *args, **streams):
        log = self._bundle / "log"
        log.write_text("")
        streams.setdefault("stderr", subprocess.DEVNULL)
        if await linux.call("runc", "--root", self._state, "--log", log, *args, self._name,
                            **streams) != 0:
            message = log.read_text(errors="replace").strip().rpartition("msg=")[2]
            codes = [code for text, code in START_ERRORS.items() if text in message]
            raise OSError(codes[0] if codes else errno.EIO, message)

    async def _spawn(self, *args, **streams):
        pid_file = self._bundle / "pid"
        await self._runc(*args, "--detach", "--pid-file", pid_file, **streams)
        return Process(int(pid_file.read_text()))

    async def boot(self, root, network, cpus, memory_mib):
        namespaces = [{"type": kind} for kind in ("pid", "mount", "ipc", "uts")]
        Path(self._bundle, "config.json").write_text(json.dumps({
            "ociVersion": "1.0.2", "hostname": "sandbox", "root": {"path": str(root)},
            "process": _process(INIT, {}, "/"),
            "mounts": [{"destination": path, "type": kind, "source": kind,
                        "options": options.split(",")} for path, kind, options in MOUNTS],
            "linux": {
                # Being relative, it is beneath the stand-in's own on v1, and beside that on v2.
                "cgroupsPath": self._name, "resources": _resources(cpus, memory_mib),
                "namespaces": [*namespaces, {"type": "network", "path": network}],
                "readonlyPaths": ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"]}}))
        far_end, self._lifeline = os.pipe()
        try:
            self.init = await self._spawn("run", "--no-new-keyring", "--bundle", self._bundle,
                                          stdin=far_end)
        finally:
            os.close(far_end)

    async def exec(self, argv, account, env, cwd):
        description = self._bundle / "process.json"
        description.write_text(json.dumps(
            _process(argv, env, cwd, account.uid, account.gid, account.groups)))
        (its_in, stdin), (stdout, its_out), (stderr, its_err) = os.pipe(), os.pipe(), os.pipe()
        try:
            process = await self._spawn("exec", "--process", description,
                                        stdin=its_in, stdout=its_out, stderr=its_err)
        except OSError:
            for descriptor in stdin, stdout, stderr:
                os.close(descriptor)
            raise
        finally:
            for descriptor in its_in, its_out, its_err:
                os.close(descriptor)
        await process.attach(stdin, stdout, stderr)
        return process

    async def set_frozen(self, is_frozen):
        if is_frozen != self.is_frozen:
            await self._runc("pause" if is_frozen else "resume")
            self.is_frozen = is_frozen

    @contextlib.asynccontextmanager
    async def held_still(self):
        """Unlike freezing, this makes it seem merely slow."""
        await self._runc("pause")
        try:
            yield
        finally:
            await self._runc("resume")

    async def halt(self):
        if self.init:
            self.init.kill()
            # On cgroup v1 nothing dies until it thaws. On v2 there may be nothing left to thaw.
            with contextlib.suppress(OSError):
                await self.set_frozen(False)
            await self.init.wait()
        if self._lifeline is not None:
            os.close(self._lifeline)
        await self._runc("delete", "--force")
