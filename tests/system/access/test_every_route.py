"""Each route, called with no token, by a member, and by another member."""

import json

import pytest

from support import archives, needs, openapi
from support.client import Client
from support.members import add_member
from support.sessions import sign_in
from support.workspaces import Workspace

pytestmark = pytest.mark.native

# In the name of all that the first member owns.
MARK = "private"
TAR = archives.tar([archives.file("file", b"theirs")])
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
           "Sec-WebSocket-Key": "A" * 22 + "=="}
SANDBOX = "/v1/sandboxes/{name}"
WORKSPACE = "/v1/workspaces/{workspace}"
AGENT = "/v1/agents/{agent}"
PROCESS, CHANGE = SANDBOX + "/processes/{id}", AGENT + "/changes/{id}"
BUILD = "/v1/builds/{id}"
FILE = {"path": "file"}
TO_BUILD = {"profile": {"agent": MARK, "environment": {}, "fingerprint": "0" * 64}}

# A call is a method, a route, and what else makes it succeed for the owner, in this order.
ON_WHAT_IS_OWNED = [
    ("GET", SANDBOX, {}),
    ("POST", SANDBOX + "/exec", {"body": {"command": "true"}}),
    ("GET", SANDBOX + "/exec", {"headers": UPGRADE}),
    ("POST", SANDBOX + "/processes", {"body": {"command": "true"}}),
    ("GET", SANDBOX + "/processes", {}),
    ("GET", SANDBOX + "/commands", {}),
    ("GET", PROCESS, {"id": "process"}),
    ("GET", PROCESS + "/output", {"id": "process"}),
    ("GET", PROCESS + "/attach", {"id": "process", "headers": UPGRADE}),
    ("POST", PROCESS + "/input", {"id": "process", "body": b"x"}),
    ("POST", PROCESS + "/resize", {"id": "process", "body": {"rows": 9, "cols": 9}}),
    ("GET", SANDBOX + "/ports/{port}", {"headers": UPGRADE}),
    ("POST", PROCESS + "/signal", {"id": "process", "body": {"signal": "SIGCONT"}}),
    ("DELETE", PROCESS, {"id": "process"}),
    ("POST", SANDBOX + "/previews", {"body": {"port": 8000}}),
    ("GET", SANDBOX + "/egress", {}),
    ("PUT", SANDBOX + "/egress", {"body": {"mode": "off"}}),
    ("GET", SANDBOX + "/egress/log", {}),
    ("GET", SANDBOX + "/files", {"query": FILE}),
    ("PUT", SANDBOX + "/files", {"query": FILE, "body": b"new"}),
    ("GET", SANDBOX + "/files/stat", {"query": FILE}),
    ("GET", SANDBOX + "/files/list", {"query": {"path": "."}}),
    ("GET", SANDBOX + "/files/lines", {"query": FILE}),
    ("POST", SANDBOX + "/files/edit", {"query": FILE, "body": {"oldText": "new", "newText": "x"}}),
    ("GET", SANDBOX + "/files/glob", {"query": {"pattern": "*"}}),
    ("GET", SANDBOX + "/files/grep", {"query": {"pattern": "."}}),
    ("POST", SANDBOX + "/files/mkdir", {"query": {"path": "folder"}}),
    ("POST", SANDBOX + "/files/chmod", {"query": {**FILE, "mode": "600"}}),
    ("GET", SANDBOX + "/files/archive", {"query": {"path": "."}}),
    ("PUT", SANDBOX + "/files/archive", {"query": {"path": "folder"}, "body": TAR}),
    ("POST", SANDBOX + "/files/move", {"query": {**FILE, "to": "moved"}}),
    ("DELETE", SANDBOX + "/files", {"query": {"path": "moved"}}),
    ("POST", SANDBOX + "/history", {"body": {"role": "user", "text": "hello"}}),
    ("GET", SANDBOX + "/history", {}),
    ("PUT", SANDBOX + "/attachments/{file}", {"body": b"x"}),
    ("GET", SANDBOX + "/attachments", {}),
    ("DELETE", SANDBOX + "/attachments/{file}", {}),
    ("GET", SANDBOX + "/hooks", {}),
    ("GET", BUILD, {"id": "build"}),
    ("GET", BUILD + "/log", {"id": "build"}),
    ("POST", BUILD + "/cancel", {"id": "build"}),
    ("PUT", BUILD + "/context", {"id": "build", "body": TAR}),
    ("GET", AGENT + "/profile", {}),
    ("GET", AGENT + "/prebuild", {}),
    ("PUT", AGENT + "/prebuild", {"body": {"enabled": True}}),
    ("POST", AGENT + "/prebuild", {}),
    ("GET", AGENT, {}),
    ("GET", AGENT + "/changes", {}),
    ("GET", CHANGE + "/diff", {"id": "memory"}),
    ("GET", CHANGE + "/patch", {"id": "memory"}),
    ("POST", CHANGE + "/approve", {"id": "memory"}),
    ("POST", CHANGE + "/reject", {"id": "skills"}),
    ("POST", SANDBOX + "/checkpoint", {}),
    ("POST", SANDBOX + "/snapshots", {}),
    ("GET", SANDBOX + "/snapshots", {}),
    ("DELETE", SANDBOX + "/snapshots/{id}", {"id": "snapshot"}),
    ("POST", SANDBOX + "/keepalive", {}),
    ("POST", SANDBOX + "/start", {}),
    ("POST", SANDBOX + "/pause", {}),
    ("POST", SANDBOX + "/stop", {}),
    ("POST", SANDBOX + "/fork", {"body": {"count": 1, "labels": {"fork": "yes"}}}),
    ("GET", WORKSPACE, {}),
    ("GET", WORKSPACE + "/archive", {}),
    ("GET", WORKSPACE + "/tree", {}),
    ("GET", WORKSPACE + "/versions", {}),
    ("GET", WORKSPACE + "/versions/{version}", {}),
    ("GET", WORKSPACE + "/files", {"query": {**FILE, "version": 1}}),
    ("GET", WORKSPACE + "/files/list", {}),
    ("GET", WORKSPACE + "/diff", {"query": {"from": 1, "to": 2}}),
    ("GET", WORKSPACE + "/patch", {"query": {"from": 1, "to": 2}}),
    ("POST", WORKSPACE + "/verify", {}),
    ("POST", "/v1/workspaces", {"body": {"name": "copy", "from": MARK}}),
    ("DELETE", WORKSPACE + "/lease", {}),
    ("DELETE", SANDBOX, {"query": {"force": True}}),
    ("POST", WORKSPACE + "/rollback", {"body": {"version": 2}}),
    ("DELETE", WORKSPACE + "/versions/{version}", {}),
    ("POST", WORKSPACE + "/gc", {"body": {"keepVersions": 1}}),
    ("DELETE", WORKSPACE, {}),
    ("GET", "/v1/images/{image}", {}),
    ("DELETE", "/v1/images/{image}", {}),
    ("DELETE", "/v1/secrets/{secret}", {}),
    ("DELETE", "/v1/sandboxes", {"query": {"label": "fork=yes", "force": True}, "finds": False}),
    ("DELETE", AGENT, {}),
]
LISTINGS = [("GET", route, {}) for route in
            ("/v1/sandboxes", "/v1/workspaces", "/v1/agents", "/v1/images", "/v1/secrets",
             "/v1/builds")]
