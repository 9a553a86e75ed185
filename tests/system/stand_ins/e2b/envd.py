"""The agent in each sandbox: who may call it, and its files."""

import errno
import gzip
import posixpath
import re

from aiohttp import web

from stand_ins.e2b import commands, wire
from stand_ins.machines import UnknownUser

PORT = 49983
STATUSES = {errno.ENOENT: 404, errno.EISDIR: 400, errno.ENOSPC: 507}


async def answer(service, sandbox, request):
    route = request.method, request.path
    if route == ("GET", "/health"):
        return web.Response(status=204)
    if request.headers.get("X-Access-Token") != sandbox.envd_token:
        raise wire.refusal(401, "unauthorized access, please provide a valid access token")
    if route == ("POST", "/process.Process/Start"):
        return await commands.start(service, sandbox, request)
    transfer = {("GET", "/files"): _download, ("POST", "/files"): _upload}.get(route)
    if not transfer:
        raise web.HTTPNotFound(text="404 page not found\n")
    try:
        account = await sandbox.machine.account(request.query.get("username") or None)
        return await transfer(request, sandbox.machine, account)
    except UnknownUser as error:
        raise wire.refusal(401, f"error looking up user '{error}'") from None
    except OSError as error:
        raise wire.refusal(STATUSES.get(error.errno, 500), str(error)) from None


async def _download(request, machine, account):
    path = commands.resolve(request.query.get("path", ""), account)
    return web.Response(body=await machine.read_file(path))


async def _upload(request, machine, account):
    entries = []
    async for name, data in _uploaded_files(request):
        path = commands.resolve(name, account)
        await machine.write_file(path, data, user=account.name)
        entries.append({"name": posixpath.basename(path), "path": path, "type": "file"})
    return web.json_response(entries)


async def _uploaded_files(request):
    path = request.query.get("path")
    # aiohttp would take a missing type for an octet stream.
    kind = request.headers.get("Content-Type", "").partition(";")[0]
    if kind == "application/octet-stream":
        if not path:
            raise wire.refusal(400, "path query parameter is required for raw body upload")
        data = await request.read()
        is_compressed = request.headers.get("Content-Encoding") == "gzip"
        yield path, gzip.decompress(data) if is_compressed else data
    elif kind == "multipart/form-data":
        try:
            async for part in await request.multipart():
                # aiohttp's own `filename` loses a leading slash.
                name = re.search(r'filename="(.*?)"', part.headers.get("Content-Disposition", ""))
                if part.name == "file":
                    yield path or (name[1] if name else ""), await part.read()
        except ValueError as error:
            raise wire.refusal(400, f"error reading form: {error}") from None
    else:
        raise wire.refusal(400, f"unsupported content type: {kind}")
