"""What the Python SDK depends on and the JavaScript one does not, and requests that are wrong."""

import base64
import json
import struct

import pytest

from support.wait import until

pytestmark = pytest.mark.native

HANDLE = {"sandboxID", "templateID", "clientID", "envdVersion"}
LISTED = HANDLE | {"startedAt", "endAt", "state", "cpuCount", "memoryMB", "diskSizeMB"}
METRIC = {"timestamp", "timestampUnix", "cpuCount", "cpuUsedPct", "memUsed", "memTotal",
          "memCache", "diskUsed", "diskTotal"}


@pytest.fixture
def envd(wire):
    _, sandbox = wire("POST", "/v2/sandboxes", {})
    routing = {"e2b-sandbox-id": sandbox["sandboxID"], "e2b-sandbox-port": "49983",
               "x-access-token": sandbox["envdAccessToken"]}
    return lambda path, body, **headers: wire("POST", path, body, {**routing, **headers})


def framed(message, flags=0):
    return struct.pack(">BI", flags, len(message)) + message


def frames_of(body):
    while body:
        _, size = struct.unpack(">BI", body[:5])
        yield json.loads(body[5:5 + size])
        body = body[5 + size:]


def test_the_old_routes_have_exact_statuses_and_every_required_field(wire):
    status, sandbox = wire("POST", "/sandboxes", {
        "templateID": "base", "autoPause": False, "metadata": {}, "timeout": 300, "envVars": {},
        "mcp": None, "secure": True, "allow_internet_access": True, "volumeMounts": []})
    assert status == 201 and HANDLE <= set(sandbox)
    path = f"/sandboxes/{sandbox['sandboxID']}"
    assert LISTED <= set(wire("GET", path)[1])
    assert LISTED <= set(wire("GET", "/v2/sandboxes?state=running&state=paused")[1][0])
    assert METRIC == set(wire("GET", f"{path}/metrics")[1][0])
    assert [wire("POST", f"{path}/{action}", body)[0] for action, body in (
        ("connect", {"timeout": 60}), ("timeout", {"timeout": 60}), ("pause", None),
        ("pause", None), ("connect", {"timeout": 60}))] == [200, 204, 204, 409, 201]
    assert [wire("DELETE", path)[0], wire("DELETE", path)[1]["code"]] == [204, 404]


def test_a_watcher_can_be_polled(envd):
    _, watcher = envd("/filesystem.Filesystem/CreateWatcher", {"path": "."})
    assert envd("/filesystem.Filesystem/GetWatcherEvents", watcher) == (200, {"events": []})
    envd("/files?path=new", b"text")
    events = []

    def has_both():
        events.extend(envd("/filesystem.Filesystem/GetWatcherEvents", watcher)[1]["events"])
        return len(events) >= 2

    until(has_both, "the events arrive")
    assert events == [{"name": "new", "type": f"EVENT_TYPE_{kind}"} for kind in ("CREATE", "WRITE")]
    assert envd("/filesystem.Filesystem/RemoveWatcher", watcher) == (200, {})
    assert envd("/filesystem.Filesystem/GetWatcherEvents", watcher)[1]["code"] == "not_found"


def test_a_process_can_be_chosen_by_its_tag(envd):
    start = {"process": {"cmd": "sh", "args": ["-c", "exit 3"]}, "tag": "brief", "stdin": False}
    _, body = envd("/process.Process/Start", framed(json.dumps(start).encode()))
    *_, end, last = frames_of(body)
    assert (end["event"]["end"]["exitCode"], last) == (3, {})
    _, refusal = envd("/process.Process/SendSignal",
                      {"process": {"tag": "other"}, "signal": "SIGNAL_SIGTERM"})
    assert refusal["code"] == "not_found"


@pytest.mark.parametrize("body, code", [
    (b"", "invalid_argument"),
    (framed(b"{}"), "invalid_argument"),
    (framed(b"[1]"), "invalid_argument"),
    (framed(b"{}")[:-1], "invalid_argument"),
    (framed(b"{}", flags=1), "unimplemented"),
    (struct.pack(">BI", 0, 1 << 30), "invalid_argument"),
])
def test_a_bad_stream_gets_its_error_in_the_last_frame(envd, body, code):
    status, reply = envd("/process.Process/Start", body)
    assert (status, [each["error"]["code"] for each in frames_of(reply)]) == (200, [code])


@pytest.mark.parametrize("headers, body", [
    ({"Content-Encoding": "gzip"}, b"plain"),
    ({"Content-Encoding": "gzip"}, base64.b64decode("H4sIAAAAAAAAA8tLLQcA")),
    ({"Content-Type": "multipart/form-data; boundary=x"},
     b'--x\r\nContent-Disposition: form-data; name="file"\r\n\r\ncut sho'),
])
def test_an_upload_that_is_not_whole_changes_nothing(envd, headers, body):
    envd("/files?path=file", b"old")
    assert envd("/files?path=file", body, **headers)[0] == 400
    assert envd("/filesystem.Filesystem/Stat", {"path": "file"})[1]["entry"]["size"] == "3"


def test_an_empty_path_does_not_remove_the_home(envd):
    assert envd("/filesystem.Filesystem/Remove", {})[1]["code"] == "invalid_argument"
    assert envd("/filesystem.Filesystem/Stat", {"path": "~"})[1]["entry"]["path"] == "/home/user"


@pytest.mark.parametrize("body, mention", [
    ({"timeout": -1}, "timeout"),
    ({"envVars": {"A=B": ""}}, "without '='"),
    ({"network": {"allowOut": ["not a host"]}}, "not a host"),
    ({"metadata": {"key": "x" * 100_000}}, "64"),
    ({"fromTheFuture": True}, "fromTheFuture"),
])
def test_a_bad_create_says_why_and_makes_nothing(api, wire, body, mention):
    status, refusal = wire("POST", "/v2/sandboxes", body)
    assert status in (400, 413) and refusal["code"] == status
    assert mention in refusal["message"]
    assert api.names() == []


def test_berths_own_sandboxes_are_not_the_protocols(sandbox, wire):
    assert wire("DELETE", f"/sandboxes/{sandbox.id}")[0] == 404
    assert wire("GET", "/v2/sandboxes") == (200, [])
    assert sandbox.run(["echo", "alive"]) == "alive"


def test_a_host_that_names_no_sandbox_is_a_bad_gateway(wire):
    assert wire("GET", "/health", headers={"Host": "49983-.localhost"})[0] == 502
    assert wire("GET", "/v2/sandboxes")[0] == 200
