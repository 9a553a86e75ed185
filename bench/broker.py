"""A berthd of the benchmark's own, and a client that adds little to what it measures."""

import copy
import json
import os
import secrets
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from . import process

BUILD = Path(os.environ.get("BERTH_BUILD") or Path(__file__).parents[1] / "build/release")
BERTH = str(BUILD / "bin/berth")


class Broker:
    """Speaks HTTP on one kept-alive loopback connection."""

    def __init__(self, launch: Callable[[], "subprocess.Popen[str]"], home: Path,
                 token: str) -> None:
        self._launch = launch
        self.home = home
        self._token = token
        self._start()

    def _start(self) -> None:
        self._process = self._launch()
        self.pid = self._process.pid
        assert self._process.stdout
        with self._process.stdout as output:
            greeting = output.readline()
        if not greeting:
            raise RuntimeError(f"berthd did not start: {(self.home.parent / 'log').read_text()}")
        url, token = greeting.split()[-1], self._token
        self._env = {**process.ENVIRONMENT,
                     "SANDBOX_BROKER_URL": url, "SANDBOX_BROKER_TOKEN": token}
        self.port = int(url.rpartition(":")[2])
        self._headers = (f"Host: 127.0.0.1:{self.port}\r\nAuthorization: Bearer {token}\r\n"
                         "Content-Type: application/json\r\n")
        self._socket = self._connect()

    def stop(self) -> None:
        self._socket.close()
        self._process.terminate()
        self._process.wait()

    def restart(self) -> None:
        self.stop()
        self._start()

    def _connect(self) -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def reconnect(self) -> None:
        """For after a long pause, since the broker closes idle connections."""
        self._socket.close()
        self._socket = self._connect()

    @contextmanager
    def another_client(self) -> Iterator["Broker"]:
        client = copy.copy(self)
        with self._connect() as client._socket:
            yield client

    def _receive(self) -> bytes:
        chunk = self._socket.recv(65536)
        if not chunk:
            raise RuntimeError("berthd closed the connection")
        return chunk

    def encode(self, method: str, path: str, document: object = None) -> bytes:
        body = "" if document is None else json.dumps(document)
        return (f"{method} {path} HTTP/1.1\r\n{self._headers}"
                f"Content-Length: {len(body)}\r\n\r\n{body}").encode()

    def request(self, method: str, path: str, document: object = None) -> Any:
        self._socket.sendall(self.encode(method, path, document))
        received = self._receive()
        while b"\r\n\r\n" not in received:
            received += self._receive()
        head, _, reply = received.partition(b"\r\n\r\n")
        length = int(head.lower().partition(b"content-length:")[2].partition(b"\r")[0] or 0)
        while len(reply) < length:
            reply += self._receive()
        if not head.startswith(b"HTTP/1.1 2"):
            raise RuntimeError(f"{method} {path}: {reply.decode()}")
        return json.loads(reply) if b"/json" in head else reply.decode()

    def metric(self, name: str) -> float:
        lines = self.request("GET", "/metrics").splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    def create(self) -> Any:
        return self.request("POST", "/v1/sandboxes", {})

    def execute(self, name: str, *argv: str) -> str:
        result = self.request("POST", f"/v1/sandboxes/{name}/exec", {"argv": argv})
        if result["exitCode"] != 0:
            raise RuntimeError(f"{argv} failed in the sandbox: {result}")
        return str(result["stdout"])

    def start_sandbox(self) -> Any:
        """A machine starts on first use, so this runs `true`."""
        sandbox = self.create()
        self.execute(sandbox["name"], "true")
        return sandbox

    def remove_all(self) -> None:
        while sandboxes := self.request("GET", "/v1/sandboxes")["items"]:
            for sandbox in sandboxes:
                self.request("DELETE", f"/v1/sandboxes/{sandbox['name']}")

    def cli(self, *arguments: str, **streams: int) -> None:
        process.run([BERTH, *arguments], self._env, **streams)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # /tmp is often in memory, which would spare the broker's database its syncs.
    parent = os.environ.get("TMPDIR") or "/var/tmp"
    with tempfile.TemporaryDirectory(prefix="berth-bench-", dir=parent) as name:
        yield Path(name)


@contextmanager
def running_broker(wrapper: Sequence[str] = (), /, **config: object) -> Iterator[Broker]:
    """With the default configuration, but for the given keys of berth.yaml, and with no pool.

    `wrapper` is a command that ends by executing its arguments.
    """
    token = secrets.token_hex(16)
    with scratch_folder() as scratch, open(scratch / "log", "w") as log:
        env = {**process.ENVIRONMENT,
               "BERTH_HOME": str(scratch / "home"), "SANDBOX_BROKER_TOKEN": token}
        (scratch / "berth.yaml").write_text(json.dumps({"pool": {"size": 0}, **config}))
        argv = [*wrapper, str(BUILD / "bin/berthd"), "--config", str(scratch / "berth.yaml"),
                "--listen", "127.0.0.1:0"]
        # In its own session, so that after Ctrl-C it is still there to remove the sandboxes.
        broker = Broker(lambda: subprocess.Popen(argv, env=env, text=True, stdout=subprocess.PIPE,
                                                 stderr=log, start_new_session=True),
                        scratch / "home", token)
        with ExitStack() as stack:
            for step in broker.stop, broker.remove_all, broker.reconnect:
                stack.callback(step)
            yield broker
