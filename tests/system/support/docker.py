"""A Docker engine of the tests' own."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from support import host, needs, programs
from support.client import read_to_end
from support.wait import DEADLINE, until

SCRIPT = programs.REPOSITORY / "scripts/lib/private-dockerd"
PATIENCE = 300

# A runtime that berth knows nothing of. It notes its arguments, and leaves the work to runc.
OTHER_RUNTIME = "other"


class Engine:
    """Its containers' processes are among `host.descendants()`, and its own are not."""

    def __init__(self, disk=None):
        """With a `Disk`, it keeps its volumes there."""
        needs.root()
        needs.programs("dockerd", "docker", "runc", "ip", "unshare", "nsenter")
        self.folder = Path(tempfile.mkdtemp(prefix="berth-docker-"))
        self.folder.chmod(0o711)
        self.socket = self.folder / "docker.sock"
        self.url = f"unix://{self.socket}"
        self._log = self.folder / "log"
        self._pids = set()
        runtime = self.folder / OTHER_RUNTIME
        runtime.write_text('#!/bin/sh\necho "$@" >> "$0.calls"\nexec runc "$@"\n')
        runtime.chmod(0o755)
        runtime.with_suffix(".calls").touch()
        if disk:
            (disk.files / "volumes").mkdir()
            (self.folder / "volumes").symlink_to(disk.mount_point / "volumes")
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [*(disk.wrapper if disk else ()), SCRIPT, self.folder,
                 "--add-runtime", f"{OTHER_RUNTIME}={runtime}"],
                env={"PATH": programs.SYSTEM_PATH}, start_new_session=True,
                stdin=subprocess.PIPE, stdout=log, stderr=log)

    def wait_until_ready(self):
        def is_ready():
            with contextlib.suppress(OSError):
                return self.get("/version")

        until(lambda: self._process.poll() is not None or is_ready(), "dockerd answers")
        needs.that(self._process.poll() is None, f"dockerd ended:\n{self._log.read_text()}")
        family = host.descendants(self._process.pid)
        self.pid = next(each.pid for each in family if each.program == "dockerd")
        self._pids = {self._process.pid, *(each.pid for each in family)}
        host.SERVICES.update(self._pids)

    def close(self):
        self._process.stdin.close()
        self._process.wait(PATIENCE)
        host.SERVICES.difference_update(self._pids)
        shutil.rmtree(self.folder)

    def __call__(self, *args, **options):
        """The output of a `docker` command that must succeed."""
        result = subprocess.run(
            ["docker", *map(str, args)], capture_output=True, timeout=PATIENCE, **options,
            env={"PATH": os.environ["PATH"], "HOME": str(self.folder), "DOCKER_HOST": self.url})
        assert result.returncode == 0, result.stderr
        return result.stdout.decode().strip()

    def _connect(self):
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(DEADLINE)
            connection.connect(str(self.socket))
        except OSError:
            connection.close()
            raise
        return connection

    def get(self, path):
        with contextlib.closing(http.client.HTTPConnection("docker")) as connection:
            connection.sock = self._connect()
            connection.request("GET", path)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return json.load(response)

    def in_its_network(self, *argv):
        """A command line that runs where the engine's bridges are: on what containers call the
        host."""
        return ["nsenter", f"--net=/proc/{self.pid}/ns/net", *argv]

    def other_runtime_calls(self):
        return (self.folder / f"{OTHER_RUNTIME}.calls").read_text()

    def inspect(self, sandbox):
        return self.get(f"/containers/{container(sandbox)}/json")

    def write_to_stdin(self, sandbox, data):
        """Returns once the engine has passed all of it on."""
        with self._connect() as connection:
            connection.sendall(f"POST /containers/{container(sandbox)}/attach?stream=1&stdin=1 "
                               "HTTP/1.1\r\nHost: docker\r\n\r\n".encode())
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            read_to_end(connection)

    def containers(self):
        return {each["Names"][0].lstrip("/") for each in self.get("/containers/json?all=1")}

    def volumes(self):
        return {each["Name"] for each in self.get("/volumes")["Volumes"] or ()}

    def volumes_of(self, sandbox):
        return {name for name in self.volumes() if name.startswith(f"{container(sandbox)}-")}

    def images(self):
        """Their tags, and the ids of those that have none."""
        return {name for each in self.get("/images/json")
                for name in set(each["RepoTags"] or ()) - {"<none>:<none>"} or [each["Id"]]}

    def census(self):
        return [(kind.__name__, name)
                for kind in (self.containers, self.volumes, self.images) for name in kind()]

    def keep_furnished_images(self):
        """Brokers that come later then find their work on those images done."""
        for name in self.images():
            if name.startswith("berth-boot:"):
                self("tag", name, "berth-boot:kept-" + name.rpartition("-")[2])


def container(sandbox):
    return f"berth-{sandbox.id}"


def no_engine(folder):
    """Variables that keep a broker away from any engine that this machine has."""
    return {"DOCKER_HOST": f"unix://{folder}/no-docker.sock"}
