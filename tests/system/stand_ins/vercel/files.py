"""Files, which are read and written with the rights of the unprivileged user."""

import io
import posixpath
import tarfile
import zlib

from aiohttp import web

from stand_ins.json_service import Fields, Refusal, require
from stand_ins.vercel.options import SESSION
from stand_ins.vercel.sandbox import HOME, USER


def _unpack(body):
    try:
        with tarfile.open(fileobj=io.BytesIO(body), mode="r:gz") as archive:
            require(all(each.isfile() for each in archive), "the stand-in unpacks only files")
            return [(each.name, archive.extractfile(each).read(), each.mode) for each in archive]
    except (tarfile.TarError, zlib.error, EOFError, OSError) as error:
        raise Refusal(400, f"The body is not a gzipped tar: {error}")


class Files:
    def __init__(self, service):
        self._service = service

    def endpoints(self):
        return [("POST", f"{SESSION}/fs/write", self._write),
                ("POST", f"{SESSION}/fs/read", self._read)]

    async def _write(self, request):
        body, session = await request.read(), self._service.running_session(request)
        require(request.content_type == "application/gzip", "expected application/gzip")
        folder = posixpath.join(HOME, request.headers.get("x-cwd", ""))
        try:
            for name, data, mode in _unpack(body):
                await session.machine.write_file(posixpath.join(folder, name.lstrip("/")), data,
                                                 mode & 0o777, acting_as=USER)
        except OSError as error:
            session.require_running()
            raise Refusal(400, str(error), "file_error")
        return {}

    async def _read(self, request):
        fields, session = await Fields.of(request), self._service.running_session(request)
        path = posixpath.join(HOME, fields.text("cwd", ""), fields.text("path", ...))
        try:
            data = await session.machine.read_file(path, acting_as=USER)
        except OSError as error:
            session.require_running()
            require(not isinstance(error, FileNotFoundError), "File not found", 404)
            raise Refusal(400, str(error), "file_error")
        return web.Response(body=data, content_type="application/octet-stream")
