"""Requests that are wrong, too large or too slow are refused, and harm nothing."""

import contextlib
import json
import re
from pathlib import Path

import pytest

from support.client import read_to_end, refused
from support.data import MIB
from support.wait import until

pytestmark = pytest.mark.local

BAD_SANDBOXES = [
    ({"colour": "red"}, "colour"),
    *(({"name": name}, "name") for name in ("", "../up", "a/b", "-a", "a b", "a\n", "a" * 64, 7)),
    ({"rootfs": "sometimes"}, "rootfs"),
    ({"labels": {"a": 1}}, "labels"),
    ({"env": {"A=B": "c"}}, "'='"),
    ({"env": {"A": "nul\0"}}, "NUL"),
    ({"settings": {"colour": 1}}, "colour"),
    *(({"settings": {"memoryMib": value}}, "memoryMib") for value in (15, -1, 64.5, "64", 2 ** 64)),
    ({"settings": {"cpuCores": 0}}, "cpuCores"),
    ({"settings": {"maxProcesses": 0}}, "maxProcesses"),
    ({"egress": {"mode": "sideways"}}, "mode"),
]
BAD_COMMANDS = [
    ({}, "argv"),
    ({"argv": []}, "argv"),
    ({"argv": "true"}, "argv"),
    ({"argv": ["true"], "command": "true"}, "argv"),
    ({"argv": ["echo", "nul\0"]}, "NUL"),
    ({"argv": [{"base64": "!"}]}, "argv"),
    ({"command": "true", "timeout": 5}, "timeout"),
    ({"command": "true", "timeoutMs": 0}, "timeoutMs"),
    ({"command": "true", "env": {"": "a"}}, "name"),
    ({"command": "true", "terminal": {"rows": 65536}}, "rows"),
    ({"command": "true", "maxOutputBytes": -1}, "maxOutputBytes"),
]


def is_established(server, client):
    """Whether the server's end of a loopback connection is still open."""
    table = Path("/proc/net/tcp").read_text()
    return re.search(rf":{server[1]:04X} \w+:{client[1]:04X} 01 ", table)


def test_a_bad_sandbox_request_says_what_is_wrong(api):
    for request, word in BAD_SANDBOXES:
        with refused("invalid_request", mentioning=word):
            api.post("/v1/sandboxes", request)
    assert api.names() == []
    api.create(name="a" * 63, settings={"memoryMib": 16})


def test_a_bad_command_request_says_what_is_wrong(api, sandbox):
    for request, word in BAD_COMMANDS:
        with refused("invalid_request", mentioning=word):
            api.post(f"{sandbox.url}/exec", request)
    assert sandbox.state() == "created"


def test_a_bad_query_names_its_parameter(api, sandbox):
    process = sandbox.start(["true"])
    for path, query, parameter in [
        *(("/v1/sandboxes", {"limit": limit}, "limit") for limit in (0, 1001, "many")),
        (f"{sandbox.url}/files", {}, "path"),
        (f"{process.url}/output", {"offset": -1}, "offset"),
        (f"{process.url}/output", {"waitMs": 60_001}, "waitMs"),
    ]:
        with refused("invalid_request", mentioning=parameter):
            api.get(path, **query)
    with refused("invalid_request", mentioning="mode"):
        sandbox.write("file", mode="999")


def test_a_body_that_is_not_a_json_object_is_refused(api):
    for body in (b"{", b"[]", b"{} {}", b'{"name": "\xff"}', b"[" * 100_000):
        with refused("invalid_request"):
            api.post("/v1/sandboxes", body)


@pytest.mark.parametrize("first", ["not json", {"argv": []}, b"binary"], ids=str)
def test_a_bad_first_message_ends_a_stream_with_an_error(api, sandbox, first):
    with api.websocket(f"{sandbox.url}/exec") as stream:
        stream.send(first)
        assert stream.expect("error")["code"] == "invalid_request"


def test_a_json_body_may_have_16_mib_and_no_more(api):
    largest = json.dumps({"name": "large"}).encode().ljust(16 * MIB)
    api.post("/v1/sandboxes", largest)
    for body in (largest + b" ", iter([largest, b" "])):
        with refused("too_large"):
            api.post("/v1/sandboxes", body)


def test_an_announced_size_is_refused_before_the_body_is_sent(api):
    with refused("too_large"):
        api.request("POST", "/v1/sandboxes", headers={"Content-Length": str(1 << 40)})


def test_a_header_may_have_64_kib_and_no_more(api):
    api.request("GET", "/v1/status", headers={"Padding": "x" * 60_000})
    with refused("too_large"):
        api.request("GET", "/v1/status", headers={"Padding": "x" * 70_000})


def test_what_is_not_http_is_refused(api):
    with api.connect() as connection:
        connection.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        assert read_to_end(connection).startswith(b"HTTP/1.1 400")


def test_the_body_of_a_refused_request_is_not_taken_for_a_request(api):
    inner = (f"POST /v1/sandboxes HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {api.token}\r\n"
             "Content-Length: 0\r\nConnection: close\r\n\r\n").encode()
    with api.sent("POST", "/v1/sandboxes", body=inner, headers={"Authorization": None}) as outer:
        assert outer.getresponse().status == 401
    assert api.names() == []
    with api.connect() as connection:
        connection.sendall(inner)
        assert read_to_end(connection).startswith(b"HTTP/1.1 201")


def test_one_connection_carries_many_requests(api):
    with api.sent("GET", "/v1/status") as connection:
        first_socket = connection.sock
        connection.getresponse().read()
        connection.request("GET", "/healthz")
        assert connection.getresponse().status == 200 and connection.sock is first_socket


def test_slow_clients_are_dropped(start_broker):
    api = start_broker({"http": {"header_timeout": "300ms", "stall_timeout": "300ms"}}).api
    head = f"POST /v1/sandboxes HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {api.token}\r\n"
    for beginning in ("", head, head + "Content-Length: 10\r\n\r\n{"):
        with api.connect() as connection:
            connection.sendall(beginning.encode())
            assert read_to_end(connection)[:12] in (b"", b"HTTP/1.1 408")
    assert api.names() == []


def test_a_client_that_stops_reading_a_download_is_dropped(start_broker):
    broker = start_broker({"http": {"stall_timeout": "300ms"}})
    sandbox = broker.api.create()
    sandbox.run("truncate -s 256M big")
    with broker.api.sent("GET", f"{sandbox.url}/files", {"path": "big"}) as connection:
        client = connection.sock.getsockname()
        assert connection.sock.recv(12) == b"HTTP/1.1 200"
        until(lambda: not is_established(broker.api.address, client), "the broker hangs up")


def test_a_quiet_command_is_not_a_slow_client(start_broker):
    api = start_broker({"http": {"header_timeout": "300ms", "stall_timeout": "300ms"}}).api
    sandbox = api.create()
    with sandbox.stream("sleep 1; echo done") as stream:
        assert sandbox.run("sleep 1; echo done") == "done"
        stream.wait_for(b"done")


def test_idle_connections_keep_nobody_waiting(api):
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(api.connect()).sendall(b"GET /v1/sta")
        assert api.create().run("echo served") == "served"
