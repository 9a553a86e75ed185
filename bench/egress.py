"""A download through the broker, against the same on the host's loopback."""

import os
import re
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import peers, process
from .broker import Broker, running_broker, scratch_folder
from .docker import STREAMS, docker_broker
from .measure import Contender, Result, Unavailable, compare

HOST = "download.test"
PIECE = 16 << 20


@contextmanager
def serving(size: int) -> Iterator[int]:
    """Sends `size` bytes from memory to each client, copying none. The value is its port."""
    def serve() -> None:
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    client.recv(65536)
                    client.sendall(f"HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n".encode())
                    for _ in range(size // PIECE):
                        client.sendfile(piece, 0, PIECE)
                        piece.seek(0)

    with open(os.memfd_create("piece"), "r+b", buffering=0) as piece, \
            socket.create_server(("127.0.0.1", 0)) as listener:
        piece.write(os.urandom(PIECE))
        piece.seek(0)
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


def knowing_the_host(folder: Path) -> list[str]:
    """A command that executes its arguments with HOST as a name of loopback."""
    (folder / "hosts").write_text(f"127.0.0.1 localhost {HOST}\n")
    return ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"',
            str(folder / "hosts")]


def with_its_libraries(program: str) -> dict[str, str]:
    paths = [program, *re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True))]
    return {path: path for path in paths}


def download(quick: bool) -> list[Result]:
    """curl fails if it gets fewer bytes than were announced."""
    def measure(broker: Broker, provider: str) -> Result:
        grant = {"mode": "allow", "allow": [HOST, f"127.0.0.1:{port}"]}
        name = broker.request("POST", "/v1/sandboxes", {"egress": grant})["name"]
        return compare(
            f"{size >> 20} MiB downloaded, on {provider}",
            Contender("berth", lambda: broker.execute(name, *curl, f"http://{HOST}:{port}/")),
            Contender("loopback", lambda: process.run([*curl, f"http://127.0.0.1:{port}/"])),
            reach=3, rounds=3 if quick else 15, settle_seconds=0.2)

    if os.geteuid() != 0:
        raise Unavailable("giving the server a name needs root")
    size = (64 if quick else 1024) << 20
    curl = [peers.find("curl"), "--silent", "--show-error", "--fail", "--output", "/dev/null",
            "--proxytunnel"]  # Where there is a proxy, use it as HTTPS does.
    with scratch_folder() as folder, serving(size) as port:
        with running_broker(knowing_the_host(folder)) as broker:
            results = [measure(broker, "native")]
        files = with_its_libraries(curl[0])
        for stream, provider in STREAMS.items():
            with docker_broker(files, stream, knowing_the_host(folder)) as (broker, _):
                results.append(measure(broker, provider))
    return results
