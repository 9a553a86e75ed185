"""Checkpoints. Here one of the kind `full` also holds only the disk, and no processes."""

import asyncio
import dataclasses
import uuid

from aiohttp import web

from stand_ins.json_service import Fields, require, timestamp
from stand_ins.opencomputer.sandbox import SANDBOX

CAPS = {"full": 10, "disk_only": 100}
BOOT_PATIENCE = 30


@dataclasses.dataclass
class Checkpoint:
    id: str
    name: str
    kind: str
    source: object
    created_at: float
    status: str = "processing"
    disk: object = None

    def describe(self):
        return {"id": self.id, "sandboxId": self.source.id, "name": self.name, "kind": self.kind,
                "status": self.status, "createdAt": timestamp(self.created_at)}


class Checkpoints:
    def __init__(self, service):
        self._service = service
        self._all = {}

    def reset(self):
        self._all = {}

    def endpoints(self):
        return [("POST", f"{SANDBOX}/checkpoints", self._create),
                ("GET", f"{SANDBOX}/checkpoints", self._list),
                ("DELETE", f"{SANDBOX}/checkpoints/{{checkpoint}}", self._delete)]

    def find(self, id):
        require(id in self._all, "checkpoint not found", 404)
        return self._all[id]

    async def bootable(self, id):
        end = self._service.now() + BOOT_PATIENCE
        while self.find(id).status == "processing" and self._service.now() < end:
            await asyncio.sleep(0.01)
        checkpoint = self.find(id)
        require(checkpoint.status == "ready", f"checkpoint is not ready: {checkpoint.status}")
        return checkpoint

    async def remove(self, checkpoint):
        self._all.pop(checkpoint.id, None)
        if checkpoint.disk:
            await checkpoint.disk.remove()

    def report(self):
        return [{"id": each.id, "name": each.name, "source": each.source.id, "kind": each.kind,
                 "source_state": "running", "state": each.status} for each in self._all.values()]

    def _of(self, sandbox):
        return [each for each in self._all.values() if each.source is sandbox]

    async def _process(self, checkpoint):
        await self._service.take_time()
        async with checkpoint.source.turn:
            if checkpoint.source.status != "stopped":
                checkpoint.disk = await checkpoint.source.machine.capture()
            checkpoint.status = "ready" if checkpoint.disk else "failed"
        if checkpoint.id not in self._all:
            await self.remove(checkpoint)

    async def _create(self, request):
        fields, sandbox = await Fields.of(request), self._service.find(request.match_info["id"])
        fields.unsupported("retentionPolicy")
        name, kind = fields.text("name", ...), fields.text("kind") or "full"
        require(kind in CAPS, "kind must be full or disk_only")
        require(sandbox.status == "running", "sandbox must be running")
        others = self._of(sandbox)
        require(sum(each.kind == kind for each in others) < CAPS[kind],
                f"at most {CAPS[kind]} {kind} checkpoints for a sandbox")
        require(all(each.name != name for each in others), "checkpoint name already exists", 409)
        checkpoint = Checkpoint(str(uuid.uuid4()), name, kind, sandbox, self._service.now())
        self._all[checkpoint.id] = checkpoint
        self._service.spawn(self._process(checkpoint))
        return web.json_response(checkpoint.describe(), status=201)

    def _list(self, request):
        return [each.describe() for each in self._of(self._service.find(request.match_info["id"]))]

    async def _delete(self, request):
        checkpoint = self.find(request.match_info["checkpoint"])
        require(checkpoint.source.id == request.match_info["id"], "checkpoint not found", 404)
        await self.remove(checkpoint)
        return web.Response(status=204)
