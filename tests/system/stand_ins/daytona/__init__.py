"""Daytona, with sandboxes of the container class."""

import http

from stand_ins.daytona.sandbox_api import SandboxApi
from stand_ins.daytona.snapshots import Snapshots
from stand_ins.daytona.toolbox import Toolbox
from stand_ins.json_service import JsonService, require, timestamp
from stand_ins.lagging_index import LaggingIndex


class StandIn(JsonService):
    SETTINGS = {**JsonService.SETTINGS, "page_size": 200, "list_lag": 0, "fixed_network": False,
                "missing_images": [], "max_running": 100, "regions": ["us", "eu"]}

    def __init__(self, folder, machines):
        super().__init__(folder, machines)
        self.snapshots = Snapshots(self)

    async def reset(self):
        self.records = {}
        self.index = LaggingIndex(self)
        self.snapshots.reset()

    def endpoints(self):
        return [*SandboxApi(self).endpoints(), *self.snapshots.endpoints(),
                *Toolbox(self).endpoints()]

    def _has_key(self, request):
        return request.headers.get("Authorization") == f"Bearer {self.key}"

    def authenticate(self, request):
        require(self._has_key(request), "Invalid credentials", 401)

    def explain(self, refusal, path):
        body = {"statusCode": refusal.status, "message": refusal.message, "path": path,
                "timestamp": timestamp(self.now())}
        if refusal.code:
            return {**body, "code": refusal.code, "source": "DAYTONA_DAEMON"}
        phrases = {each.value: each.phrase for each in http.HTTPStatus}
        return {**body, "error": phrases.get(refusal.status, "Error")}

    def retry_header(self):
        last = self.journal[-1]
        if last["method"] == "GET" or not last["path"].startswith("/api/sandbox"):
            return "Retry-After-authenticated"
        return f"Retry-After-sandbox-{'create' if last['path'] == '/api/sandbox' else 'lifecycle'}"

    def find_started(self, id):
        require(id in self.records, f"Sandbox with ID {id} not found", 404)
        sandbox = self.records[id]
        require(sandbox.machine and sandbox.machine.running, "Is the Sandbox started?")
        return sandbox

    def find_port(self, request, label):
        port, _, id = label.partition("-")
        require(port.isdecimal() and 0 < int(port) < 65536, "Invalid host format")
        sandbox = self.find_started(id)
        has_token = request.headers.get("X-Daytona-Preview-Token") == sandbox.preview_token
        require(sandbox.is_public or has_token or self._has_key(request), "Unauthorized", 401)
        sandbox.note_activity()
        return sandbox.machine, int(port)

    async def tick(self):
        for sandbox in list(self.records.values()):
            await sandbox.apply_timers()
        self.snapshots.apply_timers()

    def sandboxes(self):
        return [each.report() for each in self.records.values()]

    def artifacts(self):
        return self.snapshots.report()

    async def act(self, action, id, *arguments):
        if action == "lose_artifact":
            return await self.snapshots.remove(self.snapshots.find(id))
        sandbox = self.records[id]
        if action == "state":
            (sandbox.feigned_state,) = arguments
            return sandbox.publish()
        change, only_from = {"destroy": (sandbox.destroy, None),
                             "stop": (sandbox.stop, "started")}[action]
        await sandbox.impose(change, only_from)
