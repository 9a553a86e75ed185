"""A sandbox is a lasting record. Each boot of it is a session, with a machine of its own."""

import asyncio
import secrets

from stand_ins.json_service import require, without_nulls
from stand_ins.vercel import options

USER = "user"
HOME = "/home/user"
REGION = "iad1"
DEFAULT_IMAGE = "vercel/sandbox/universal:latest"


class Session:
    def __init__(self, service, sandbox, snapshot):
        self._service = service
        self.id = f"sbx_{secrets.token_hex(12)}"
        self.sandbox = sandbox
        self.source = snapshot
        self.vcpus = sandbox.vcpus
        self.timeout = sandbox.timeout
        self.policy = sandbox.policy
        self.created_at = service.now_ms()
        self.machine = None
        self.commands = {}
        self.enter("pending")

    def enter(self, status):
        self.status = status
        self.updated_at = self._service.now_ms()

    @property
    def expires_at(self):
        return self.created_at + self.timeout

    @property
    def shown_status(self):
        return self.sandbox.session is self and self.sandbox.feigned_state or self.status

    def require_running(self):
        require(self.status != "stopped", "The session has stopped", 410)
        require(self.status == "running", f"The session is {self.status}", 422,
                f"sandbox_{self.status}")

    def subdomain(self, port):
        return f"sb-{self.id[-12:]}{port:x}"

    def routes(self):
        return [{"url": f"https://{self.subdomain(port)}.{self._service.domain}",
                 "subdomain": self.subdomain(port), "port": port} for port in self.sandbox.ports]

    def describe(self):
        return without_nulls({
            "id": self.id, "status": self.shown_status, "vcpus": self.vcpus, "region": REGION,
            "memory": self.vcpus * options.MEMORY_PER_VCPU, "timeout": self.timeout, "cwd": HOME,
            "networkPolicy": self.policy, "sourceSnapshotId": self.source and self.source.id,
            "requestedAt": self.created_at, "startedAt": self.created_at,
            "createdAt": self.created_at, "updatedAt": self.updated_at})


class Sandbox:
    def __init__(self, service, name, fields, snapshot):
        self._service = service
        self.name = name
        self.request = fields.values
        self.image = None if snapshot else fields.text("image", DEFAULT_IMAGE)
        self.origin = self.image or snapshot.id
        self.env = fields.texts_by_name("env")
        self.current_snapshot = snapshot
        self.created_at = service.now_ms()
        self.vcpus, self.timeout, self.persistent = 2, 5 * 60_000, True
        self.ports, self.tags, self.policy = [], {}, {"mode": "allow-all"}
        self.expiration = self.kept_snapshots = self.session = self.feigned_state = None
        self.is_destroyed = False
        self.turn = asyncio.Lock()
        self.configure(fields)

    def configure(self, fields):
        """Only the ports and the tags matter to a session that has begun."""
        settings = self._service.settings
        changes = {
            "resources": ("vcpus", options.vcpus(fields, settings)),
            "timeout": ("timeout", fields.integer("timeout", 0, 1000, settings["max_timeout_ms"])),
            "persistent": ("persistent", fields.flag("persistent")),
            "ports": ("ports", options.ports(fields)),
            "tags": ("tags", options.tags(fields)),
            "snapshotExpiration": ("expiration", options.expiration(fields, "snapshotExpiration"))}
        if "networkPolicy" in fields:
            policy = options.network_policy(fields.nested("networkPolicy"))
            changes["networkPolicy"] = ("policy", policy)
        if "keepLastSnapshots" in fields:
            count = fields.nested("keepLastSnapshots").integer("count", ..., 1, 10)
            changes["keepLastSnapshots"] = ("kept_snapshots", count)
        vars(self).update(change for name, change in changes.items() if name in fields)
        self.updated_at = self._service.now_ms()

    def describe(self):
        session = self.session
        return without_nulls({
            "name": self.name, "persistent": self.persistent, "status": session.shown_status,
            "statusUpdatedAt": session.updated_at, "currentSessionId": session.id,
            "currentSnapshotId": self.current_snapshot and self.current_snapshot.id,
            "region": REGION, "image": self.image, "cwd": HOME, "tags": self.tags or None,
            "vcpus": self.vcpus, "memory": self.vcpus * options.MEMORY_PER_VCPU,
            "timeout": self.timeout, "networkPolicy": self.policy,
            "snapshotExpiration": self.expiration,
            "keepLastSnapshots": self.kept_snapshots and {"count": self.kept_snapshots},
            "expiresAt": session.expires_at if session.status == "running" else None,
            "createdAt": self.created_at, "updatedAt": self.updated_at})

    def report(self):
        session, machine = self.session, self.session.machine
        return {"id": self.name, "name": self.name, "state": session.shown_status,
                "running": bool(machine and machine.running), "pid": machine and machine.pid,
                "internet": options.reaches_internet(session.policy), "cpus": session.vcpus,
                "memory_mib": session.vcpus * options.MEMORY_PER_VCPU, "origin": self.origin,
                "request": self.request, "session": session.id}

    async def boot(self):
        """Says whether it had to. It first waits for any stop that is under way."""
        async with self.turn:
            require(not self.is_destroyed, "Sandbox not found", 404)
            if self.session and self.session.status == "running":
                return False
            snapshot, machines = self.current_snapshot, self._service.machines
            require(snapshot.status == "created" if snapshot else not self.session,
                    "There is no snapshot to start from", 410, "snapshot_not_found")
            session = self.session = Session(self._service, self, snapshot)
            self._service.records[self.name] = self
            self._service.sessions[session.id] = session
            disk = (snapshot.disk if snapshot else machines.base).copy()
            session.machine = await machines.create(
                disk, cpus=session.vcpus, memory_mib=session.vcpus * options.MEMORY_PER_VCPU,
                internet=options.reaches_internet(session.policy), env=self.env, user=USER)
            await disk.remove()
            session.enter("running")
            return True

    async def capture(self, expiration=None):
        chosen = self.expiration if expiration is None else expiration
        self.current_snapshot = await self._service.snapshots.capture(self.session, chosen)
        if self.kept_snapshots:
            for snapshot in self._service.snapshots.made_by(self)[:-self.kept_snapshots]:
                await snapshot.delete()
        return self.current_snapshot

    async def end_session(self):
        self.session.enter("stopping")
        await self.session.machine.destroy()
        self.session.enter("stopped")

    async def stop(self, slowly=False):
        """Gives the snapshot that it took, if any."""
        async with self.turn:
            if self.session.status != "running":
                return None
            self.session.enter("stopping")
            if slowly:
                await self._service.take_time()
            await self.session.machine.stop()
            snapshot = await self.capture() if self.persistent else None
            await self.end_session()
            return snapshot

    async def destroy(self):
        async with self.turn:
            require(not self.is_destroyed, "Sandbox not found", 404)
            self.is_destroyed = True
            await self.end_session()
            del self._service.records[self.name]

    async def apply_timeout(self):
        if self.session.status == "running" and self._service.now_ms() >= self.session.expires_at:
            await self.stop()
