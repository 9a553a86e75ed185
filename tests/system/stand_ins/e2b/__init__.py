"""E2B: the control API, and the proxy in front of each sandbox's envd and ports."""

import re

from aiohttp import web

from stand_ins.e2b import envd, wire
from stand_ins.e2b.sandboxes import Sandboxes
from stand_ins.e2b.templates import Templates
from stand_ins.service import Service


class StandIn(Service):
    SETTINGS = {
        "max_timeout": 86400,
        "max_running": 100,
        # Those beside `base`: names, or a dict from each name to its `cpus` and `memory_mib`.
        "templates": {},
        "protects_templates_in_use": True,
    }

    def __init__(self, folder, machines):
        super().__init__(folder, machines)
        self.key = f"e2b_{self.key}"
        self.templates = Templates(self)
        self.fleet = Sandboxes(self)

    async def reset(self):
        self.templates.clear()
        self.fleet.clear()

    def routes(self):
        async def unknown(_):
            raise wire.refusal(404, "validation error: no matching operation was found")

        table = [*self.fleet.routes(), *self.templates.routes(), ("*", "/{path:.*}", unknown)]
        return [web.route(method, path, self._authenticated(each)) for method, path, each in table]

    def _authenticated(self, handler):
        async def check(request):
            if request.headers.get("X-API-Key") != self.key:
                raise wire.refusal(401, "Invalid API key")
            return await handler(request)

        return check

    def error(self, status, retry_after=None):
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        return web.json_response({"code": status, "message": "injected fault"}, status=status,
                                 headers=headers)

    def label_of(self, request):
        label, headers = super().label_of(request), request.headers
        if label in (None, "sandbox") and "E2b-Sandbox-Id" in headers:
            return f"{headers.get('E2b-Sandbox-Port', '')}-{headers['E2b-Sandbox-Id']}"
        return label

    async def port_request(self, request, label):
        match = re.fullmatch(r"(\d{1,5})-([a-z0-9]+)", label)
        if not match or not 0 < int(match[1]) < 65536:
            raise wire.refusal(400, "Invalid host")
        port, id = int(match[1]), match[2]
        sandbox = self.fleet.by_id.get(id)
        if not sandbox or sandbox.state != "running":
            raise wire.refusal(502, "The sandbox was not found", sandboxId=id)
        with sandbox.serving(request):
            if port == envd.PORT:
                return await envd.answer(self, sandbox, request)
            token = request.headers.get("E2B-Traffic-Access-Token")
            if sandbox.traffic_token and token != sandbox.traffic_token:
                raise wire.refusal(403, "The traffic access token is missing or invalid",
                                   sandboxId=id)
            try:
                return await self.forward(request, sandbox.machine, port)
            except ConnectionError:
                raise wire.refusal(502, "The sandbox is running but port is not open",
                                   sandboxId=id, port=port) from None

    async def tick(self):
        for sandbox in list(self.fleet.by_id.values()):
            for command in sandbox.commands:
                command.check_deadline()
            await self.fleet.expire_if_due(sandbox)

    def sandboxes(self):
        return [each.for_tests() for each in self.fleet.by_id.values()]

    def artifacts(self):
        return [each.for_tests() for each in self.templates.snapshots]

    async def act(self, action, id, word=None):
        if action == "lose_artifact":
            return await self.templates.remove(self.templates.find(id))
        async with self.fleet.holding(id) as sandbox:
            if action == "destroy":
                await self.fleet.destroy(sandbox)
            elif action == "stop":
                await sandbox.pause(keeps_memory=True)
            elif action == "state":
                sandbox.reported_state = word
            else:
                raise ValueError(action)
