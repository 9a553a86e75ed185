"""What all stand-ins share and no SDK shows, seen through the one for E2B."""

import contextlib
import http.client
import json
import os
import socket
import ssl
import threading
from urllib.parse import urlsplit

import pytest

from support import host
from support.stand_in import StandIn
from support.wait import DEADLINE, until

ECHO_SERVER = r"""
import os, socket, sys
listener = socket.create_server((sys.argv[1], int(sys.argv[2])))
if os.fork():
    sys.exit()
os.closerange(0, 3)
while True:
    connection = listener.accept()[0]
    connection.recv(65536)
    connection.sendall(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
    while data := connection.recv(65536):
        connection.sendall(data)
"""


@pytest.fixture
def vendor(stand_in):
    return stand_in("e2b")


def call(vendor, method, path, body=None):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(vendor.url).netloc)) as connection:
        connection.request(method, path, body and json.dumps(body),
                           {"X-API-Key": vendor.key, "Content-Type": "application/json"})
        return connection.getresponse().read()


def create(vendor):
    return json.loads(call(vendor, "POST", "/v2/sandboxes", {"templateID": "base"}))["sandboxID"]


@contextlib.contextmanager
def upgrading(vendor, id, address, port):
    """A connection to a new echo server, and the status that it began with."""
    assert vendor.run(id, ["python3", "-c", ECHO_SERVER, address, str(port)])[0] == 0
    name = f"{port}-{id}.sandbox.localhost"
    plain = socket.create_connection(("127.0.0.1", urlsplit(vendor.tls_url).port), DEADLINE)
    context = ssl.create_default_context(cafile=vendor.ca_file)
    with context.wrap_socket(plain, server_hostname=name) as connection:
        connection.sendall(f"GET / HTTP/1.1\r\nHost: {name}\r\nConnection: Upgrade\r\n"
                           "Upgrade: websocket\r\n\r\n".encode())
        yield connection, int(connection.recv(65536).split()[1])


def test_an_upgraded_connection_carries_exact_bytes_until_it_is_cut(vendor):
    with upgrading(vendor, create(vendor), "0.0.0.0", 80) as (connection, status):
        assert status == 101
        with connection.makefile("rb") as stream:
            for size in 1, 1000, 100_000:
                connection.sendall(data := os.urandom(size))
                assert stream.read(size) == data
        vendor.cut_streams()
        assert connection.recv(1) == b""


def test_a_client_that_does_not_read_is_held_back(vendor):
    with upgrading(vendor, create(vendor), "0.0.0.0", 80) as (connection, _):
        connection.settimeout(0.5)
        with pytest.raises(TimeoutError):
            for _ in range(256):
                connection.sendall(bytes(1 << 20))


def test_a_server_on_loopback_is_not_reached(vendor):
    id = create(vendor)
    for address, port, expected in ("127.0.0.1", 80, 502), ("0.0.0.0", 81, 101):
        with upgrading(vendor, id, address, port) as (_, status):
            assert status == expected


@pytest.mark.parametrize("kind, made", [("drop", 0), ("lose_reply", 1)])
def test_a_connection_is_cut_before_or_after_the_work(vendor, kind, made):
    vendor.fault("POST", "sandboxes$", **{kind: True})
    with pytest.raises(ConnectionError):
        create(vendor)
    assert (len(vendor.sandboxes()), vendor.pending_faults()) == (made, [])
    create(vendor)
    assert [each["body"] for each in vendor.requests("POST")] == [{"templateID": "base"}] * 2


def test_a_reset_ends_a_hanging_request(vendor):
    def hang():
        with contextlib.suppress(ConnectionError):
            replies.append(call(vendor, "GET", "/v2/sandboxes"))

    replies = []
    vendor.fault("GET", "sandboxes$", hang=True, times=2)
    caller = threading.Thread(target=hang)
    caller.start()
    until(vendor.requests, "the request arrives")
    vendor.reset()
    caller.join()
    assert (replies, call(vendor, "GET", "/v2/sandboxes")) == ([], b"[]")


@pytest.mark.parametrize("is_killed", [False, True])
def test_nothing_outlives_a_stand_in(is_killed):
    def cgroups():
        return [path for path, _, _ in os.walk(host.CGROUP_ROOT)
                if f"berth-stand-in-{vendor.pid}-" in path]

    with contextlib.closing(StandIn("e2b")) as vendor:
        create(vendor)
        vendor.act("stop", create(vendor))
        assert cgroups() and len(host.descendants()) == 2
        if is_killed:
            os.kill(vendor.pid, 9)
    assert (cgroups(), host.descendants(), vendor.folder.exists()) == ([], [], False)
