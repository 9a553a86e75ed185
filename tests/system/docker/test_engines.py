"""Finding an engine, and what the operator can choose of it."""

import contextlib
import http.server
import json
import socket
import socketserver
import threading
import time

import pytest

from support import docker
from support.client import refused
from support.users import UID, OrdinaryUser

pytestmark = pytest.mark.docker


def configured(**options):
    return {"providers": {"docker": options}}


@contextlib.contextmanager
def engine_of_version(path, version):
    """Answers only questions about itself. The value is the paths that it was asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            asked.append(self.path)
            body = json.dumps({"DefaultRuntime": "runc", "Runtimes": {"runc": {"path": "runc"}}})
            self.send_response(200 if self.path.endswith(("/_ping", "/info")) else 404)
            self.send_header("Api-Version", version)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with socketserver.ThreadingUnixStreamServer(str(path), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield asked
        finally:
            server.shutdown()


def test_a_missing_engine_is_explained_and_found_once_it_is_there(start_broker, engine, scratch):
    path = scratch / "later.sock"
    api = start_broker(configured(host=f"unix://{path}")).api
    for word in (str(path), "start Docker", "providers.docker.host"):
        assert word in api.provider()["problem"]
    with refused("unavailable", mentioning=str(path)):
        api.create()
    path.symlink_to(engine.socket)
    assert api.create().run("echo hi") == "hi"


def test_a_host_that_is_no_unix_socket_is_refused(start_broker):
    api = start_broker(configured(host="tcp://127.0.0.1:1")).api
    assert "is not a Unix socket" in api.provider()["problem"]


@pytest.mark.parametrize("theirs, ours", [("1.40", None), ("1.44", "1.44"), ("1.99", "1.51")])
def test_the_version_is_negotiated(start_broker, scratch, theirs, ours):
    with engine_of_version(scratch / "fake.sock", theirs) as asked:
        described = start_broker(configured(host=str(scratch / "fake.sock"))).api.provider()
    if ours:
        assert described["available"] and f"/v{ours}/info" in asked
    else:
        assert "20.10 or later" in described["problem"] and set(asked) == {"/_ping"}


def test_an_engine_that_never_answers_does_not_hold_a_private_broker_up(private_berth, scratch):
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(scratch / "silent.sock"))
        silent.listen()
        private_berth.home.mkdir()
        (private_berth.home / "berth.yaml").write_text(
            json.dumps(configured(host=silent.getsockname())))
        began = time.monotonic()
        assert private_berth("run", "--provider", "local", "--", "echo", "hi") == "hi\n"
        assert time.monotonic() - began < 5, "it waited as long as it would for the engine"
        [described] = (each for each in private_berth.json("providers") if each["name"] == "docker")
        assert "did not answer within 5 s" in described["problem"]


@pytest.mark.parametrize("is_member", [True, False], ids=["member", "outsider"])
def test_an_ordinary_user_needs_only_the_sockets_group(start_broker, engine, scratch, is_member):
    user = OrdinaryUser(scratch)
    groups = f"--groups={engine.socket.stat().st_gid}" if is_member else "--clear-groups"
    wrapper = ["setpriv", f"--reuid={UID}", f"--regid={UID}", groups]
    api = start_broker(home=user.home, berthd=user.berthd, wrapper=wrapper).api
    if is_member:
        assert api.create().run("id -u") == "10001"
    else:
        assert "the group that owns that socket" in api.provider()["problem"]


def test_a_named_runtime_runs_the_container_and_less_is_promised(start_broker, engine):
    for runtime in ("runc", docker.OTHER_RUNTIME):
        api = start_broker(configured(runtime=runtime)).api
        sandbox = api.create()
        sandbox.run("touch file")
        assert sandbox.checkpoint()["files"] == 1
        is_other = runtime == docker.OTHER_RUNTIME
        assert (engine.inspect(sandbox)["Id"] in engine.other_runtime_calls()) == is_other
        can = api.provider()["capabilities"]
        assert can["survivesOutOfMemory"] == can["readOnlyPaths"] == (not is_other)


def test_an_unknown_runtime_is_refused(start_broker):
    api = start_broker(configured(runtime="absent")).api
    with refused("unavailable", mentioning="no runtime 'absent'") as problem:
        api.create()
    assert "runc" in problem["detail"] and "providers.docker.runtime" in problem["detail"]
