"""One sandbox: its record, its changes of state and its timers."""

import asyncio
import secrets
import uuid

from stand_ins.daytona import network
from stand_ins.json_service import require, timestamp, without_nulls

MINUTES_A_DAY = 24 * 60
LONGEST_ARCHIVE_INTERVAL = 30 * MINUTES_A_DAY
SETTLED_STATES = ("started", "stopped", "archived")
GOALS = {"creating": "started", "starting": "started", "restoring": "started",
         "stopping": "stopped", "destroying": "destroyed"}


class Sandbox:
    def __init__(self, service, fields, snapshot, region):
        self._service = service
        self.id = str(uuid.uuid4())
        self.request = fields.values
        self.name = fields.text("name") or self.id
        self.labels = fields.texts_by_name("labels")
        self.env = fields.texts_by_name("env")
        self.user = fields.text("user", "daytona")
        self.is_public = fields.flag("public")
        self.network = {"networkBlockAll": False, **network.read(fields, service.settings)}
        self.auto_stop = fields.integer("autoStopInterval", 15)
        self.auto_archive = min(fields.integer("autoArchiveInterval", 7 * MINUTES_A_DAY)
                                or LONGEST_ARCHIVE_INTERVAL, LONGEST_ARCHIVE_INTERVAL)
        self.auto_delete = fields.integer("autoDeleteInterval", -1, least=-2**31)
        self.set_ttl(fields.integer("ttlMinutes", 0))
        self.snapshot = snapshot
        self.region = region
        self.state, self.desired_state = "creating", "started"
        self.created_at = self.updated_at = self.active_at = service.now()
        self.machine = self.feigned_state = self.stopped_at = None
        self.preview_token = secrets.token_hex(16)
        self._turn = asyncio.Lock()

    def set_ttl(self, minutes):
        self.destroy_at = self._service.now() + 60 * minutes if minutes else None

    def note_activity(self):
        self.active_at = self._service.now()

    def summary(self):
        """What a list shows, but for the toolbox's address."""
        return without_nulls({
            "id": self.id, "organizationId": "org_test", "name": self.name, "user": self.user,
            "snapshot": self.snapshot.name, "target": self.region, "sandboxClass": "container",
            "state": self.feigned_state or self.state, "desiredState": self.desired_state,
            "labels": self.labels, "public": self.is_public, **self.network, "gpu": 0,
            **self.snapshot.size, "autoStopInterval": self.auto_stop,
            "autoArchiveInterval": self.auto_archive, "autoDeleteInterval": self.auto_delete,
            "autoDestroyAt": self.destroy_at and timestamp(self.destroy_at),
            "createdAt": timestamp(self.created_at), "updatedAt": timestamp(self.updated_at),
            "lastActivityAt": timestamp(self.active_at)})

    def report(self):
        return {"id": self.id, "name": self.name, "state": self.feigned_state or self.state,
                "running": bool(self.machine and self.machine.running),
                "internet": network.reaches_internet(self.network),
                "cpus": self.snapshot.size["cpu"],
                "memory_mib": self.snapshot.size["memory"] * 1024, "origin": self.snapshot.id,
                "request": self.request, "pid": self.machine and self.machine.pid}

    def publish(self):
        self.updated_at = self._service.now()
        self._service.index.publish(self.id, None if self.state == "destroyed" else self.summary())

    def enter(self, state):
        self.state = state
        if state != "snapshotting":
            self.desired_state = GOALS.get(state, state)
        self.publish()

    def require_state(self, *states):
        require(self.state in SETTLED_STATES, "Sandbox state change in progress", 409)
        require(self.state in states, f"Sandbox is {self.state}, and not {' or '.join(states)}")

    def begin(self, passing_state, change):
        """A change that a client asked for, which finishes after the reply."""
        async def finish():
            await self._service.take_time()
            await self.impose(change, only_from=passing_state)

        self.enter(passing_state)
        self._service.spawn(finish())

    async def impose(self, change, only_from=None):
        async with self._turn:
            if self.state != "destroyed" and only_from in (None, self.state):
                await change()

    async def boot(self, disk):
        size = self.snapshot.size
        # The request's `user` only fills a variable. Commands run as the image's user.
        env = {"DAYTONA_SANDBOX_ID": self.id, "DAYTONA_SANDBOX_USER": self.user, **self.env}
        self.machine = await self._service.machines.create(
            disk, cpus=size["cpu"], memory_mib=size["memory"] * 1024, env=env,
            internet=network.reaches_internet(self.network), user=self.snapshot.user)
        await disk.remove()
        self.note_activity()
        self.enter("started")

    async def start(self):
        self.preview_token = secrets.token_hex(16)
        await self.machine.start()
        self.note_activity()
        self.enter("started")

    async def stop(self):
        self.enter("stopping")
        if self.auto_delete == 0:
            return await self.destroy()
        await self.machine.stop()
        self.stopped_at = self._service.now()
        self.enter("stopped")

    async def destroy(self):
        self.enter("destroying")
        if self.machine:
            await self.machine.destroy()
        del self._service.records[self.id]
        self.enter("destroyed")

    async def apply_timers(self):
        now, state = self._service.now(), self.state
        if self.destroy_at and now >= self.destroy_at:
            await self.impose(self.destroy)
        elif state == "started" and 0 < 60 * self.auto_stop <= now - self.active_at:
            await self.impose(self.stop, only_from=state)
        elif state in ("stopped", "archived"):
            if 0 <= 60 * self.auto_delete <= now - self.stopped_at:
                await self.impose(self.destroy, only_from=state)
            elif state == "stopped" and 60 * self.auto_archive <= now - self.stopped_at:
                self.enter("archived")
