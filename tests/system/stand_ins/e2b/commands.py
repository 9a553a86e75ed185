"""envd's process.Process/Start, a server stream in the Connect protocol's JSON form."""

import asyncio
import base64
import contextlib
import json
import posixpath
import re
import signal
import struct

from aiohttp import web

from stand_ins.e2b import wire
from stand_ins.machines import UnknownUser

CONTENT_TYPE = "application/connect+json"
HEAD = struct.Struct(">BI")
MESSAGE, LAST = 0, 2
START = {"process": {"cmd": str, "args": [str], "envs": {str: str}, "cwd": str}, "stdin": bool}
CHUNK = 32 << 10


class Failure(Exception):
    """Its arguments are a code and a message. It travels in the last frame, under a 200."""


def resolve(path, account):
    return posixpath.normpath(posixpath.join(account.home, re.sub(r"^~(/+|$)", "", path)))


class Stream:
    """What it is given after its end, or after the client has left, is dropped."""

    def __init__(self, response):
        self._response = response
        self.ended = asyncio.Event()

    async def _send(self, flag, value):
        if self.ended.is_set():
            return
        if flag == LAST:
            self.ended.set()
        data = json.dumps(value).encode()
        with contextlib.suppress(ConnectionError):
            await self._response.write(HEAD.pack(flag, len(data)) + data)

    async def event(self, **event):
        await self._send(MESSAGE, {"event": event})

    async def end(self, code=None, message=None):
        await self._send(LAST, {"error": {"code": code, "message": message}} if code else {})


class Command:
    """Outlives its stream."""

    def __init__(self, service, process, stream, timeout):
        self._service = service
        self._process = process
        self._stream = stream
        self._deadline = timeout and service.now() + timeout
        self._timeout = timeout
        self._is_late = False

    def check_deadline(self):
        if self._deadline and self._service.now() >= self._deadline:
            self._time_out()

    def _time_out(self):
        self._is_late = True
        self._process.kill()
        self._service.spawn(self._stream.end("deadline_exceeded", "context deadline exceeded"))

    async def _pass_on(self, name):
        while data := await getattr(self._process, name).read(CHUNK):
            await self._stream.event(data={name: base64.b64encode(data).decode()})

    async def follow(self):
        timer = self._timeout and asyncio.get_running_loop().call_later(self._timeout,
                                                                        self._time_out)
        try:
            await self._stream.event(start={"pid": self._process.inner_pid})
            await asyncio.gather(self._pass_on("stdout"), self._pass_on("stderr"))
            status = await self._process.wait()
        finally:
            self._process.stdin.close()
            if timer:
                timer.cancel()
        if not self._is_late:
            await self._stream.event(end=_ending(status))
            await self._stream.end()


def _ending(status):
    """Proto3 leaves out zeros and falses."""
    if status == 0:
        return {"exited": True, "status": "exit status 0"}
    if status > 0:
        text = f"exit status {status}"
        return {"exitCode": status, "exited": True, "status": text, "error": text}
    text = f"signal: {signal.strsignal(-status).lower()}"
    return {"exitCode": -1, "status": text, "error": text}


def _message(data):
    with contextlib.suppress(ValueError):
        if data[:HEAD.size] == HEAD.pack(MESSAGE, len(data[HEAD.size:])):
            message = json.loads(data[HEAD.size:])
            if wire.conforms(message, START) and message.get("process", {}).get("cmd"):
                return message
    raise Failure("invalid_argument", "protocol error: malformed request")


def _timeout(request):
    text = request.headers.get("Connect-Timeout-Ms", "0")
    if not re.fullmatch(r"\d{1,10}", text):
        raise Failure("invalid_argument", f"parse timeout: {text}")
    return int(text) / 1000


async def _account(request, machine):
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    name = None
    with contextlib.suppress(ValueError):
        name, has_colon, _ = base64.b64decode(credentials, validate=True).decode().partition(":")
        name = name if scheme.lower() == "basic" and has_colon else None
    try:
        return await machine.account(name)
    except UnknownUser:
        raise Failure("unauthenticated", f"invalid username: '{name}'") from None


async def _launch(request, machine, message):
    account, config = await _account(request, machine), message["process"]
    try:
        process = await machine.exec([config["cmd"], *config.get("args", [])], user=account.name,
                                     env=config.get("envs"),
                                     cwd=resolve(config.get("cwd", ""), account))
    except OSError as error:
        raise Failure("invalid_argument", f"error starting process: {error}") from None
    if not message.get("stdin", True):
        process.stdin.close()
    return process


async def _keep_alive(request, stream):
    text = request.headers.get("Keepalive-Ping-Interval", "")
    while not stream.ended.is_set():
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(stream.ended.wait(), text.isdigit() and int(text) or 90)
        await stream.event(keepalive={})


async def start(service, sandbox, request):
    if request.content_type != CONTENT_TYPE:
        raise web.HTTPUnsupportedMediaType()
    data = await request.read()
    response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE})
    await response.prepare(request)
    stream = Stream(response)
    try:
        message = request["journal"]["body"] = _message(data)
        timeout = _timeout(request)
        process = await _launch(request, sandbox.machine, message)
    except Failure as failure:
        await stream.end(*failure.args)
        return response
    command = Command(service, process, stream, timeout)
    sandbox.commands.add(command)
    service.spawn(command.follow()).add_done_callback(lambda _: sandbox.commands.remove(command))
    await _keep_alive(request, stream)
    return response
