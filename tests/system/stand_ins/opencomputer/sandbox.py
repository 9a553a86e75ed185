"""One sandbox: its record, its changes of state and its idle timer."""

import asyncio
import secrets

from stand_ins.json_service import require, timestamp

SANDBOX = "/sandboxes/{id}"
USER = "user"
HOME = "/home/user"


class Sandbox:
    def __init__(self, service, request, origin, size, envs, timeout=0, preview_token=None):
        self._service = service
        self.id = f"sb-{secrets.token_hex(4)}"
        self.request = request
        self.origin = origin
        self.size = size
        self.envs = envs
        self.timeout = timeout
        self.preview_token = preview_token
        self.status = "running"
        self.started_at = self.active_at = service.now()
        self.machine = self.feigned_state = None
        self.commands = {}
        self.turn = asyncio.Lock()

    def describe(self):
        return {"sandboxID": self.id, "status": self.feigned_state or self.status,
                "templateID": "base", "cpuCount": self.size[0], "memoryMB": self.size[1],
                "startedAt": timestamp(self.started_at),
                "endAt": timestamp(self.active_at + self.timeout)}

    def report(self):
        return {"id": self.id, "name": None, "state": self.feigned_state or self.status,
                "running": bool(self.machine and self.machine.running), "internet": True,
                "cpus": self.size[0], "memory_mib": self.size[1], "origin": self.origin,
                "request": self.request, "pid": self.machine and self.machine.pid,
                "timeout": self.timeout}

    def host(self, port):
        return f"{self.id}-p{port}.{self._service.domain}"

    def publish(self):
        self._service.index.publish(self.id, self.describe())

    def note_activity(self):
        self.active_at = self._service.now()

    def require_alive(self):
        require(self.status != "stopped", "sandbox has been stopped", 410)

    def _enter(self, status):
        self.status = status
        self.publish()
        if status != "running":
            self._service.cut_streams(self.machine)
            for command in self.commands.values():
                command.cut_clients()

    async def boot(self, disk):
        async with self.turn:
            self._service.records[self.id] = self
            disk = disk.copy()
            self.machine = await self._service.machines.create(
                disk, cpus=self.size[0], memory_mib=self.size[1], internet=True, env=self.envs,
                user=USER)
            await disk.remove()
            self.note_activity()
            self._enter("running")

    async def hibernate(self):
        async with self.turn:
            if self.status == "running":
                self._enter("hibernated")
                await self.machine.freeze()

    async def wake(self):
        await self._service.take_time()
        async with self.turn:
            if self.status == "hibernated":
                await self.machine.thaw()
                self.note_activity()
                self._enter("running")

    async def destroy(self):
        async with self.turn:
            await self.machine.destroy()
            self._enter("stopped")

    async def apply_timers(self):
        if self.status != "running":
            return
        self.commands = {id: each for id, each in self.commands.items() if not each.is_forgotten()}
        for command in self.commands.values():
            command.kill_if_abandoned()
        if 0 < self.timeout <= self._service.now() - self.active_at:
            await self.hibernate()