LISTINGS += [("GET", "/v1/events", {"query": {"follow": False}}),
             ("GET", "/v1/events", {"query": {"follow": False, "sandbox": MARK}}),
             ("GET", "/v1/workspaces", {"query": {"all": True}})]
# Names are each owner's own, so these make something of the caller's.
FOR_ANY_MEMBER = [
    ("GET", "/v1/status", {}),
    ("GET", "/v1/providers", {}),
    ("GET", "/v1/settings", {}),
    ("POST", "/v1/e2b", {}),
    ("GET", "/v1/usage", {}),
    ("POST", "/v1/session/tickets", {}),
    ("POST", "/mcp", {"body": {"jsonrpc": "2.0", "id": 1, "method": "ping"}}),
    ("GET", "/v1/run", {"headers": UPGRADE}),
    ("POST", "/v1/sandboxes", {"body": {"name": MARK}}),
    ("PUT", WORKSPACE + "/archive", {"body": TAR}),
    ("PUT", AGENT, {"body": {"memory": {"policy": "write"}}}),
    ("PUT", AGENT + "/profile", {"body": {}}),
    ("POST", "/v1/builds", {"body": TO_BUILD}),
    ("GET", "/v1/cleanups", {}),
    ("PUT", "/v1/images/{image}", {"body": TAR}),
    ("PUT", "/v1/secrets/{secret}", {"body": {"value": "theirs"}}),
]
FOR_THE_OPERATOR = [
    ("GET", "/metrics", {}),
    ("GET", "/v1/sandboxes", {"query": {"allOwners": True}}),
    ("GET", "/v1/usage", {"query": {"allOwners": True}}),
    ("GET", "/v1/events", {"query": {"allOwners": True, "follow": False}}),
    ("PUT", "/v1/settings", {"body": {}}),
    ("POST", "/v1/doctor", {}),
    ("POST", "/v1/providers/{provider}/setup", {}),
    ("POST", "/v1/check", {}),
    ("GET", "/v1/store", {}),
    ("POST", "/v1/store/move", {"body": {"to": "local"}}),
    ("POST", "/v1/store/claim", {}),
    ("GET", "/v1/backup", {}),
    ("POST", "/v1/builds", {"body": {"pull": "localhost:1/image"}}),
    ("PUT", "/v1/secrets/{secret}", {"query": {"scope": "deployment"}, "body": {"value": "x"}}),
    ("DELETE", "/v1/secrets/{secret}", {"query": {"scope": "deployment"}}),
    ("GET", "/v1/tokens", {}),
    ("POST", "/v1/tokens", {"body": {"name": "third"}}),
    ("GET", "/v1/tokens/{member}", {}),
    ("PATCH", "/v1/tokens/{member}", {"body": {"egress": {"mode": "open"}}}),
    ("POST", "/v1/tokens/{member}/rotate", {}),
    ("DELETE", "/v1/tokens/{member}", {}),
]
BY_THE_CLI = [("PUT", WORKSPACE + "/tree", {})]
EVERY_CALL = ON_WHAT_IS_OWNED + LISTINGS + FOR_ANY_MEMBER + FOR_THE_OPERATOR + BY_THE_CLI
EVERY_CALL += [("DELETE", "/v1/session", {})]


