"""The routes under /api/sandbox."""

import json

from aiohttp import web

from stand_ins.daytona import network
from stand_ins.daytona.sandbox import SETTLED_STATES, Sandbox
from stand_ins.json_service import Fields, Refusal, parse_integer, require


def _toolbox_url(request):
    return f"{request.scheme}://{request.host}/toolbox"


def _describe(request, sandbox):
    return {**sandbox.summary(), "env": sandbox.env, "kvm": False,
            "toolboxProxyUrl": _toolbox_url(request)}


class SandboxApi:
    def __init__(self, service):
        self._service = service

    def endpoints(self):
        return [(method, f"/api/sandbox{path}", handler) for method, path, handler in [
            ("POST", "", self._create),
            ("GET", "", self._list),
            ("GET", "/{id}", lambda request: _describe(request, self._find(request))),
            ("DELETE", "/{id}", self._delete),
            ("POST", "/{id}/start", self._start),
            ("POST", "/{id}/stop", self._stop),
            ("POST", "/{id}/snapshot", self._snapshot),
            ("POST", "/{id}/network-settings", self._change_network),
            ("POST", "/{id}/autostop/{minutes}", self._set_auto_stop),
            ("POST", "/{id}/ttl/{minutes}", self._set_ttl),
            ("POST", "/{id}/last-activity", self._note_activity),
            ("GET", "/{id}/toolbox-proxy-url", self._locate_toolbox),
            ("GET", "/{id}/ports/{port}/preview-url", self._locate_port)]]

    def _find(self, request):
        wanted = request.match_info["id"]
        for sandbox in self._service.records.values():
            if wanted in (sandbox.id, sandbox.name):
                return sandbox
        raise Refusal(404, f"Sandbox with ID or name {wanted} not found")

    def _require_quota(self):
        running = sum(each.desired_state == "started" for each in self._service.records.values())
        limit = self._service.settings["max_running"]
        require(running < limit, f"Total CPU limit exceeded. Maximum allowed: {limit}")

    async def _create(self, request):
        service, fields = self._service, await Fields.of(request)
        fields.unsupported("buildInfo", "volumes", "autoPauseInterval")
        require(not any(name in fields for name in ("cpu", "memory", "disk", "gpu")),
                "Cannot specify Sandbox resources when using a snapshot")
        region = service.snapshots.region(fields, "target")
        snapshot = service.snapshots.bootable(fields.text("snapshot"), region)
        sandbox = Sandbox(service, fields, snapshot, region)
        require(all(each.name != sandbox.name for each in service.records.values()),
                f"Sandbox with name {sandbox.name} already exists", 409)
        self._require_quota()
        snapshot.used_at = service.now()
        disk = snapshot.disk.copy()
        service.records[sandbox.id] = sandbox
        sandbox.begin("creating", lambda: sandbox.boot(disk))
        return _describe(request, sandbox)

    def _list(self, request):
        query = request.query
        try:
            labels = Fields({"labels": json.loads(query.get("labels", "{}"))})
        except ValueError:
            raise Refusal(400, "labels must be JSON")
        wanted = labels.texts_by_name("labels").items()
        states = query.getall("states", None)
        entries = [(view["createdAt"] + view["id"], view)
                   for view in self._service.index.oldest_first()
                   if wanted <= view["labels"].items() and (not states or view["state"] in states)
                   and view["name"].lower().startswith(query.get("name", "").lower())]
        limit = parse_integer(query.get("limit", "100"), "limit", 1, 200)
        views, cursor = self._service.page(entries, query.get("cursor"), limit)
        return {"items": [{**view, "toolboxProxyUrl": _toolbox_url(request)} for view in views],
                "nextCursor": cursor}

    def _delete(self, request):
        sandbox = self._find(request)
        sandbox.require_state(*SETTLED_STATES)
        sandbox.begin("destroying", sandbox.destroy)
        return _describe(request, sandbox)

    def _start(self, request):
        sandbox = self._find(request)
        sandbox.require_state("stopped", "archived")
        self._require_quota()
        sandbox.begin("starting" if sandbox.state == "stopped" else "restoring", sandbox.start)
        return _describe(request, sandbox)

    def _stop(self, request):
        sandbox = self._find(request)
        sandbox.require_state("started")
        sandbox.begin("stopping", sandbox.stop)
        return _describe(request, sandbox)

    async def _snapshot(self, request):
        fields, sandbox = await Fields.of(request), self._find(request)
        snapshots = self._service.snapshots
        require(not fields.flag("includeMemory"), "A container's memory cannot be captured")
        sandbox.require_state("started", "stopped")
        name, state = snapshots.new_name(fields), sandbox.state

        async def capture():
            await snapshots.add_capture(name, sandbox, state)
            sandbox.enter(state)

        sandbox.begin("snapshotting", capture)
        return _describe(request, sandbox)

    async def _change_network(self, request):
        fields, sandbox = await Fields.of(request), self._find(request)
        changes = network.read(fields, self._service.settings)
        require(changes, "At least one network setting is required")
        sandbox.require_state(*SETTLED_STATES)
        sandbox.network.update(changes)
        sandbox.publish()
        await sandbox.machine.set_internet(network.reaches_internet(sandbox.network))
        return _describe(request, sandbox)

    def _set_auto_stop(self, request):
        sandbox = self._find(request)
        sandbox.auto_stop = parse_integer(request.match_info["minutes"], "The interval", 0)
        sandbox.publish()
        return _describe(request, sandbox)

    def _set_ttl(self, request):
        sandbox = self._find(request)
        sandbox.set_ttl(parse_integer(request.match_info["minutes"], "The TTL", 0))
        sandbox.publish()
        return _describe(request, sandbox)

    def _note_activity(self, request):
        self._find(request).note_activity()
        return web.Response(status=201)

    def _locate_toolbox(self, request):
        self._find(request)
        return {"url": _toolbox_url(request)}

    def _locate_port(self, request):
        sandbox = self._find(request)
        port = parse_integer(request.match_info["port"], "The port", 1, 65535)
        return {"sandboxId": sandbox.id, "token": sandbox.preview_token,
                "url": f"https://{port}-{sandbox.id}.{self._service.domain}"}
