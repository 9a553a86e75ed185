"""Commands, and their output as lines of JSON."""

import codecs
import json
import posixpath
import secrets

from aiohttp import web

from stand_ins.jobs import Job
from stand_ins.json_service import Fields, Refusal, require
from stand_ins.vercel.options import SESSION
from stand_ins.vercel.sandbox import HOME, USER

CLOSED = {"stream": "error",
          "data": {"code": "sandbox_stream_closed", "message": "The session has stopped"}}


class Command:
    def __init__(self, session, argv, cwd, job, now):
        self.id = f"cmd_{secrets.token_hex(12)}"
        self.job = job
        self._session = session
        self._fields = {"id": self.id, "name": argv[0], "args": argv[1:], "cwd": cwd,
                        "sessionId": session.id, "startedAt": now}

    def describe(self):
        status = self.job.status
        code = 128 - status if status and status < 0 else status
        return {"command": {**self._fields, "exitCode": code}}

    async def lines(self, with_logs, with_status):
        if with_status:
            yield {"command": {**self._fields, "exitCode": None}}
        if with_logs:
            decoders = {name: codecs.getincrementaldecoder("utf-8")("replace")
                        for name in ("stdout", "stderr")}
            async for stream, chunk in self.job.follow():
                yield {"stream": stream, "data": decoders[stream].decode(chunk)}
            for stream, decoder in decoders.items():
                if rest := decoder.decode(b"", final=True):
                    yield {"stream": stream, "data": rest}
        await self.job.wait()
        if self._session.status != "running":
            yield CLOSED
        elif with_status:
            yield self.describe()


async def _stream(request, lines):
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    await response.prepare(request)
    async for line in lines:
        await response.write(json.dumps(line).encode() + b"\n")
    return response


class Commands:
    def __init__(self, service):
        self._service = service

    def endpoints(self):
        return [("POST", f"{SESSION}/cmd", self._start),
                ("GET", f"{SESSION}/cmd/{{id}}", self._get),
                ("GET", f"{SESSION}/cmd/{{id}}/logs", self._logs)]

    def _find(self, request):
        commands = self._service.running_session(request).commands
        require(request.match_info["id"] in commands, "Command not found", 404)
        return commands[request.match_info["id"]]

    async def _start(self, request):
        fields, session = await Fields.of(request), self._service.running_session(request)
        fields.unsupported("attachStdin")
        argv = [fields.text("command", ...), *fields.items("args")]
        cwd = posixpath.join(HOME, fields.text("cwd", HOME))
        timeout = fields.integer("timeout", 0, least=100) / 1000
        waits, with_logs = fields.flag("wait"), fields.flag("logs")
        try:
            process = await session.machine.exec(argv, user="root" if fields.flag("sudo") else USER,
                                                 env=fields.texts_by_name("env"), cwd=cwd)
        except OSError as error:
            session.require_running()
            raise Refusal(400, str(error), "executable_not_found")
        process.stdin.close()
        command = Command(session, argv, cwd, Job(self._service, process, timeout),
                          self._service.now_ms())
        session.commands[command.id] = command
        if waits:
            return await _stream(request, command.lines(with_logs, with_status=True))
        return command.describe()

    async def _get(self, request):
        if request.query.get("wait") == "true":
            await self._find(request).job.wait()
        return self._find(request).describe()

    async def _logs(self, request):
        return await _stream(request, self._find(request).lines(with_logs=True, with_status=False))
