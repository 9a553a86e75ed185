"""OpenComputer."""

import re

from stand_ins.json_service import JsonService, require
from stand_ins.lagging_index import LaggingIndex
from stand_ins.opencomputer.checkpoints import Checkpoints
from stand_ins.opencomputer.commands import Commands
from stand_ins.opencomputer.files import Files
from stand_ins.opencomputer.sandbox_api import SandboxApi


class StandIn(JsonService):
    # A list has no pages, so `page_size` does nothing. It is cut off at `list_limit`.
    SETTINGS = {**JsonService.SETTINGS, "list_lag": 0, "list_limit": 200, "snapshots": [],
                "max_running": 50, "max_memory_mb": 16384, "has_credit": True}

    def __init__(self, folder, machines):
        super().__init__(folder, machines)
        self.checkpoints = Checkpoints(self)

    async def reset(self):
        self.records = {}
        self.index = LaggingIndex(self)
        self.checkpoints.reset()

    def endpoints(self):
        parts = SandboxApi(self), self.checkpoints, Commands(self), Files(self)
        return [(method, f"/api{path}", handler)
                for part in parts for method, path, handler in part.endpoints()]

    def authenticate(self, request):
        key = request.headers.get("X-API-Key") or request.query.get("api_key")
        require(key == self.key, "invalid API key", 401)

    def explain(self, refusal, path):
        if refusal.code == "waking":
            return {"error": refusal.message, "waking": True}
        return {"error": refusal.message}

    def find(self, id):
        require(id in self.records, "sandbox not found", 404)
        return self.records[id]

    def require_room(self):
        require(self.settings["has_credit"], "no credit is left", 402)
        running = sum(each.status == "running" for each in self.records.values())
        require(running < self.settings["max_running"], "concurrent sandbox limit reached", 429)

    async def awake(self, request):
        """The sandbox of an exec or file call."""
        sandbox = self.find(request.match_info["id"])
        sandbox.require_alive()
        sandbox.note_activity()
        if sandbox.status == "hibernated":
            self.require_room()
            waking = self.spawn(sandbox.wake())
            require(request.headers.get("X-OSB-Async-Wake") != "1", "waking", 503, "waking")
            await waking
            sandbox.require_alive()
        return sandbox

    def find_port(self, request, label):
        address = re.fullmatch(r"(.+)-p(\d+)", label)
        require(address and 0 < int(address[2]) < 65536, "not a sandbox's host name", 404)
        sandbox = self.find(address[1])
        if token := sandbox.preview_token:
            require(request.headers.get("X-OC-Preview-Token") == token
                    or request.headers.get("Authorization") == f"Bearer {token}",
                    "a preview token is required", 401)
        sandbox.require_alive()
        require(sandbox.status == "running", "sandbox is hibernated", 503)
        return sandbox.machine, int(address[2])

    async def tick(self):
        for sandbox in list(self.records.values()):
            await sandbox.apply_timers()

    def sandboxes(self):
        return [each.report() for each in self.records.values() if each.status != "stopped"]

    def artifacts(self):
        return self.checkpoints.report()

    async def act(self, action, id, *arguments):
        if action == "lose_artifact":
            return await self.checkpoints.remove(self.checkpoints.find(id))
        sandbox = self.records[id]
        if action == "state":
            (sandbox.feigned_state,) = arguments
            return sandbox.publish()
        change = {"destroy": sandbox.destroy, "stop": sandbox.hibernate}[action]
        await change()
