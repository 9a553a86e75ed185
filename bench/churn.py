"""Many clients that each create a sandbox, run `true` and destroy it, again and again."""

import itertools
import os
import selectors
import socket
import time
from collections.abc import Generator
from contextlib import ExitStack

from . import peers, process
from .broker import Broker, running_broker, scratch_folder
from .measure import Result, summarise

CLIENTS = 50
Client = Generator[bytes, bytes, None]  # Gives requests, and is sent their replies.


def client(broker: Broker, number: int, until: float, samples: list[float]) -> Client:
    for round_number in itertools.count():
        began, name = time.perf_counter(), f"churn-{number}-{round_number}"
        if began >= until:
            return
        yield broker.encode("POST", "/v1/sandboxes", {"name": name})
        result = yield broker.encode("POST", f"/v1/sandboxes/{name}/exec", {"argv": ["true"]})
        if b'"exitCode":0' not in result:
            raise RuntimeError(f"`true` failed: {result!r}")
        yield broker.encode("DELETE", f"/v1/sandboxes/{name}")
        samples.append((time.perf_counter() - began) * 1000)


def is_whole(reply: bytes) -> bool:
    head, blank, body = reply.partition(b"\r\n\r\n")
    length = head.lower().partition(b"content-length:")[2].partition(b"\r")[0]
    if blank and not head.startswith(b"HTTP/1.1 2"):
        raise RuntimeError(reply.decode())
    return bool(blank) and len(body) >= int(length or 0)


def through_berth(broker: Broker, seconds: float) -> list[float]:
    """On one thread, so that the clients take little of the processors."""
    samples: list[float] = []
    until = time.perf_counter() + seconds
    with selectors.DefaultSelector() as selector, ExitStack() as stack:
        for number in range(CLIENTS):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", broker.port)))
            steps = client(broker, number, until, samples)
            connection.sendall(next(steps))
            selector.register(connection, selectors.EVENT_READ, (connection, steps, bytearray()))
        while selector.get_map():
            for key, _ in selector.select():
                connection, steps, reply = key.data
                if not (piece := connection.recv(65536)):
                    raise RuntimeError("berthd closed the connection")
                reply += piece
                if not is_whole(reply):
                    continue
                try:
                    connection.sendall(steps.send(bytes(reply)))
                except StopIteration:
                    selector.unregister(connection)
                reply.clear()
    return samples


def through_runc(command: list[str], seconds: float) -> list[float]:
    samples: list[float] = []
    began: dict[int, float] = {}
    names = (f"runc-bench-{os.getpid()}-{number}" for number in itertools.count())
    until = time.perf_counter() + seconds
    while began or time.perf_counter() < until:
        while len(began) < CLIENTS and (now := time.perf_counter()) < until:
            began[process.spawn([*command, next(names)])] = now
        pid, status = os.wait()
        if status != 0 or pid not in began:
            raise RuntimeError(f"runc or berthd ended with the status {status}")
        samples.append((time.perf_counter() - began.pop(pid)) * 1000)
    return samples


def churn(quick: bool) -> list[Result]:
    """With the default pool. Each side's time runs until its last client has finished."""
    seconds = 2 if quick else 60
    with running_broker(pool={}) as broker, scratch_folder() as bundle:
        command = peers.runc_command(bundle, broker.create()["settings"])
        began = time.perf_counter()
        ours = summarise("berth", through_berth(broker, seconds))
        our_rate = ours.samples / (time.perf_counter() - began)
        time.sleep(seconds / 10)  # While the kernel frees the last namespaces.
        began = time.perf_counter()
        theirs = summarise("runc run", through_runc(command, seconds))
        their_rate = theirs.samples / (time.perf_counter() - began)
    return [Result(f"create, exec and destroy, {CLIENTS} at once", our_rate, "a second"),
            Result("  runc", their_rate, "a second"),
            Result("  create, exec and destroy, under load", their_rate / our_rate, "x", 1 / 3,
                   (ours, theirs)),
            Result("  99th percentile against the median", ours.p99_ms / ours.median_ms, "x", 3)]