class Belongings:
    """One of everything, owned by the member `first`."""

    def __init__(self, operator):
        self.owner = api = add_member(operator, "first")
        api.import_image(MARK, TAR)
        api.request("PUT", f"/v1/secrets/{MARK}", body={"value": "mine"})
        review = {"policy": "review"}
        api.request("PUT", f"/v1/agents/{MARK}", body={"memory": review, "skills": review})
        self.workspace = Workspace(api, MARK)
        self.workspace.commit("echo 1 > file", "echo 2 > file")
        self.sandbox = self.workspace.open(name=MARK, agent=MARK, secrets=[MARK])
        self.sandbox.run("touch /memory/new /skills/new")
        report = self.sandbox.checkpoint()
        self.ids = {folder: report[folder]["pendingChange"] for folder in ("memory", "skills")}
        self.ids["snapshot"] = self.sandbox.snapshot()["id"]
        server = self.sandbox.start("python3 -m http.server 8000", terminal={"rows": 9, "cols": 80})
        server.wait_for("Serving")
        self.ids["process"] = server.id
        self.ids["build"] = api.post("/v1/builds", TO_BUILD)["id"]
        api.request("PUT", f"/v1/agents/{MARK}/profile", body={"repositories": ["/missing"]})

    def picture(self):
        api, sandbox = self.owner, self.sandbox
        return [sandbox.id, sandbox.run(f"ls -l; cat file; echo ${MARK}"), sandbox.snapshots(),
                sandbox.process(self.ids["process"]).describe()["state"], self.workspace.versions(),
                *(api.get(f"/v1/{route}") for route in
                  ("images", "secrets", "builds", f"agents/{MARK}", f"agents/{MARK}/changes"))]

    def call(self, client, method, route, details, headers=None):
        """The status, and the body unless the connection became a WebSocket."""
        path = route.format(provider="native",
                            name=MARK, workspace=MARK, agent=MARK, image=MARK, secret=MARK,
                            file="note", version=1, port=8000, member="second",
                            id=self.ids.get(details.get("id")))
        body = details.get("body")
        headers = {**details.get("headers", {}), **(headers or {})}
        with client.sent(method, path, details.get("query"), body, headers) as connection:
            response = connection.getresponse()
            return response.status, b"" if response.status == 101 else response.read()


