"""A request at an E2B limit of docs/limits.md is served, and one just past it is told the limit."""

from urllib.parse import urlsplit

import pytest

from support import archives
from support.wait import until

pytestmark = pytest.mark.native

KIB = 1024
YEAR = 365 * 24 * 60 * 60


@pytest.fixture(autouse=True)
def bounded_memory(broker):
    with broker.flat_memory(64 << 20):
        yield


def served(reply):
    status, body = reply
    assert status < 300, body
    return body


def refusal(reply):
    status, body = reply
    assert status >= 400, body
    return body["message"]


def check_limit(most, words, send):
    assert words in refusal(send(most + 1))
    return served(send(most))


def check_count(most, words, add):
    for number in range(most):
        served(add(number))
    assert words in refusal(add(most))


@pytest.fixture
def handle(wire):
    return served(wire("POST", "/v2/sandboxes", {}))


@pytest.fixture
def envd(wire, handle):
    routing = {"e2b-sandbox-id": handle["sandboxID"], "e2b-sandbox-port": "49983",
               "x-access-token": handle["envdAccessToken"]}
    return lambda path, body, **headers: wire("POST", path, body, {**routing, **headers})


def test_the_limits_of_sandboxes(wire, handle):
    path = f"/sandboxes/{handle['sandboxID']}"
    check_limit(YEAR, f"to {YEAR}", lambda n: wire("POST", "/v2/sandboxes", {"timeout": n}))
    check_limit(YEAR, f"to {YEAR}", lambda n: wire("POST", f"{path}/timeout", {"timeout": n}))
    check_limit(100, "to 100", lambda n: wire("GET", f"/v2/sandboxes?limit={n}"))
    for key in ("allowOut", "denyOut"):
        check_limit(1000, "1000 hosts", lambda n: wire(
            "POST", "/v2/sandboxes", {"network": {key: ["0.0.0.0/0"] * n}}))
    check_limit(300, "300 bytes", lambda n: wire(
        "POST", "/v2/sandboxes", {"network": {"denyOut": ["0.0.0.0/0".ljust(n)]}}))
    # Each pair counts for one byte more than its key and value.
    check_limit(64 * KIB, "64.0 KiB", lambda n: wire(
        "POST", "/v2/sandboxes", {"metadata": {"k": "x" * (n - 2)}}))


@pytest.mark.full
def test_a_call_may_make_20_forks(wire, handle):
    path = f"/sandboxes/{handle['sandboxID']}"
    assert len(check_limit(20, "to 20", lambda n: wire("POST", f"{path}/fork", {"count": n}))) == 20


def test_the_limits_of_files(envd):
    def form(size):
        head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\nPadding: '
        return envd("/files", head.ljust(size - 4, b"p") + b"\r\n\r\ntext\r\n--x--\r\n",
                    **{"Content-Type": "multipart/form-data; boundary=x"})

    def write_with_metadata(size):
        return envd("/files?path=file", b"text", **{"X-Metadata-k": "x" * (size - 1)})

    served(write_with_metadata(4000))  # On ext4 it shares a block of 4 KiB with its own headers.
    assert "4096 bytes" in refusal(write_with_metadata(4 * KIB + 1))
    check_count(64, "64 watchers", lambda _: envd(
        "/filesystem.Filesystem/CreateWatcher", {"path": "."}))
    served(form(16 * KIB))
    assert "16.0 KiB" in refusal(form(17 * KIB))


def test_the_limits_of_a_template(wire):
    def announce(name="app", tags=()):
        return wire("POST", "/v3/templates", {"name": name, "tags": tags})

    check_limit(63, "1 to 63", lambda n: announce("n" * n))
    check_limit(63, "1 to 63", lambda n: announce(tags=["t" * n]))
    check_limit(100, "100 tags", lambda n: announce(tags=[f"t{number}" for number in range(n)]))

    def begin(**commands):
        build = served(announce())["buildID"]
        return wire("POST", f"/v2/templates/app/builds/{build}",
                    {"fromTemplate": "missing", **commands})

    # At the limit it gets as far as looking for its base, and so nothing is built.
    for key in ("startCmd", "readyCmd"):
        assert "60.0 KiB" in refusal(begin(**{key: "x" * (60 * KIB + 1)}))
        assert "missing" in refusal(begin(**{key: "x" * (60 * KIB)}))


def test_100_builds_and_1000_uploads_may_await_their_steps(wire):
    check_count(100, "100 builds", lambda _: wire("POST", "/v3/templates", {"name": "app"}))
    check_count(1000, "1000 uploads", lambda n: wire("GET", f"/templates/app/files/{n:064}"))


def test_an_upload_that_announces_over_8_gib_is_not_read(api, wire):
    path = urlsplit(served(wire("GET", f"/templates/app/files/{0:064}"))["url"]).path

    def announce(size):
        return api.sent("PUT", path, headers={"Content-Length": size, "Expect": "100-continue"})

    with announce((8 << 30) + 1) as connection:
        assert b"8.0 GiB" in connection.getresponse().read()
    with announce(8 << 30) as connection:
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 100 ")


def test_uploads_under_way_count_toward_those_8_gib(api, wire):
    def announce(number, size, beginning=None):
        path = urlsplit(served(wire("GET", f"/templates/app/files/{number:064}"))["url"]).path
        return api.sent("PUT", path, body=beginning,
                        headers={"Content-Length": size, "Expect": "100-continue"})

    def has_room_for_all():
        with announce(1, 8 << 30) as connection:
            return connection.sock.recv(100).startswith(b"HTTP/1.1 100 ")

    with announce(0, 10, b"half"):
        until(lambda: not has_room_for_all(), "the first upload counts")
    until(has_room_for_all, "it has been given up")


def test_steps_are_refused_before_they_fill_memory(api, wire):
    def build(*steps):
        number = served(wire("POST", "/v3/templates", {"name": "app"}))["buildID"]
        return wire("POST", f"/v2/templates/app/builds/{number}",
                    {"fromImage": "small", "steps": steps})

    def copy(entries):
        url = served(wire("GET", "/templates/app/files/1"))["url"]
        served(wire("PUT", urlsplit(url).path, archives.tar(entries)))
        return {"type": "COPY", "args": [".", "/app"], "filesHash": "1"}

    api.import_image("small", archives.tar(archives.busybox_root()))
    folder = {"type": "WORKDIR", "args": ["d" * 1000]}
    assert "1.0 MiB of Dockerfile" in refusal(build(*[folder] * 1000))
    deep = "/".join(["d" * 250] * 15)
    links = [archives.hard_link(f"{deep}/{number}", "file") for number in range(2500)]
    assert "hard links" in refusal(build(copy([archives.file("file"), *links])))
    served(build(folder, copy([archives.file("file"), *links[:2]])))
