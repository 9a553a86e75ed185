"""A context is a queue of executions in front of a kernel, which is replaced if it dies."""
import math
import os
import queue
import threading
import time
import uuid
from contextlib import suppress
from http import HTTPStatus
from typing import Optional

import languages
from kernel import TICK_SECONDS, Kernel, KernelDied
from protocol import END, Event, Refusal, bad_request, error, output

MAX_CONTEXTS = 32
INTERRUPT_GRACE_SECONDS = 10
IDLE_TICK_SECONDS = 0.5


def not_found(context_id: str) -> Refusal:
    return Refusal(HTTPStatus.NOT_FOUND, f"context {context_id} not found")


class Execution:
    """Carries events from a context's thread to a request's, at the pace of the client."""

    def __init__(self, code: str, env: dict[str, str]) -> None:
        self.code = code
        self.env = env
        self.abandoned = False
        self._events: queue.Queue[Event] = queue.Queue(maxsize=16)

    def abandon(self) -> None:
        self.abandoned = True

    def emit(self, event: Event) -> None:
        while not self.abandoned:
            with suppress(queue.Full):
                return self._events.put(event, timeout=TICK_SECONDS)

    def next_event(self) -> Optional[Event]:
        try:
            return self._events.get(timeout=TICK_SECONDS)
        except queue.Empty:
            return None


class Context:
    def __init__(self, language: languages.Language, cwd: str) -> None:
        self.id = str(uuid.uuid4())
        self._language = language
        self._cwd = cwd
        self._executions: queue.Queue[Execution] = queue.Queue()
        self._lock = threading.RLock()  # for the members below
        self._kernel: Optional[Kernel] = None
        self._worker: Optional[threading.Thread] = None
        self._closed = False
        self._unreported_death: Optional[str] = None

    def describe(self) -> dict[str, str]:
        return {"id": self.id, "language": self._language.name, "cwd": self._cwd}

    def start(self) -> Kernel:
        """The running kernel, which is launched if there is none."""
        with self._lock:
            if self._closed:
                raise not_found(self.id)
            if self._kernel and (death := self._kernel.cause_of_death()):
                self._unreported_death = death
                self._stop()
            if not self._kernel:
                self._kernel = self._language.launch(self._cwd)
            return self._kernel

    def submit(self, execution: Execution) -> None:
        if execution.env and not self._language.takes_env:
            raise bad_request(f"{self._language.name} takes no envs for one execution; "
                              "set them when you create the sandbox")
        with self._lock:
            self.start()
            self._executions.put(execution)
            if not self._worker:
                self._worker = threading.Thread(target=self._work, daemon=True)
                self._worker.start()

    def restart(self) -> None:
        with self._lock:
            self._stop("the context was restarted")
            self.start()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop("the context was removed")

    def _stop(self, reason: str = "") -> None:
        if self._kernel:
            self._kernel.close(reason)
            self._kernel = None

    def _work(self) -> None:
        while not (self._closed and self._executions.empty()):
            try:
                execution = self._executions.get(timeout=IDLE_TICK_SECONDS)
            except queue.Empty:
                if kernel := self._kernel:
                    kernel.discard_output()
                continue
            try:
                if not execution.abandoned:
                    self._run(execution)
            except Exception as failure:
                execution.emit(error("ContextError", str(failure)))
            execution.emit(END)

    def _run(self, execution: Execution) -> None:
        with self._lock:
            kernel = self.start()
            death, self._unreported_death = self._unreported_death, None
        if death:
            execution.emit(output("stderr", f"The context lost its state: {death}.\n"))
        try:
            count = kernel.submit(execution.code, execution.env)
            execution.emit({"type": "number_of_executions", "execution_count": count})
            relay(kernel, execution)
        except KernelDied as cause:
            with self._lock:
                if kernel is self._kernel and not execution.abandoned:
                    self._stop()
            execution.emit(error("KernelDied", f"{cause}; its state is lost"))


def relay(kernel: Kernel, execution: Execution) -> None:
    """Passes events on until the code ends, and makes it end once nobody is listening."""
    next_interrupt, deadline = 0.0, math.inf
    while True:
        for event in kernel.poll():
            if event == END:
                return
            execution.emit(event)
        now = time.monotonic()
        if now >= deadline:
            kernel.close("the kernel was killed because it could not be interrupted")
        elif execution.abandoned and now >= next_interrupt:
            kernel.interrupt()
            next_interrupt = now + kernel.seconds_between_interrupts
            deadline = min(deadline, now + INTERRUPT_GRACE_SECONDS)


class Contexts:
    def __init__(self, home: str) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._by_id: dict[str, Context] = {}
        self._default_ids: dict[str, str] = {}
        # E2B lists these from the start. Their kernels wait for the first execution.
        for name in "python", "javascript":
            with suppress(Refusal):
                self.default(name)

    def all(self) -> list[Context]:
        with self._lock:
            return list(self._by_id.values())

    def find(self, context_id: str) -> Context:
        if context := self._by_id.get(context_id):
            return context
        raise not_found(context_id)

    def default(self, language_name: Optional[str]) -> Context:
        name = languages.canonical_name(language_name)
        with self._lock:
            if self._default_ids.get(name) not in self._by_id:
                context = Context(languages.find(name), self._home)
                self._by_id[context.id] = context
                self._default_ids[name] = context.id
            return self._by_id[self._default_ids[name]]

    def create(self, language_name: Optional[str], cwd: Optional[str]) -> Context:
        cwd = os.path.normpath(os.path.join(self._home, cwd or "."))
        if not (os.path.isdir(cwd) and os.access(cwd, os.X_OK)):
            raise bad_request(f"cwd {cwd} is not a directory that this user may enter")
        context = Context(languages.find(languages.canonical_name(language_name)), cwd)
        with self._lock:
            if len(self._by_id.keys() - self._default_ids.values()) >= MAX_CONTEXTS:
                raise Refusal(HTTPStatus.TOO_MANY_REQUESTS,
                              f"a sandbox may create {MAX_CONTEXTS} contexts; remove one first")
            self._by_id[context.id] = context
        try:
            context.start()
        except Refusal:
            self.remove(context.id)
            raise
        return context

    def remove(self, context_id: str) -> None:
        with self._lock:
            context = self.find(context_id)
            del self._by_id[context_id]
        context.close()
