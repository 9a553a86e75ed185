"""The control API's routes for sandboxes."""

import contextlib
import itertools
import re
from urllib.parse import unquote_plus

from aiohttp import web

from stand_ins.e2b import wire
from stand_ins.e2b.sandbox import Sandbox, reaches_internet

DEFAULT_TIMEOUT = 300
STATES = {"running", "paused"}
EGRESS = {"allowOut": [str], "denyOut": [str]}
CREATE = {"templateID": str, "timeout": int, "metadata": {str: str}, "envVars": {str: str},
          "allow_internet_access": bool, "autoPause": bool, "autoPauseMemory": bool,
          "network": {**EGRESS, "allowPublicTraffic": bool}}


def _metadata_filter(text):
    pairs = [pair.split("=") for pair in unquote_plus(text).split("&")] if text else []
    if any(len(pair) != 2 for pair in pairs):
        raise wire.refusal(400, "Error parsing metadata: invalid key value pair in query")
    return {unquote_plus(name): unquote_plus(value) for name, value in pairs}


class Sandboxes:
    def __init__(self, service):
        self._service = service
        self._serials = itertools.count()
        self._starting = 0
        self._attempts = {}
        self.by_id = {}

    def clear(self):
        self._attempts.clear()
        self.by_id.clear()

    def routes(self):
        return [("POST", "/v2/sandboxes", self._create_once),
                ("GET", "/v2/sandboxes", self._list),
                ("GET", "/sandboxes/{id}", self._get),
                ("DELETE", "/sandboxes/{id}", self._delete),
                ("POST", "/sandboxes/{id}/pause", self._pause),
                ("POST", "/v2/sandboxes/{id}/connect", self._connect),
                ("POST", "/sandboxes/{id}/timeout", self._set_timeout),
                ("PUT", "/sandboxes/{id}/network", self._set_network)]

    @contextlib.asynccontextmanager
    async def holding(self, id, must_run=False):
        """Keeps other changes away from the sandbox."""
        sandbox = self.by_id.get(id)
        async with sandbox.turn if sandbox else contextlib.nullcontext():
            if id not in self.by_id or (must_run and sandbox.state != "running"):
                raise wire.refusal(404, f'Sandbox "{id}" was not found')
            yield sandbox

    async def destroy(self, sandbox):
        sandbox.state = "killed"
        sandbox.cut_connections()
        await sandbox.machine.destroy()
        del self.by_id[sandbox.id]

    async def expire_if_due(self, sandbox):
        async with sandbox.turn:
            if sandbox.state != "running" or self._service.now() < sandbox.end:
                return
            if sandbox.request.get("autoPause"):
                await sandbox.pause(sandbox.request.get("autoPauseMemory", True))
            else:
                await self.destroy(sandbox)

    def _timeout(self, body):
        timeout, most = body.get("timeout", DEFAULT_TIMEOUT), self._service.settings["max_timeout"]
        if timeout < 0:
            raise wire.refusal(400, "validation error: timeout must be at least 0")
        if timeout > most:
            raise wire.refusal(400, f"Timeout cannot be greater than {most // 3600} hours")
        return timeout

    def _end_after(self, sandbox, timeout):
        """No extension passes the plan's limit on continuous running, and none says so."""
        return min(self._service.now() + timeout,
                   sandbox.started + self._service.settings["max_timeout"])

    def _begin_run(self, sandbox, timeout):
        sandbox.started = self._service.now()
        sandbox.end = sandbox.started + timeout

    @contextlib.contextmanager
    def _room_to_start(self):
        most = self._service.settings["max_running"]
        if self._starting + sum(each.state == "running" for each in self.by_id.values()) >= most:
            raise wire.refusal(
                429, f"you have reached the maximum number of concurrent E2B sandboxes ({most})")
        self._starting += 1
        try:
            yield
        finally:
            self._starting -= 1

    async def _create_once(self, request):
        body = await wire.body(request, CREATE)
        key = request.headers.get("Idempotency-Key")
        if key is None:
            return await self._create(body)
        if not re.fullmatch(r"[a-z0-9-]{1,255}", key):
            raise wire.refusal(400, "validation error: invalid Idempotency-Key")
        if key not in self._attempts:
            self._attempts[key] = body, None
            try:
                self._attempts[key] = body, await self._create(body)
            except web.HTTPException as refusal:
                # A refusal is replayed too, even a 429.
                self._attempts[key] = body, refusal
        first_body, reply = self._attempts[key]
        if body != first_body:
            raise wire.refusal(409, "The key was used for another request",
                               error_code="idempotency_request_mismatch")
        if reply is None:
            raise wire.refusal(409, "The first request with this key is still in progress",
                               error_code="idempotency_in_progress")
        return web.json_response(text=reply.text, status=reply.status)

    async def _create(self, body):
        if "templateID" not in body:
            raise wire.refusal(400, 'validation error: property "templateID" is missing')
        timeout = self._timeout(body)
        template = self._service.templates.find(body["templateID"])
        internet = reaches_internet(body.get("allow_internet_access"), body.get("network", {}))
        with self._room_to_start():
            machine = await self._service.machines.create(
                template.disk, cpus=template.cpus, memory_mib=template.memory_mib,
                internet=internet, env=body.get("envVars"), user="user")
        sandbox = Sandbox(next(self._serials), body, template, machine)
        self._begin_run(sandbox, timeout)
        self.by_id[sandbox.id] = sandbox
        return web.json_response(sandbox.access(self._service.domain), status=201)

    async def _list(self, request):
        query = request.query
        states = set(query["state"].split(",")) if "state" in query else STATES
        order = query.get("order", "desc")
        if not states <= STATES or order not in ("asc", "desc"):
            raise wire.refusal(400, "validation error: value is not one of the allowed values")
        wanted = _metadata_filter(query.get("metadata"))
        rows = [(each.serial, each.listed()) for each in self.by_id.values()
                if each.state in states and wanted.items() <= each.metadata.items()]
        return wire.page(request, rows, self._service.settings["page_size"], order == "desc")

    async def _get(self, request):
        async with self.holding(request.match_info["id"]) as sandbox:
            return web.json_response(sandbox.detail(self._service.domain))

    async def _delete(self, request):
        async with self.holding(request.match_info["id"]) as sandbox:
            await self.destroy(sandbox)
        return web.Response(status=204)

    async def _pause(self, request):
        body = await wire.body(request, {"memory": bool}, is_optional=True)
        async with self.holding(request.match_info["id"]) as sandbox:
            if sandbox.state == "paused":
                raise wire.refusal(409, f"Sandbox '{sandbox.id}' is already paused")
            await sandbox.pause(body.get("memory", True))
        return web.Response(status=204)

    async def _connect(self, request):
        body = await wire.body(request, {"timeout": int, "memory": bool}, is_optional=True)
        timeout = self._timeout(body)
        async with self.holding(request.match_info["id"]) as sandbox:
            if sandbox.state == "running":
                sandbox.end = max(sandbox.end, self._end_after(sandbox, timeout))
                return web.json_response(sandbox.access(self._service.domain))
            with self._room_to_start():
                await sandbox.resume(body.get("memory", True))
            self._begin_run(sandbox, timeout)
            return web.json_response(sandbox.access(self._service.domain), status=201)

    async def _set_timeout(self, request):
        body = await wire.body(request, {"timeout": int})
        if "timeout" not in body:
            raise wire.refusal(400, 'validation error: property "timeout" is missing')
        async with self.holding(request.match_info["id"], must_run=True) as sandbox:
            sandbox.end = self._end_after(sandbox, self._timeout(body))
        return web.Response(status=204)

    async def _set_network(self, request):
        body = await wire.body(request, {**EGRESS, "allow_internet_access": bool})
        async with self.holding(request.match_info["id"]) as sandbox:
            if sandbox.state != "running":
                raise wire.refusal(409, f"Sandbox '{sandbox.id}' is not running")
            allowed = body.get("allow_internet_access")
            await sandbox.machine.set_internet(reaches_internet(allowed, body))
            ingress = {name: value for name, value in sandbox.network.items() if name not in EGRESS}
            sandbox.network = {**ingress, **{name: body[name] for name in EGRESS if name in body}}
            sandbox.allow_internet_access = allowed
        return web.Response(status=204)