@pytest.fixture
def things(api):
    return Belongings(api)


@pytest.fixture
def second(api):
    return add_member(api, "second")


def test_these_calls_are_all_the_routes():
    called = {(method, route) for method, route, _ in EVERY_CALL}
    assert called | {("GET", "/healthz"), ("POST", "/v1/session")} == set(openapi.OPERATIONS)


def test_without_a_known_token_each_is_refused(api, things):
    before = things.picture()
    for call in EVERY_CALL:
        assert things.call(api, *call, {"Authorization": None})[0] == 401, call
        assert things.call(Client(api.address, "berth_" + "0" * 48), *call)[0] == 401, call
    assert things.picture() == before


@needs.root_broker
def test_what_one_member_owns_does_not_exist_for_another(things, second):
    before = things.picture()
    for call in ON_WHAT_IS_OWNED:
        status, body = things.call(second, *call)
        if call[2].get("finds", True):
            assert (status, json.loads(body)["code"][-9:]) == (404, "not_found"), call
    assert things.picture() == before
    for call in ON_WHAT_IS_OWNED:
        status, body = things.call(things.owner, *call)
        assert status < 300, (call, body)


def test_a_listing_has_only_the_callers_own(api, things, second):
    for call in LISTINGS:
        for client in (things.owner, second, api):
            status, body = things.call(client, *call)
            assert (status, MARK.encode() in body) == (200, client is things.owner), call
    assert [each.get("/v1/status")["sandboxes"] for each in (things.owner, second)] == [1, 0]


def test_removing_by_label_finds_only_the_callers_own(things, second):
    things.owner.create(name="labelled", labels={"run": "7"})
    second.delete("/v1/sandboxes", label="run=7", force=True)
    assert "labelled" in things.owner.names()
    things.owner.delete("/v1/sandboxes", label="run=7", force=True)
    assert "labelled" not in things.owner.names()


def test_the_same_name_is_another_thing_for_another_member(things, second, berth):
    before = things.picture()
    for call in FOR_ANY_MEMBER:
        status, body = things.call(second, *call)
        assert status < 300, (call, body)
    berth("workspace", "import", MARK, ".", env={"SANDBOX_BROKER_TOKEN": second.token})
    assert second.sandbox(MARK).id != things.sandbox.id
    assert things.picture() == before


def test_a_member_cannot_act_for_another_or_as_the_operator(api, things, second):
    for call in EVERY_CALL:
        for owner in ("first", "operator"):
            assert things.call(second, *call, {"Berth-Owner": owner})[0] == 403, call
    for call in LISTINGS:
        assert MARK.encode() in things.call(api, *call, {"Berth-Owner": "first"})[1], call


def test_the_operators_routes_are_refused_to_members(api, things, second):
    for call in FOR_THE_OPERATOR:
        assert things.call(things.owner, *call)[0] == things.call(second, *call)[0] == 403, call
    for call in FOR_THE_OPERATOR:
        status, body = things.call(api, *call)
        assert status < 300, (call, body)


@needs.root_broker
def test_a_session_counts_only_whole_and_gives_no_more_than_its_token(api, things, second):
    before = things.picture()
    session = sign_in(things.owner)
    for call in EVERY_CALL:
        assert things.call(session, *call, {"Berth-Csrf-Token": None})[0] == 403, call
        assert things.call(session, *call, {"Origin": "http://localhost:1"})[0] == 403, call
        assert things.call(session, *call, {"Cookie": None})[0] == 401, call
    for call in FOR_THE_OPERATOR:
        assert things.call(session, *call)[0] == 403, call
    assert things.picture() == before
    for call in ON_WHAT_IS_OWNED:
        status, body = things.call(session, *call)
        assert status < 300, (call, body)
