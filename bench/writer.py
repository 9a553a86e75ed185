"""A sandbox that writes to a workspace of its own."""

import os
import subprocess
from contextlib import AbstractContextManager
from pathlib import Path

from .broker import Broker, running_broker

CHECKSUM = "find . -type f -exec cksum {} + | sort | cksum"


def broker_without_timers(**config: object) -> AbstractContextManager[Broker]:
    """Otherwise a commit on the timer, or a cached version, could do the work that is measured."""
    return running_broker(workspaces={"commit_interval": "24h", "gc_interval": "24h"},
                          version_cache={"max_size": 0}, **config)


def checksum(folder: Path) -> str:
    return subprocess.check_output(["sh", "-c", CHECKSUM], cwd=folder, text=True,
                                   env={"PATH": os.defpath, "LC_ALL": "C"})


class Writer:
    """The sandbox and the workspace are both called `name`."""

    def __init__(self, broker: Broker, name: str, **settings: int) -> None:
        self.broker = broker
        self.name = name
        self._settings = settings
        self._exists = False

    def start(self) -> None:
        """Returns once the workspace's files are there, and a first command has run."""
        self.broker.request("POST", "/v1/sandboxes", {
            "name": self.name, "workspace": self.name, "settings": self._settings})
        self._exists = True
        self.broker.execute(self.name, "true")

    def stop(self) -> None:
        self.broker.reconnect()
        self.broker.request("DELETE", f"/v1/sandboxes/{self.name}")

    def start_empty(self) -> None:
        """Workspaces share no stored bytes, so the next commit has to store everything."""
        self.broker.reconnect()
        if self._exists:
            self.stop()
            self.broker.request("DELETE", f"/v1/workspaces/{self.name}")
        self.start()

    def shell(self, script: str, **streams: int) -> None:
        self.broker.cli("exec", self.name, *(["-i"] if streams else []), "--", "sh", "-c", script,
                        **streams)
        self.broker.reconnect()

    def unpack(self, archive: Path, folder: str = ".") -> None:
        with open(archive, "rb") as source:
            self.shell(f"mkdir -p {folder} && tar -xf - -C {folder}", stdin=source.fileno())

    def commit(self, *, changed: bool = True) -> None:
        report = self.broker.request("POST", f"/v1/sandboxes/{self.name}/checkpoint")
        if report["changed"] != changed:
            raise RuntimeError(f"expected {'a' if changed else 'no'} new version: {report}")

    def commit_nothing(self) -> None:
        self.commit(changed=False)

    def checksum(self) -> str:
        self.broker.reconnect()
        return self.broker.execute(self.name, "env", "LC_ALL=C", "sh", "-c", CHECKSUM)

    def expect(self, expected: str) -> None:
        if self.checksum() != expected:
            raise RuntimeError(f"the files in {self.name} are not those that were saved")
