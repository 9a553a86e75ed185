"""The routes that make, find, change and end sandboxes and their sessions."""

import asyncio
import re
import secrets

from stand_ins.json_service import Fields, require, without_nulls
from stand_ins.vercel import options
from stand_ins.vercel.options import SESSION
from stand_ins.vercel.sandbox import Sandbox

CHANGEABLE = {"resources", "timeout", "persistent", "ports", "tags", "networkPolicy",
              "snapshotExpiration", "keepLastSnapshots"}
FIXED = {"projectId", "name", "env", "image", "source", "region"}


def _require_known(fields, names):
    unknown = sorted(fields.values.keys() - names)
    require(not unknown, f"unknown fields: {', '.join(unknown)}")


def _with_session(sandbox):
    return {"sandbox": sandbox.describe(), "session": sandbox.session.describe(),
            "routes": sandbox.session.routes()}


class SandboxApi:
    def __init__(self, service):
        self._service = service

    def endpoints(self):
        return [("POST", "/v3/sandboxes", self._create),
                ("GET", "/v2/sandboxes", self._list),
                ("GET", "/v2/sandboxes/{name}", self._get),
                ("PATCH", "/v2/sandboxes/{name}", self._change),
                ("DELETE", "/v2/sandboxes/{name}", self._delete),
                ("GET", SESSION, self._get_session),
                ("POST", f"{SESSION}/stop", self._stop),
                ("POST", f"{SESSION}/snapshot", self._snapshot),
                ("POST", f"{SESSION}/extend-timeout", self._extend),
                ("POST", f"{SESSION}/network-policy", self._change_network)]

    def _find(self, request):
        self._service.require_project(request.query, "projectId")
        require(request.match_info["name"] in self._service.records, "Sandbox not found", 404)
        return self._service.records[request.match_info["name"]]

    def _source(self, fields):
        if "source" not in fields:
            require(fields.text("image") not in self._service.settings["missing_images"],
                    "Image not found", 404)
            return None
        source = fields.nested("source")
        require(source.text("type", ...) == "snapshot", "the stand-in's one source is a snapshot")
        require("image" not in fields, "a snapshot excludes an image")
        return self._service.snapshots.find(source.text("snapshotId", ...))

    async def _create(self, request):
        service, fields = self._service, await Fields.of(request)
        _require_known(fields, CHANGEABLE | FIXED)
        service.require_project(fields.values, "projectId")
        name = fields.text("name", f"sandbox-{secrets.token_hex(4)}")
        require(re.fullmatch(r"[\w-]+", name, re.ASCII), "name must be URL-safe")
        sandbox = Sandbox(service, name, fields, self._source(fields))
        require(name not in service.records, f"A sandbox named {name} already exists", 409)
        await sandbox.boot()
        return _with_session(sandbox)

    def _list(self, request):
        query = request.query
        self._service.require_project(query, "project")
        order, tags = query.get("sortBy", "createdAt"), query.getall("tags", [])
        require(order in ("createdAt", "name", "statusUpdatedAt"), "unknown sortBy")
        require("namePrefix" not in query or order == "name", "namePrefix needs sortBy=name")
        require(len(tags) <= 1 and all(":" in each for each in tags), "tags takes one key:value")
        wanted = {tuple(each.split(":", 1)) for each in tags}
        views = [each.describe() for each in self._service.records.values()
                 if each.name.startswith(query.get("namePrefix", ""))
                 and wanted <= each.tags.items()]
        items, cursor = self._service.page(
            [(f"{view[order]} {view['name']}", view) for view in views],
            *options.page_request(query))
        return {"sandboxes": items, "pagination": {"count": len(items), "next": cursor}}

    async def _get(self, request):
        sandbox, resume = self._find(request), request.query.get("resume", "false")
        require(resume in ("true", "false"), "resume must be true or false")
        resumed = resume == "true" and await sandbox.boot()
        return {**_with_session(sandbox), "resumed": resumed}

    async def _change(self, request):
        fields, sandbox = await Fields.of(request), self._find(request)
        _require_known(fields, CHANGEABLE)
        sandbox.configure(fields)
        routes = sandbox.session.routes() if "ports" in fields else None
        return without_nulls({"sandbox": sandbox.describe(), "routes": routes})

    async def _delete(self, request):
        sandbox = self._find(request)
        await sandbox.destroy()
        if request.query.get("deleteOrphanSnapshots") == "true":
            self._service.spawn(self._service.snapshots.delete_orphans(sandbox))
        return {"sandbox": sandbox.describe()}

    def _get_session(self, request):
        session = self._service.find_session(request)
        return {"session": session.describe(), "routes": session.routes()}

    async def _stop(self, request):
        session = self._service.running_session(request)
        snapshot = await session.sandbox.stop(slowly=True)
        return without_nulls({"session": session.describe(), "sandbox": session.sandbox.describe(),
                              "snapshot": snapshot and snapshot.describe()})

    async def _snapshot(self, request):
        expiration = options.expiration(await Fields.of(request), "expiration")
        session, reply = self._service.running_session(request), asyncio.Future()

        async def capture_then_stop():
            async with session.sandbox.turn:
                if session.status == "running":
                    session.enter("snapshotting")
                    reply.set_result(await session.sandbox.capture(expiration))
                    await self._service.take_time()
                    await session.sandbox.end_session()

        work = self._service.spawn(capture_then_stop())
        await asyncio.wait([reply, work], return_when=asyncio.FIRST_COMPLETED)
        require(reply.done(), "The session has stopped", 410)
        return {"snapshot": reply.result().describe(), "session": session.describe()}

    async def _extend(self, request):
        duration = (await Fields.of(request)).integer("duration", ..., 1000)
        session = self._service.running_session(request)
        require(session.timeout + duration <= self._service.settings["max_timeout_ms"],
                "The timeout would exceed the plan's limit")
        session.timeout += duration
        return {"session": session.describe()}

    async def _change_network(self, request):
        policy = options.network_policy(await Fields.of(request))
        session = self._service.running_session(request)
        session.policy = policy
        await session.machine.set_internet(options.reaches_internet(policy))
        return {"session": session.describe()}
