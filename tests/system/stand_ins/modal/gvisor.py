"""A real gVisor sandbox, with as much of Machine's interface as Modal needs.

It has no limits, and no network but gVisor's own loopback, on which its ports are reached.
A command's pid and status are those of its `runsc exec`.
"""

import asyncio
import contextlib
import json
import os
import socket
import subprocess

from stand_ins import runc
from stand_ins.disks import WritableRoot
from stand_ins.machines import PATH, NotRunning
from support import host

DESCRIPTORS = {"type": "RLIMIT_NOFILE", "soft": 1024, "hard": 1024}
# Prints a line once it has connected, and ends when either side does.
RELAY = """exec 3<>/dev/tcp/127.0.0.1/$0 || exit; echo
cat <&0 >&3 & cat <&3 & wait -n; kill $(jobs -p)"""


async def _copy(reader, writer):
    with contextlib.suppress(ConnectionError), contextlib.closing(writer):
        while data := await reader.read(1 << 18):
            writer.write(data)
            await writer.drain()


class GvisorProcess(runc.Process):
    def __init__(self, child, kill_tree):
        super().__init__(child.pid)
        self.kill_tree = kill_tree
        self._status.add_done_callback(lambda _: child.poll())


class Gvisor:
    def __init__(self, layers, disk, env, spawn):
        self._root = WritableRoot(layers, disk)
        self._folder = self._root.folder
        self._name = f"berth-stand-in-{os.getpid()}-{self._folder.name}"
        self._env = {"PATH": PATH, "HOME": "/root", **env}
        self._spawn = spawn
        self._runner = None
        self._commands = []

    @property
    def running(self):
        return bool(self._runner) and self._runner.returncode is None

    @property
    def pid(self):
        return self._runner.pid if self.running else None

    def _runsc(self, *args):
        # Unless access is shared, each name of a file keeps a size and times of its own.
        return ["runsc", "--root", self._folder / "state", "--ignore-cgroups", "--network=none",
                "--file-access=shared", *args]

    async def _start(self, *args, kill_tree=None):
        (its_in, stdin), (stdout, its_out), (stderr, its_err) = os.pipe(), os.pipe(), os.pipe()
        child = subprocess.Popen(self._runsc(*args, self._name), stdin=its_in, stdout=its_out,
                                 stderr=its_err, cwd="/")
        for descriptor in its_in, its_out, its_err:
            os.close(descriptor)
        process = GvisorProcess(child, kill_tree)
        await process.attach(stdin, stdout, stderr)
        return process

    @staticmethod
    def _describe(argv, env, cwd):
        return {"args": argv, "env": [f"{name}={value}" for name, value in env.items()],
                "cwd": cwd, "user": {"uid": 0, "gid": 0},
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"),
                                              runc.CAPABILITIES)}

    async def boot(self):
        namespaces = [{"type": kind} for kind in ("pid", "mount", "ipc", "uts", "network")]
        (self._folder / "config.json").write_text(json.dumps({
            "ociVersion": "1.0.2", "hostname": "modal", "root": {"path": str(self._root.path)},
            "process": {**self._describe(runc.INIT, {}, "/"), "rlimits": [DESCRIPTORS]},
            "linux": {"namespaces": namespaces}}))
        self._runner = await self._start("run", "--bundle", self._folder)
        self._runner.stdin.write(b"\n")  # The first process echoes it.
        if not await self._runner.stdout.readline():
            raise OSError(f"runsc: {(await self._runner.stderr.read()).decode()}")

    async def exec(self, argv, env=None, cwd="/"):
        if not self.running:
            raise NotRunning("the sandbox has ended")
        description, pid_file = (self._folder / f"{len(self._commands)}.{ending}"
                                 for ending in ("json", "pid"))
        self._commands.append(None)
        description.write_text(json.dumps(self._describe(argv, {**self._env, **(env or {})}, cwd)))
        process = await self._start("exec", "--process", description, "--internal-pid-file",
                                    pid_file, kill_tree=lambda: self._spawn(self._kill(pid_file)))
        self._commands.append(process)
        return process

    async def _kill(self, pid_file):
        with contextlib.suppress(FileNotFoundError, NotRunning):
            await self.run(["/bin/sh", "-c", f"kill -KILL -{pid_file.read_text()}"])

    async def run(self, argv):
        await (await self.exec(argv)).communicate()

    async def connect(self, port):
        relay = await self.exec(["/bin/bash", "-c", RELAY, str(port)])
        if not await relay.stdout.readline():
            raise ConnectionRefusedError(f"nothing listens on the port {port}")
        (reader, writer), theirs = [await asyncio.open_connection(sock=end)
                                    for end in socket.socketpair()]
        self._spawn(_copy(reader, relay.stdin))
        self._spawn(_copy(relay.stdout, writer))
        return theirs

    async def capture(self):
        await self.run(["/bin/sync"])
        return await self._root.capture()

    async def set_internet(self, _):
        pass

    async def destroy(self):
        runner, self._runner = self._runner, None
        if runner:
            family = host.descendants(runner.pid) if runner.returncode is None else []
            for process in runner, *family:
                process.kill()
            await runner.wait()
            for process in family:  # Each is the stand-in's child once its parent has ended.
                with contextlib.suppress(ChildProcessError):
                    await asyncio.to_thread(os.waitpid, process.pid, 0)
            runner.stdin.close()
            for command in filter(None, self._commands):
                command.kill()
                await command.wait()
        root, self._root = self._root, None
        if root:
            await root.remove()
