"""The two ways to a server on a sandbox's loopback."""

import json
import os
import socket
import subprocess
import urllib.request

import pytest
import websocket

from support import needs
from support.cli import read_until
from support.client import read_to_end
from support.previews import Preview, start_dev_server
from support.wait import DEADLINE

# Answers only when the client has finished.
REVERSER = """
import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
while True:
    with server.accept()[0] as peer:
        peer.sendall(peer.makefile("rb").read()[::-1])
"""


@pytest.fixture
def port(sandbox):
    return start_dev_server(sandbox)


@pytest.fixture
def preview(sandbox, port):
    return Preview(sandbox, port)


def forwarded(berth, sandbox, port):
    forwarder = berth.spawn("port", sandbox.name, f"0:{port}")
    host, local_port = read_until(forwarder.stdout, b"\n").decode().split(":")
    return forwarder, (host, int(local_port))


def test_berth_port_carries_any_bytes_and_a_half_close(berth, sandbox):
    server = sandbox.start(["python3", "-c", REVERSER])
    server.wait_for("\n")
    _, address = forwarded(berth, sandbox, int(server.text()))
    assert address[0] == "127.0.0.1"
    for data in (b"", os.urandom(8 << 20)):
        with socket.create_connection(address, DEADLINE) as connection:
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            assert read_to_end(connection) == data[::-1]


def test_a_port_where_nothing_listens_is_named(berth, sandbox):
    forwarder, address = forwarded(berth, sandbox, 1)
    with socket.create_connection(address, DEADLINE) as connection:
        assert read_to_end(connection) == b""
    assert b"port 1" in read_until(forwarder.stderr, b"\n")
    reply = Preview(sandbox, 1).get()
    assert reply.status >= 500 and b"port 1" in reply.body


def test_a_server_that_checks_host_is_previewed_with_events_and_websocket(scratch, sandbox,
                                                                          preview):
    assert json.loads(preview.get("/a%20b?c=d").body)["path"] == "/a%20b?c=d"
    with open(scratch / "data", "w+b") as data:
        data.write(os.urandom(32 << 20))
        data.seek(0)
        echoed = subprocess.check_output(["curl", "-sSf", "--noproxy", "*", "--max-time", "60",
                                          "--data-binary", f"@{data.name}", preview.url])
        assert echoed == data.read()

    with preview.opened("/events") as events:
        assert events.readline() == b"data: first\n"
        sandbox.write("go-on")
        assert events.read() == b"data: second\n"

    connection = websocket.create_connection(
        f"ws://{preview.host}/live", socket=socket.create_connection(preview.address, DEADLINE),
        origin=preview.origin, cookie=f"berth_token={preview.token}")
    connection.send("ping")
    assert connection.recv() == "ping"
    connection.shutdown()


def test_either_way_wakes_a_paused_sandbox(berth, capabilities, sandbox, port, preview):
    needs.capability(capabilities, "pause")
    _, address = forwarded(berth, sandbox, port)
    sandbox.pause()
    assert preview.get(headers={}).status == 401 and sandbox.state() == "paused"
    assert preview.get().status == 200 and sandbox.state() == "running"
    sandbox.pause()
    request = urllib.request.Request("http://%s:%d/" % address,
                                     headers={"Host": f"localhost:{port}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        assert reply.status == 200
    sandbox.stop()
    status = preview.get().status
    assert status == 200 if capabilities["stopKeepsProcesses"] else status >= 500
    assert sandbox.state() == "running"
