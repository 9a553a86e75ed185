"""Templates, and snapshots, which to E2B are templates too."""

import dataclasses
import hashlib
import itertools
import re

from aiohttp import web

from stand_ins.disks import Disk
from stand_ins.e2b import wire

TEAM = "team"


@dataclasses.dataclass(eq=False)
class Template:
    id: str
    name: str
    disk: Disk
    cpus: int = 2
    memory_mib: int = 512
    tag: str = "default"
    # Only a snapshot has these.
    serial: int = None
    source: str = None
    has_memory: bool = False

    def answers_to(self, reference):
        name, has_tag, tag = reference.lower().partition(":")
        names = (self.id, self.name, f"{TEAM}/{self.name}") if self.name else (self.id,)
        return name in names and (not has_tag or tag == self.tag)

    @property
    def snapshot_id(self):
        return f"{TEAM}/{self.name}:{self.tag}" if self.name else f"{self.id}:{self.tag}"

    def listed(self):
        return {"snapshotID": self.snapshot_id, "names": [self.snapshot_id] if self.name else []}

    def for_tests(self):
        return {"id": self.snapshot_id, "name": self.name, "source": self.source,
                "source_state": "running", "memory": self.has_memory}


class Templates:
    def __init__(self, service):
        self._service = service
        self._serials = itertools.count()
        self.snapshots = []

    def clear(self):
        self.snapshots.clear()

    def routes(self):
        return [("POST", "/sandboxes/{id}/snapshots", self._take_snapshot),
                ("GET", "/snapshots", self._list),
                ("DELETE", "/templates/{reference}", self._delete),
                ("GET", "/templates/aliases/{reference}", self._resolve)]

    def _built(self):
        more = self._service.settings["templates"]
        sizes = {"base": {}, **(more if isinstance(more, dict) else dict.fromkeys(more, {}))}
        return [Template(hashlib.sha256(name.encode()).hexdigest()[:20], name,
                         self._service.machines.base, **size) for name, size in sizes.items()]

    def find(self, reference):
        for template in *self.snapshots, *self._built():
            if template.answers_to(reference):
                return template
        raise wire.refusal(404, f"template '{reference}' not found")

    async def remove(self, snapshot):
        self.snapshots.remove(snapshot)
        await snapshot.disk.remove()

    async def _take_snapshot(self, request):
        body = await wire.body(request, {"name": str, "memory": bool})
        name, _, tag = body.get("name", "").lower().removeprefix(f"{TEAM}/").partition(":")
        if "name" in body and not re.fullmatch(r"[a-z0-9_-]+", name):
            raise wire.refusal(400, f"Invalid name: {body['name']}")
        async with self._service.fleet.holding(request.match_info["id"], must_run=True) as sandbox:
            # E2B pauses the sandbox for a moment, which ends its connections.
            sandbox.cut_connections()
            # Unlike E2B's, this keeps no processes even with `memory`: its sandboxes boot afresh.
            disk = await sandbox.machine.capture()
        earlier = next((each for each in self.snapshots if name and each.name == name), None)
        snapshot = dataclasses.replace(
            sandbox.template, id=earlier.id if earlier else wire.new_id(), name=name or None,
            disk=disk, tag=tag or "default", serial=next(self._serials), source=sandbox.id,
            has_memory=body.get("memory", True))
        self.snapshots.append(snapshot)
        if earlier:
            await self.remove(earlier)
        return web.json_response(snapshot.listed(), status=201)

    async def _list(self, request):
        source, name = request.query.get("sandboxID"), request.query.get("name")
        rows = [(each.serial, each.listed()) for each in self.snapshots
                if source in (None, each.source) and (name is None or each.answers_to(name))]
        return wire.page(request, rows, self._service.settings["page_size"])

    async def _delete(self, request):
        template = self.find(request.match_info["reference"])
        if template not in self.snapshots:
            raise wire.refusal(403, "You don't have access to this template")
        states = {each.state for each in self._service.fleet.by_id.values()
                  if each.template.id == template.id} - {"killed"}
        if states and self._service.settings["protects_templates_in_use"]:
            state = "running" if "running" in states else "paused"
            raise wire.refusal(400, f"cannot delete template '{template.id}' because there are "
                                    f"{state} sandboxes using it")
        await self.remove(template)
        return web.Response(status=204)

    async def _resolve(self, request):
        template = self.find(request.match_info["reference"])
        return web.json_response({"templateID": template.id, "public": template.name == "base"})
