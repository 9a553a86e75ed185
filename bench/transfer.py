"""Moving a large file in and out, against a plain pipe between files on the same disk."""

import os
import subprocess
from pathlib import Path

from . import peers, process
from .broker import Broker, running_broker, scratch_folder
from .measure import Contender, Result, compare

INSIDE = "/workspace/data"


def checksum(path: Path) -> list[str]:
    return subprocess.check_output(["cksum", path], text=True).split()[:2]


class Copier:
    """The ways to copy `source` into a new sandbox, and from there to `sink`."""

    def __init__(self, broker: Broker, source: Path, sink: Path) -> None:
        self.broker = broker
        self.source = source
        self.sink = sink
        self.name = broker.start_sandbox()["name"]
        self.expected = checksum(source)

    def cp_in(self) -> None:
        self.broker.cli("cp", str(self.source), f"{self.name}:{INSIDE}")

    def cp_out(self) -> None:
        self.broker.cli("cp", f"{self.name}:{INSIDE}", str(self.sink))

    def exec_in(self) -> None:
        with open(self.source, "rb") as source:
            self.broker.cli("exec", self.name, "-i", "--", "sh", "-c", f"cat > {INSIDE}",
                            stdin=source.fileno())

    def exec_out(self) -> None:
        with open(os.devnull, "rb") as nothing, open(self.sink, "wb") as sink:
            self.broker.cli("exec", self.name, "-i", "--", "cat", INSIDE,
                            stdin=nothing.fileno(), stdout=sink.fileno())

    # Each copy is checked, then deleted so that writing it back cannot slow the next sample.
    def discard_inside(self) -> None:
        self.broker.reconnect()
        report = self.broker.execute(self.name, "sh", "-c", f"cksum {INSIDE} && rm {INSIDE}")
        self._expect(report.split()[:2])

    def discard_sink(self) -> None:
        self._expect(checksum(self.sink))
        self.sink.unlink()

    def _expect(self, found: list[str]) -> None:
        if found != self.expected:
            raise RuntimeError(f"the copy's checksum and size are {found}, not {self.expected}")


def one_way(command: str, direction: str, source: Path, rounds: int) -> list[Result]:
    """Uses a new broker, so that the peak of its memory is this way's alone."""
    sink = source.with_name("sink")
    with running_broker() as broker:
        copier = Copier(broker, source, sink)
        resident_before = process.proc_mib(f"{broker.pid}/status", "VmRSS")
        if direction == "in":
            action = copier.cp_in if command == "cp" else copier.exec_in
            ours = Contender("berth", action, tidy=copier.discard_inside)
        else:
            copier.cp_in()
            action = copier.cp_out if command == "cp" else copier.exec_out
            ours = Contender("berth", action, tidy=copier.discard_sink)
        os.sync()
        pipe = Contender("cat | cat", lambda: peers.pipe(source, sink), tidy=copier.discard_sink)
        measure = f"{source.stat().st_size >> 20} MiB {direction}, `berth {command}`"
        speed = compare(measure, ours, pipe, reach=2, rounds=rounds, settle_seconds=0.2)
        growth = process.proc_mib(f"{broker.pid}/status", "VmHWM") - resident_before
    return [speed, Result("  berthd's peak growth", growth, "MiB", reach=32)]


def transfer(quick: bool) -> list[Result]:
    with scratch_folder() as scratch:
        source = scratch / "source"
        with open(source, "wb") as file:
            for _ in range(64 if quick else 1024):
                file.write(os.urandom(1 << 20))
        return [result for command in ("cp", "exec -i") for direction in ("in", "out")
                for result in one_way(command, direction, source, rounds=1 if quick else 7)]
