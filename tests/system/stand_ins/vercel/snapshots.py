"""Snapshots. One that is deleted or has expired stays on record."""

import secrets

from stand_ins.json_service import require, without_nulls
from stand_ins.vercel import options
from stand_ins.vercel.sandbox import REGION


class Snapshot:
    def __init__(self, session, disk, now, expiration):
        self.id = f"snap_{secrets.token_hex(12)}"
        self.session = session
        self.disk = disk
        self.status = "created"
        self.source_state = "running" if session.machine.running else "stopped"
        self.created_at = now
        self.expires_at = now + expiration if expiration else None

    def describe(self):
        return without_nulls({
            "id": self.id, "sourceSessionId": self.session.id, "region": REGION, "sizeBytes": 1,
            "status": self.status, "expiresAt": self.expires_at, "createdAt": self.created_at,
            "updatedAt": self.created_at})

    async def delete(self):
        self.status = "deleted"
        await self.disk.remove()


class Snapshots:
    def __init__(self, service):
        self._service = service
        self._all = {}

    def reset(self):
        self._all = {}

    def endpoints(self):
        return [("GET", "/v2/sandboxes/snapshots", self._list),
                ("GET", "/v2/sandboxes/snapshots/{id}", self._get),
                ("DELETE", "/v2/sandboxes/snapshots/{id}", self._delete)]

    def find(self, id):
        require(id in self._all, "Snapshot not found", 404)
        return self._all[id]

    def _living(self):
        return [each for each in self._all.values() if each.status == "created"]

    def made_by(self, sandbox):
        return [each for each in self._living() if each.session.sandbox is sandbox]

    async def capture(self, session, expiration):
        if expiration is None:
            expiration = self._service.settings["default_expiration_ms"]
        disk = await session.machine.capture()
        snapshot = Snapshot(session, disk, self._service.now_ms(), expiration)
        self._all[snapshot.id] = snapshot
        return snapshot

    async def delete_orphans(self, sandbox):
        """This includes those that a client asked for, unless another sandbox starts from them."""
        await self._service.take_time()
        in_use = {each.current_snapshot for each in self._service.records.values()}
        for snapshot in set(self.made_by(sandbox)) - in_use:
            await snapshot.delete()

    async def apply_expiry(self):
        for snapshot in self._living():
            if snapshot.expires_at and snapshot.expires_at <= self._service.now_ms():
                await snapshot.delete()

    def report(self):
        return [{"id": each.id, "name": None, "source": each.session.sandbox.name,
                 "source_state": each.source_state, "expires_at": each.expires_at}
                for each in self._living()]

    def _list(self, request):
        self._service.require_project(request.query, "project")
        entries = [(f"{each.created_at} {each.id}", each.describe()) for each in self._all.values()
                   if request.query.get("name") in (None, each.session.sandbox.name)]
        items, cursor = self._service.page(entries, *options.page_request(request.query))
        return {"snapshots": items, "pagination": {"count": len(items), "next": cursor}}

    def _get(self, request):
        return {"snapshot": self.find(request.match_info["id"]).describe()}

    async def _delete(self, request):
        snapshot = self.find(request.match_info["id"])
        require(snapshot.status == "created", "The snapshot is gone", 410, "snapshot_not_found")
        await snapshot.delete()
        return {"snapshot": snapshot.describe()}
