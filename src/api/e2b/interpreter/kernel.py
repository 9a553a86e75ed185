"""What all kernels share: a process group, its standard output and error, and its death."""
from __future__ import annotations

import codecs
import os
import select
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Optional

from protocol import END, Event, output

FOLDER = Path(__file__).resolve().parent
TICK_SECONDS = 0.05
START_SECONDS = 50  # less than the SDK waits for a reply


class KernelDied(Exception):
    pass


class OutputPipe:
    """Keeps its writing end open, so that reading never meets the end of the file."""

    def __init__(self, stream: str, resources: ExitStack) -> None:
        self.stream = stream
        self.reader, self.writer = os.pipe()
        resources.callback(os.close, self.reader)
        resources.callback(os.close, self.writer)
        os.set_blocking(self.reader, False)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def read(self) -> list[Event]:
        """Everything written so far: no pipe holds more than is asked for here."""
        try:
            text = self._decoder.decode(os.read(self.reader, 1 << 20))
        except BlockingIOError:
            return []
        return [output(self.stream, text)] if text else []


class Kernel(ABC):
    """Runs one piece of code at a time. Any thread may close it while another is polling."""

    seconds_between_interrupts = 1.0

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._resources = ExitStack()
        self._watched = select.poll()
        self._closed_because: Optional[str] = None
        self._count = 0

    @abstractmethod
    def _launch(self, cwd: str, scratch: Path) -> None:
        """Calls _spawn, and registers the descriptors that _receive reads with _watched."""

    @abstractmethod
    def _greet(self) -> None:
        """Repeated while the kernel starts, to make it answer with END."""

    @abstractmethod
    def _send(self, code: str, env: dict[str, str]) -> None:
        """Begins execution number _count."""

    @abstractmethod
    def _receive(self) -> list[Event]:
        """What has arrived, without waiting. END follows the last event of an execution."""

    def _interrupt(self) -> None:
        self._signal(signal.SIGINT)

    def start(self, cwd: str) -> Kernel:
        try:
            scratch = tempfile.mkdtemp(prefix="k", dir=FOLDER)
            self._resources.callback(shutil.rmtree, scratch, ignore_errors=True)
            self._launch(cwd, Path(scratch))
            self._await_greeting()
        except BaseException:
            self._resources.close()
            raise
        return self

    def submit(self, code: str, env: dict[str, str]) -> int:
        """Returns the number of the execution."""
        self.discard_output()
        with self._lock, suppress(ConnectionError):  # the next poll reports a death
            self._count += 1
            if self._closed_because is None:
                self._send(code, env)
        return self._count

    def poll(self, wait_seconds: float = TICK_SECONDS) -> list[Event]:
        with self._lock:
            if self._closed_because is not None:
                raise KernelDied(self._closed_because)
            # Look for the death first and for output last, so that neither end loses any.
            death = self.cause_of_death()
            messages = self._receive()
            events = [event for pipe in self._pipes for event in pipe.read()] + messages
            if death:
                self._closed_because = death
                self._resources.close()
            elif not events:
                self._watched.poll(wait_seconds * 1000)
            return events

    def discard_output(self) -> None:
        """Keeps background work from blocking on output that belongs to no execution."""
        with suppress(KernelDied):
            self.poll(0)

    def interrupt(self) -> None:
        with self._lock, suppress(ConnectionError):
            if self._closed_because is None:
                self._interrupt()

    def cause_of_death(self) -> Optional[str]:
        if self._closed_because is not None:
            return self._closed_because
        status = self._process.poll()
        if status is None:
            return None
        if status >= 0:
            return f"the kernel exited with status {status}"
        hint = ", perhaps for lack of memory" if -status == signal.SIGKILL else ""
        return f"the kernel was killed by signal {-status}{hint}"

    def close(self, reason: str) -> None:
        if self._closed_because is None:
            self._closed_because = reason
            self._signal(signal.SIGKILL)  # frees a thread that is stuck sending to it
            with self._lock:
                self._resources.close()

    def _spawn(self, argv: list[str], cwd: str, **options: Any) -> None:
        stdout, stderr = self._pipes = [
            OutputPipe(stream, self._resources) for stream in ("stdout", "stderr")]
        for pipe in self._pipes:
            self._watched.register(pipe.reader, select.POLLIN)
        options.setdefault("stdin", subprocess.DEVNULL)
        self._process = subprocess.Popen(argv, cwd=cwd, stdout=stdout.writer, stderr=stderr.writer,
                                         start_new_session=True, **options)
        self._resources.callback(self._process.wait)
        self._resources.callback(self._signal, signal.SIGKILL)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def _await_greeting(self) -> None:
        complaints = ""
        deadline = time.monotonic() + START_SECONDS
        try:
            while time.monotonic() < deadline:
                self._greet()
                events = self.poll()
                if END in events:
                    return
                complaints += "".join(event.get("text", "") for event in events)
            raise KernelDied(f"it did not answer within {START_SECONDS} s")
        except KernelDied as cause:
            raise KernelDied(f"{cause}\n{complaints[-2000:]}") from None
