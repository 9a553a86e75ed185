"""Snapshots: Daytona's own, those of images and those of sandboxes."""

import dataclasses
import re
import uuid

from aiohttp import web

from stand_ins.json_service import Fields, Refusal, parse_integer, require, timestamp

SMALLEST = {"cpu": 1, "memory": 1, "disk": 3}
LARGEST = {"cpu": 4, "memory": 8, "disk": 10}
GENERAL = {"daytona-small": SMALLEST, "daytona-medium": {"cpu": 2, "memory": 4, "disk": 8},
           "daytona-large": LARGEST}
IDLE_LIMIT = 14 * 24 * 3600
IMAGE = re.compile(r"[a-z0-9][\w.:/-]*(:(?!latest$)\w[\w.-]*|@sha256:[0-9a-f]{64})")


@dataclasses.dataclass
class Snapshot:
    name: str
    size: dict
    user: str
    disk: object
    used_at: float
    region: str = None  # Daytona's own are in all.
    state: str = "active"
    image: str = None
    source: str = None
    source_state: str = None
    problem: str = None

    def __post_init__(self):
        self.id = str(uuid.uuid4())
        self.created_at = self.used_at

    def describe(self):
        return {"id": self.id, "name": self.name, "general": not self.region, "state": self.state,
                "imageName": self.image or "", "errorReason": self.problem, "entrypoint": None,
                "size": None, "gpu": 0, "cpu": self.size["cpu"], "mem": self.size["memory"],
                "disk": self.size["disk"], "sourceSandboxId": self.source,
                "sandboxClass": "container", "createdAt": timestamp(self.created_at),
                "updatedAt": timestamp(self.used_at), "lastUsedAt": timestamp(self.used_at)}


class Snapshots:
    def __init__(self, service):
        self._service = service
        self._all = []

    def reset(self):
        self._all = [Snapshot(name, size, "user", self._service.machines.base, self._service.now())
                     for name, size in GENERAL.items()]

    def endpoints(self):
        return [(method, f"/api/snapshots{path}", handler) for method, path, handler in [
            ("POST", "", self._pull),
            ("GET", "", self._list),
            ("GET", "/{id}", lambda request: self.find(request.match_info["id"]).describe()),
            ("DELETE", "/{id}", self._delete),
            ("POST", "/{id}/activate", self._activate)]]

    def find(self, wanted, status=404):
        for snapshot in self._all:
            if wanted in (snapshot.id, snapshot.name):
                return snapshot
        raise Refusal(status, f"Snapshot {wanted} not found")

    def region(self, fields, name):
        regions = self._service.settings["regions"]
        region = fields.text(name) or regions[0]
        require(region in regions, f"Region {region} not found")
        return region

    def bootable(self, wanted, region):
        snapshot = self.find(wanted or "daytona-small", status=400)
        require(snapshot.state == "active", f"Snapshot {wanted} is {snapshot.state}")
        require(snapshot.region in (None, region),
                f"Snapshot {wanted} is not available in region {region}")
        return snapshot

    def new_name(self, fields):
        name = fields.text("name", ...)
        require(re.fullmatch(r"[\w.:/-]+", name, re.ASCII), "Invalid snapshot name")
        require(all(each.name != name for each in self._all),
                f'Snapshot with name "{name}" already exists for this organization', 409)
        return name

    async def add_capture(self, name, sandbox, source_state):
        disk, parent = await sandbox.machine.capture(), sandbox.snapshot
        self._all.append(Snapshot(name, parent.size, parent.user, disk, self._service.now(),
                                  sandbox.region, source=sandbox.id, source_state=source_state))

    async def remove(self, snapshot):
        if snapshot in self._all:
            self._all.remove(snapshot)
            await snapshot.disk.remove()

    def apply_timers(self):
        for snapshot in self._all:
            is_idle = self._service.now() - snapshot.used_at >= IDLE_LIMIT
            if snapshot.region and snapshot.state == "active" and is_idle:
                snapshot.state = "inactive"

    def report(self):
        return [{"id": each.id, "name": each.name, "source": each.source or each.image,
                 "source_state": each.source_state, "state": each.state}
                for each in self._all if each.region]

    def _find_own(self, request):
        """A name will not do here."""
        wanted = request.match_info["id"]
        snapshot = self.find(wanted)
        require(snapshot.id == wanted, f"Snapshot {wanted} not found", 404)
        require(snapshot.region, "A general snapshot cannot be changed", 403)
        return snapshot

    def _prepare(self, snapshot):
        async def finish():
            await self._service.take_time()
            if snapshot.state != "pending":
                return
            snapshot.used_at = self._service.now()
            if snapshot.image in self._service.settings["missing_images"]:
                snapshot.state, snapshot.problem = "error", f"Failed to pull {snapshot.image}"
            else:
                snapshot.state = "active"

        snapshot.state = "pending"
        self._service.spawn(finish())
        return snapshot.describe()

    async def _pull(self, request):
        fields = await Fields.of(request)
        fields.unsupported("buildInfo")
        fields.items("entrypoint")
        image = fields.text("imageName", ...)
        require(IMAGE.fullmatch(image), 'The image needs a digest, or a tag other than "latest"')
        size = {name: fields.integer(name, SMALLEST[name], 1, LARGEST[name]) for name in SMALLEST}
        snapshot = Snapshot(self.new_name(fields), size, "root", self._service.machines.base,
                            self._service.now(), self.region(fields, "regionId"), image=image)
        self._all.append(snapshot)
        return self._prepare(snapshot)

    def _list(self, request):
        query = request.query
        page = parse_integer(query.get("page", "1"), "page", 1)
        limit = min(parse_integer(query.get("limit", "100"), "limit", 1, 200),
                    self._service.settings["page_size"])
        matches = [each.describe() for each in reversed(self._all)
                   if query.get("name", "").lower() in each.name.lower()
                   and query.get("sourceSandboxId", each.source) == each.source]
        return {"items": matches[(page - 1) * limit:page * limit], "total": len(matches),
                "page": page, "totalPages": -(-len(matches) // limit)}

    def _delete(self, request):
        async def finish():
            await self._service.take_time()
            await self.remove(snapshot)

        snapshot = self._find_own(request)
        snapshot.state = "removing"
        self._service.spawn(finish())
        return web.Response()

    def _activate(self, request):
        snapshot = self._find_own(request)
        require(snapshot.state == "inactive", f"Snapshot {snapshot.id} is {snapshot.state}")
        return self._prepare(snapshot)
