"""Files. The guest's agent is root, so the user of commands cannot change what is uploaded."""

import contextlib
import posixpath

from aiohttp import web

from stand_ins.json_service import Refusal, require
from stand_ins.opencomputer.sandbox import HOME, SANDBOX


class Files:
    def __init__(self, service):
        self._service = service

    def endpoints(self):
        return [("PUT", f"{SANDBOX}/files", self._write), ("GET", f"{SANDBOX}/files", self._read)]

    @contextlib.asynccontextmanager
    async def _located(self, request):
        """Each failure is a 500, even that of a missing file."""
        require(request.query.get("path"), "the query needs a path")
        sandbox = await self._service.awake(request)
        try:
            yield sandbox.machine, posixpath.join(HOME, request.query["path"])
        except OSError as error:
            raise Refusal(500, str(error))

    async def _write(self, request):
        data = await request.read()
        async with self._located(request) as (machine, path):
            await machine.write_file(path, data, user="root")
        return web.Response(status=204)

    async def _read(self, request):
        async with self._located(request) as (machine, path):
            return web.Response(body=await machine.read_file(path))
