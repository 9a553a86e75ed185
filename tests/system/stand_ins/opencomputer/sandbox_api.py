"""The routes that make, find, pause and end sandboxes."""

import json
import secrets
import uuid

from aiohttp import web

from stand_ins.json_service import Fields, Refusal, require
from stand_ins.opencomputer.sandbox import SANDBOX, Sandbox

TIERS = [(1, 1024), (1, 4096), (2, 8192), (4, 16384)]
DEFAULT_TIER = (1, 4096)


def _tier(cpus, memory, default):
    if not (cpus or memory):
        return default
    for tier in TIERS:
        if (cpus or tier[0], memory or tier[1]) == tier:
            return tier
    raise Refusal(400, "cpuCount and memoryMB match no tier")


def _preview_token(fields):
    if "previewAuth" not in fields:
        return None
    auth = fields.nested("previewAuth")
    require(auth.text("scheme", "bearer") == "bearer", "the scheme must be bearer")
    token = auth.text("token") or "auto"
    require(token == "auto" or len(token) >= 16, "the token needs at least 16 characters")
    return secrets.token_urlsafe(32) if token == "auto" else token


def _build_events(outcome, data):
    events = ("build_log", {"message": "Looking for the snapshot"}), (outcome, data)
    text = "".join(f"event: {name}\ndata: {json.dumps(each)}\n\n" for name, each in events)
    return web.Response(text=text, content_type="text/event-stream")


class SandboxApi:
    def __init__(self, service):
        self._service = service

    def endpoints(self):
        return [("POST", "/sandboxes", self._create),
                ("POST", "/sandboxes/from-checkpoint/{checkpoint}", self._create_from_checkpoint),
                ("GET", "/sandboxes", self._list),
                ("GET", SANDBOX, self._get),
                ("DELETE", SANDBOX, self._delete),
                ("POST", f"{SANDBOX}/hibernate", self._hibernate),
                ("POST", f"{SANDBOX}/wake", self._wake),
                ("POST", f"{SANDBOX}/timeout", self._set_timeout),
                ("POST", f"{SANDBOX}/preview", self._preview),
                ("POST", f"{SANDBOX}/preview/rotate", self._rotate_preview_token),
                ("GET", "/snapshots/{name}", self._get_snapshot)]

    def _find(self, request):
        return self._service.find(request.match_info["id"])

    async def _boot(self, sandbox, disk):
        require(sandbox.size[1] <= self._service.settings["max_memory_mb"],
                "that size is beyond the plan", 402)
        self._service.require_room()
        await sandbox.boot(disk)
        token = {"previewAuthToken": sandbox.preview_token} if sandbox.preview_token else {}
        return {**sandbox.describe(), "sandboxDomain": self._service.domain, **token}

    async def _create(self, request):
        service, fields = self._service, await Fields.of(request)
        fields.unsupported("image", "secretStore")
        # These are checked, and then have no effect.
        fields.flag("networkEnabled")
        fields.texts_by_name("metadata")
        fields.integer("diskMB", 0, 20480, 262144)
        template, snapshot = fields.text("templateID") or "base", fields.text("snapshot")
        require(template == "base", f"template {template} not found")
        size = _tier(fields.integer("cpuCount"), fields.integer("memoryMB"), DEFAULT_TIER)
        sandbox = Sandbox(service, fields.values, snapshot or template, size,
                          fields.texts_by_name("envs"), fields.integer("timeout", 0),
                          _preview_token(fields))
        streams = snapshot and "text/event-stream" in request.headers.get("Accept", "")
        if snapshot and snapshot not in service.settings["snapshots"]:
            require(streams, f"snapshot {snapshot} not found", 404)
            return _build_events("error", {"error": f"snapshot {snapshot} not found"})
        made = await self._boot(sandbox, service.machines.base)
        return _build_events("result", made) if streams else web.json_response(made, status=201)

    async def _create_from_checkpoint(self, request):
        fields = await Fields.of(request)
        fields.unsupported("secretStore")
        # These are checked, and then lost.
        fields.integer("timeout")
        fields.texts_by_name("metadata")
        checkpoint = await self._service.checkpoints.bootable(request.match_info["checkpoint"])
        source = checkpoint.source
        sandbox = Sandbox(self._service, fields.values, checkpoint.id,
                          _tier(None, fields.integer("memoryMB"), source.size),
                          {**source.envs, **fields.texts_by_name("envs")})
        return web.json_response(await self._boot(sandbox, checkpoint.disk), status=201)

    def _list(self, _):
        return self._service.index.oldest_first()[::-1][:self._service.settings["list_limit"]]

    def _get(self, request):
        view = self._service.index.get(request.match_info["id"])
        require(view, "sandbox not found", 404)
        return view

    async def _delete(self, request):
        await self._find(request).destroy()
        return web.Response(status=204)

    async def _hibernate(self, request):
        sandbox = self._find(request)
        require(sandbox.status == "running", "sandbox is not running")
        await sandbox.hibernate()
        return {"sandboxID": sandbox.id, "status": sandbox.status}

    async def _wake(self, request):
        timeout, sandbox = (await Fields.of(request)).integer("timeout", 0), self._find(request)
        require(sandbox.status == "hibernated", "sandbox is not hibernated")
        self._service.require_room()
        sandbox.timeout = timeout
        await sandbox.wake()
        return sandbox.describe()

    async def _set_timeout(self, request):
        timeout, sandbox = (await Fields.of(request)).integer("timeout", ...), self._find(request)
        sandbox.require_alive()
        sandbox.timeout = timeout
        sandbox.note_activity()
        return web.Response(status=204)

    async def _preview(self, request):
        port = (await Fields.of(request)).integer("port", ..., 1, 65535)
        sandbox = self._find(request)
        sandbox.require_alive()
        return web.json_response({"id": str(uuid.uuid4()), "sandboxId": sandbox.id, "port": port,
                                  "hostname": sandbox.host(port)}, status=201)

    async def _rotate_preview_token(self, request):
        sandbox = self._find(request)
        sandbox.require_alive()
        sandbox.preview_token = uuid.uuid4().hex
        return {"previewAuthToken": sandbox.preview_token}

    def _get_snapshot(self, request):
        name = request.match_info["name"]
        require(name in self._service.settings["snapshots"], "snapshot not found", 404)
        return {"id": str(uuid.uuid5(uuid.NAMESPACE_URL, name)), "name": name, "status": "ready"}
