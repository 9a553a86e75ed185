"""Vercel Sandbox. To the tests' controls, a sandbox's id is its name."""

from stand_ins.json_service import JsonService, Refusal, require
from stand_ins.vercel.commands import Commands
from stand_ins.vercel.files import Files
from stand_ins.vercel.sandbox_api import SandboxApi
from stand_ins.vercel.snapshots import Snapshots

CODES = {400: "bad_request", 401: "unauthorized", 403: "forbidden", 404: "not_found",
         409: "conflict", 410: "sandbox_stopped", 422: "sandbox_stopping", 429: "rate_limited"}


class StandIn(JsonService):
    # The real default expiration is unknown. This one is short so that relying on it shows.
    SETTINGS = {**JsonService.SETTINGS, "max_vcpus": 8, "max_timeout_ms": 45 * 60_000,
                "default_expiration_ms": 10 * 60_000, "missing_images": []}
    team = "team_test"
    project = "prj_test"

    def __init__(self, folder, machines):
        super().__init__(folder, machines)
        self.snapshots = Snapshots(self)

    def description(self):
        return {**super().description(), "team": self.team, "project": self.project}

    async def reset(self):
        self.records = {}
        self.sessions = {}
        self.snapshots.reset()

    def endpoints(self):
        # The snapshots come first, as /v2/sandboxes/snapshots would pass for a sandbox.
        parts = self.snapshots, Commands(self), Files(self), SandboxApi(self)
        return [(method, prefix + path, handler) for part in parts
                for method, path, handler in part.endpoints() for prefix in ("", "/api")]

    def authenticate(self, request):
        require(request.headers.get("Authorization") == f"Bearer {self.key}", "Not authorized", 403)
        require("teamId" in request.query, "teamId is required")
        require(request.query["teamId"] == self.team, "Not authorized for this team", 403)

    def require_project(self, source, name):
        require(source.get(name), f"{name} is required")
        require(source[name] == self.project, "Project not found", 404)

    def explain(self, refusal, path):
        code = refusal.code or CODES.get(refusal.status, "internal_server_error")
        return {"error": {"code": code, "message": refusal.message}}

    def now_ms(self):
        return int(self.now() * 1000)

    def find_session(self, request):
        require(request.match_info["session"] in self.sessions, "Session not found", 404)
        return self.sessions[request.match_info["session"]]

    def running_session(self, request):
        session = self.find_session(request)
        session.require_running()
        return session

    def find_port(self, request, label):
        for session in self.sessions.values():
            for port in session.sandbox.ports:
                if session.subdomain(port) == label:
                    require(session.status == "running", "The sandbox has stopped", 410)
                    return session.machine, port
        raise Refusal(404, "No such route")

    async def tick(self):
        for sandbox in list(self.records.values()):
            await sandbox.apply_timeout()
        await self.snapshots.apply_expiry()

    def sandboxes(self):
        return [each.report() for each in self.records.values()]

    def artifacts(self):
        return self.snapshots.report()

    async def act(self, action, id, *arguments):
        if action == "lose_artifact":
            return await self.snapshots.find(id).delete()
        sandbox = self.records[id]
        if action == "state":
            (sandbox.feigned_state,) = arguments
        else:
            change = {"destroy": sandbox.destroy, "stop": sandbox.stop}[action]
            await change()
