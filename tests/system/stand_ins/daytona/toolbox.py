"""Commands and files, under /toolbox/ID. Each request counts as activity."""

import contextlib
import json
import posixpath
import re
import secrets

from aiohttp import web

from stand_ins.jobs import Job
from stand_ins.json_service import Fields, Refusal, require

FILE_ERRORS = {FileNotFoundError: (404, "FILE_NOT_FOUND"),
               PermissionError: (403, "FILE_ACCESS_DENIED")}


@contextlib.asynccontextmanager
async def _resolved(machine, path):
    require(path, "path is required", code="INVALID_FILE_PATH")
    try:
        yield posixpath.join((await machine.account()).home, path)
    except OSError as error:
        status, code = FILE_ERRORS.get(type(error), (400, "INVALID_FILE_PATH"))
        raise Refusal(status, str(error), code)


async def _read(machine, path):
    async with _resolved(machine, path) as path:
        return await machine.read_file(path, acting_as=machine.user)


async def _write(machine, path, data):
    async with _resolved(machine, path) as path:
        await machine.write_file(path, data, acting_as=machine.user)


async def _form(request):
    require(request.content_type == "multipart/form-data", "expected multipart/form-data")
    try:
        return [(part.name, bytes(await part.read())) async for part in await request.multipart()]
    except ValueError as error:
        raise Refusal(400, f"invalid multipart form: {error}")


class Toolbox:
    def __init__(self, service):
        self._service = service

    def endpoints(self):
        return [(method, f"/toolbox/{{id}}{path}", handler) for method, path, handler in [
            ("POST", "/process/execute", self._execute),
            ("POST", "/files/upload-v2", self._upload),
            ("GET", "/files/download", self._download),
            ("POST", "/files/bulk-upload", self._upload_many),
            ("POST", "/files/bulk-download", self._download_many)]]

    def _machine(self, request):
        sandbox = self._service.find_started(request.match_info["id"])
        sandbox.note_activity()
        return sandbox.machine

    async def _execute(self, request):
        machine, fields = self._machine(request), await Fields.of(request)
        command, timeout = fields.text("command", ...), fields.integer("timeout")
        cwd = posixpath.join((await machine.account()).home, fields.text("cwd", ""))
        try:
            process = await machine.exec(["/bin/sh", "-c", "exec /bin/bash 2>&1"],
                                         env=fields.texts_by_name("envs"), cwd=cwd)
        except OSError as error:
            return {"exitCode": -1, "result": str(error)}
        # The shell reads the command from its input, so a program that reads too eats the rest.
        process.stdin.write(command.encode())
        process.stdin.close()
        job = Job(self._service, process, timeout)
        await job.wait()
        require(not job.timed_out, "command execution timeout", 408, "PROCESS_EXECUTION_TIMEOUT")
        return {"exitCode": max(job.status, -1), "result": job.output("stdout")}

    async def _upload(self, request):
        machine, path = self._machine(request), request.query.get("path")
        if request.content_type == "multipart/form-data":
            data = dict(await _form(request)).get("file")
            require(data is not None, "the field `file` is required")
        else:
            data = await request.read()
        await _write(machine, path, data)
        return {"name": posixpath.basename(path), "path": path, "type": "file"}

    async def _download(self, request):
        return web.Response(body=await _read(self._machine(request), request.query.get("path")))

    async def _upload_many(self, request):
        machine, paths, written = self._machine(request), {}, []
        for name, data in await _form(request):
            field = re.fullmatch(r"files\[(\d+)\]\.(path|file)", name or "")
            require(field, f"unexpected field {name}")
            if field[2] == "path":
                paths[field[1]] = data.decode()
                continue
            require(field[1] in paths, f"{name} came before its path")
            await _write(machine, paths[field[1]], data)
            written.append({"path": paths[field[1]], "bytes": len(data)})
        return {"files": written}

    async def _download_many(self, request):
        machine, paths = self._machine(request), (await Fields.of(request)).items("paths")
        require(paths, "paths is required")
        boundary, parts = secrets.token_hex(16), []
        for path in paths:
            try:
                name, kind, data = "file", "application/octet-stream", await _read(machine, path)
            except Refusal as refusal:
                name, kind = "error", "application/json"
                data = json.dumps(self._service.explain(refusal, request.path)).encode()
            filename = re.sub(r'["\\]', r"\\\g<0>", path)
            head = (f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"; '
                    f'filename="{filename}"\r\nContent-Type: {kind}\r\n\r\n')
            parts += [head.encode(), data, b"\r\n"]
        return web.Response(body=b"".join([*parts, f"--{boundary}--\r\n".encode()]),
                            headers={"Content-Type": f"multipart/form-data; boundary={boundary}"})
