"""Commands, buffered and streamed."""

import asyncio
import posixpath
import secrets
import struct

from aiohttp import web

from stand_ins.jobs import Job
from stand_ins.json_service import Fields, Refusal, require
from stand_ins.opencomputer.sandbox import HOME, SANDBOX

RING_BUFFER = 1 << 20
REMEMBERED_FOR = 300
BUFFERED_TIMEOUT = 60
FRONT_PROXY_LIMIT = 100
STDIN, EXIT, END_OF_REPLAY = b"\0", b"\3", b"\4"
STREAMS = {"stdout": b"\1", "stderr": b"\2"}


class Command:
    def __init__(self, service, job, grace):
        self._service = service
        self.id = secrets.token_hex(8)
        self.job = job
        self._grace = grace
        self._clients = set()
        self._left_at = None

    def is_forgotten(self):
        return self.job.ended_at and self._service.now() - self.job.ended_at >= REMEMBERED_FOR

    def kill_if_abandoned(self):
        is_alone = self._left_at and not self._clients and self.job.status is None
        if is_alone and 0 < self._grace <= self._service.now() - self._left_at:
            self.job.process.kill_tree()

    def cut_clients(self):
        for transport in self._clients:
            transport.abort()

    def result(self):
        job = self.job
        result = {"stdout": job.output("stdout"), "stderr": job.output("stderr")}
        if job.chunks_lost:
            result["truncated"] = True
        if job.status is not None:
            result["exitCode"] = max(job.status, -1)
        return result

    async def attach(self, request):
        socket, transport = web.WebSocketResponse(compress=False), request.transport
        await socket.prepare(request)
        self._clients.add(transport)
        sending = self._service.spawn(self._send_output(socket))
        try:
            stdin = self.job.process.stdin
            async for message in socket:
                is_input = message.type == web.WSMsgType.BINARY and message.data[:1] == STDIN
                if is_input and not stdin.is_closing():
                    stdin.write(message.data[1:])
        finally:
            self._clients.remove(transport)
            self._left_at = self._service.now()
            if self.job.status is None:
                sending.cancel()
        await asyncio.wait([sending])
        return socket

    async def _send_output(self, socket):
        replayed = self.job.chunks_made
        async for stream, chunk in self.job.follow(end=replayed):
            await socket.send_bytes(STREAMS[stream] + chunk)
        await socket.send_bytes(END_OF_REPLAY)
        async for stream, chunk in self.job.follow(start=replayed):
            await socket.send_bytes(STREAMS[stream] + chunk)
        await socket.send_bytes(EXIT + struct.pack(">i", max(self.job.status, -1)))
        await socket.close()


class Commands:
    def __init__(self, service):
        self._service = service

    def endpoints(self):
        return [(method, f"{SANDBOX}/exec{path}", handler) for method, path, handler in [
            ("POST", "", self._start_streamed),
            ("POST", "/run", self._run),
            ("POST", "/run-async", self._run_async),
            ("GET", "/{command}", self._attach),
            ("GET", "/{command}/result", self._result),
            ("POST", "/{command}/kill", self._kill)]]

    async def _find(self, request):
        commands = (await self._service.awake(request)).commands
        require(request.match_info["command"] in commands, "exec session not found", 404)
        return commands[request.match_info["command"]]

    async def _start(self, request, is_buffered):
        fields = await Fields.of(request)
        argv, envs = [fields.text("cmd", ...), *fields.items("args")], fields.texts_by_name("envs")
        cwd = posixpath.join(HOME, fields.text("cwd", ""))
        timeout = fields.integer("timeout") or (BUFFERED_TIMEOUT if is_buffered else None)
        grace = fields.integer("maxRunAfterDisconnect", 0)
        sandbox = await self._service.awake(request)
        try:
            async with sandbox.turn:
                process = await sandbox.machine.exec(argv, env=envs, cwd=cwd)
        except OSError as error:
            sandbox.require_alive()
            raise Refusal(500, f"exec failed: {error}")
        if is_buffered:
            process.stdin.close()
        command = Command(self._service, Job(self._service, process, timeout, RING_BUFFER), grace)
        sandbox.commands[command.id] = command
        return command

    async def _start_streamed(self, request):
        command = await self._start(request, is_buffered=False)
        return web.json_response({"sessionID": command.id}, status=201)

    async def _run(self, request):
        command = await self._start(request, is_buffered=True)
        try:
            await asyncio.wait_for(command.job.wait(), FRONT_PROXY_LIMIT)
        except TimeoutError:
            return web.Response(status=524, text="error code: 524")
        return command.result()

    async def _run_async(self, request):
        command = await self._start(request, is_buffered=True)
        return web.json_response({"execId": command.id}, status=202)

    async def _attach(self, request):
        return await (await self._find(request)).attach(request)

    async def _result(self, request):
        command = await self._find(request)
        return {"running": command.job.status is None, **command.result()}

    async def _kill(self, request):
        signal = (await Fields.of(request)).integer("signal", 9, 1, 64)
        (await self._find(request)).job.process.send_signal(signal)
        return web.Response(status=204)
