"""A real VM, rented from a berthd, with as much of Machine's interface as Modal needs.

It always has the broker's image and no internet, and its ports are reached on its loopback.
"""

import asyncio
import contextlib
import math
import os
import signal
import socket

import aiohttp

CHUNK = 1 << 18
LEAST_MEMORY_MIB = 384
DEFAULT_MEMORY_MIB = 1024


async def _pipe():
    """A reader and a writer, with back-pressure between them."""
    loop, (output, input) = asyncio.get_running_loop(), os.pipe()
    reader = asyncio.StreamReader(limit=CHUNK)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader),
                                 open(output, "rb", 0))
    transport, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(None), open(input, "wb", 0))
    return reader, asyncio.StreamWriter(transport, protocol, None, loop)


async def _send_all(reader, websocket, end):
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(CHUNK):
            await websocket.send_bytes(data)
        await websocket.send_str(end)


class VmProcess:
    def __init__(self, websocket):
        self._websocket = websocket
        self._relay = self._killing = None
        self.stdin = self.stdout = self.stderr = None

    async def attach(self, spawn):
        (source, self.stdin), (self.stdout, out), (self.stderr, err) = [
            await _pipe() for _ in range(3)]
        self._relay = spawn(self._run(source, {1: out, 2: err}))

    async def _run(self, source, writers):
        sending = asyncio.create_task(_send_all(source, self._websocket, '{"type": "eof"}'))
        try:
            async for message in self._websocket:
                if message.type == aiohttp.WSMsgType.BINARY:
                    writer = writers[message.data[0]]
                    writer.write(message.data[1:])
                    await writer.drain()
                elif message.type == aiohttp.WSMsgType.TEXT:
                    if (fields := message.json())["type"] == "exit":
                        name = fields.get("signal")
                        return -signal.Signals[name].value if name else fields["exitCode"]
            return -signal.SIGKILL.value
        finally:
            sending.cancel()
            # Otherwise a writer would wait for ever for room.
            if self.stdin.transport.get_write_buffer_size():
                self.stdin.transport.abort()
            for writer in writers.values():
                writer.close()
            await self._websocket.close()

    async def wait(self):
        return await asyncio.shield(self._relay)

    def kill_tree(self):
        """The broker kills the command of a client that leaves."""
        self._killing = asyncio.create_task(self._websocket.close())


class Vm:
    pid = None

    def __init__(self, broker, name, spawn):
        self._image = broker["image"]
        self._name = name
        self._path = f"/v1/sandboxes/{name}"
        self._spawn = spawn
        self._session = aiohttp.ClientSession(
            broker["url"], headers={"Authorization": f"Bearer {broker['token']}"},
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout())

    @property
    def running(self):
        return not self._session.closed

    @contextlib.contextmanager
    def _reaching_the_broker(self):
        if not self.running:
            raise ConnectionError("the VM is destroyed")
        try:
            yield
        except aiohttp.ClientError as error:
            raise ConnectionError(f"the VM's broker: {error}") from error

    async def _post(self, path, body):
        with self._reaching_the_broker():
            async with self._session.post(path, json=body) as reply:
                if not reply.ok:
                    raise ConnectionError(f"the VM's broker: {await reply.text()}")

    async def boot(self, cpus, memory_mib, env):
        settings = {"cpuCores": math.ceil(cpus or 1), "maxProcesses": 4096,
                    "memoryMib": max(memory_mib or DEFAULT_MEMORY_MIB, LEAST_MEMORY_MIB)}
        await self._post("/v1/sandboxes", {
            "name": self._name, "provider": "vm", "image": self._image, "rootfs": "writable",
            "user": "root", "egress": {"mode": "off"}, "idleTimeoutMs": 0, "env": env,
            "settings": settings})
        # No machine of Modal's has these mounts.
        await self.run(["umount", "/history", "/files"])

    async def run(self, argv):
        await self._post(f"{self._path}/exec", {"argv": argv})

    async def exec(self, argv, env=None, cwd="/"):
        with self._reaching_the_broker():
            websocket = await self._session.ws_connect(f"{self._path}/exec", max_msg_size=0)
        await websocket.send_json({"argv": argv, "env": env or {}, "cwd": cwd, "openStdin": True})
        async for message in websocket:
            fields = message.json()
            if fields["type"] == "started":
                process = VmProcess(websocket)
                await process.attach(self._spawn)
                return process
            if fields["type"] in ("error", "exit"):
                await websocket.close()
                raise OSError(message.data)
        raise ConnectionError("the VM's broker hung up")

    async def connect(self, port):
        with self._reaching_the_broker():
            websocket = await self._session.ws_connect(f"{self._path}/ports/{port}", max_msg_size=0)
        ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        self._spawn(self._relay(websocket, *ours))
        return theirs

    @staticmethod
    async def _relay(websocket, reader, writer):
        sending = asyncio.create_task(_send_all(reader, websocket, "eof"))
        try:
            async for message in websocket:
                if message.type == aiohttp.WSMsgType.BINARY:
                    writer.write(message.data)
                    await writer.drain()
                else:
                    writer.write_eof()
        finally:
            sending.cancel()
            writer.close()
            await websocket.close()

    async def set_internet(self, _):
        pass

    async def destroy(self):
        """A test's broker may have gone first."""
        with contextlib.suppress(ConnectionError), self._reaching_the_broker():
            (await self._session.delete(self._path, params={"force": "true"})).release()
        await self._session.close()
