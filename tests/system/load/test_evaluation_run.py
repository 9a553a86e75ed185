"""Many rollouts from a few snapshots. Some misbehave, and berthd is killed three times."""

import collections
import dataclasses
import http.client
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import needs
from support.client import Problem
from support.sandbox import Sandbox, ending
from support.wait import DEADLINE, until_empty

pytestmark = pytest.mark.native

KILLS = 3
MIB = 1 << 20
SETTINGS = {"memoryMib": 64, "cpuCores": 0.5}
NO_ANSWER = (OSError, http.client.HTTPException)


@dataclasses.dataclass
class Size:
    rollouts: int
    at_once: int
    commands: int


@dataclasses.dataclass
class Mischief:
    script: str
    is_as_expected: callable
    timeout_ms: int = 120_000


MISCHIEFS = {
    "loops": Mischief("while :; do :; done", lambda result: result["reason"] == "timed_out", 500),
    "eats memory": Mischief("tail /dev/zero", lambda result: result["reason"] == "out_of_memory"),
    "floods": Mischief("yes | head -c 100000000", lambda result: result["stdoutTruncated"]),
    "fills its disk": Mischief("head -c 200000000 /dev/zero > /tmp/fill; rm /tmp/fill",
                               lambda result: "No space left" in result["stderr"]),
    "leaves daemons": Mischief("for n in 1 2 3; do (setsid sleep 3000 &); done",
                               lambda result: ending(result) == ("exited", 0)),
}
ROLES = [*MISCHIEFS, None, None, None]


class Crashes:
    """Kills and restarts the broker at even steps of the run's progress."""

    def __init__(self, broker, calls):
        self._broker = broker
        self._due = [calls * part // (KILLS + 1) for part in range(1, KILLS + 1)]
        self._lock = threading.Lock()
        self._calls = 0
        self.count = 0

    def before_call(self):
        """Waits for a restart under way. Returns how many there have been."""
        with self._lock:
            self._calls += 1
            if self._calls in self._due:
                self.count += 1
                self._broker.restart(signal.SIGKILL)
            return self.count


class Rollout:
    def __init__(self, number, origins, crashes):
        self.name = f"rollout-{number}"
        self.role = ROLES[number % len(ROLES)]
        self.tally = collections.Counter()
        self._original, self._snapshot = origins[self.role == "fills its disk"]
        self._crashes = crashes

    def _attempt(self, call):
        """None if a crash took the answer, which nothing else may."""
        crashes = self._crashes.before_call()
        try:
            return call()
        except NO_ANSWER:
            assert self._crashes.count > crashes, "no answer, from a broker that was not killed"
            self.tally["answers lost"] += 1
            return None

    def _insist(self, call):
        """For a call that is safe to repeat."""
        while (answer := self._attempt(call)) is None:
            pass
        return answer

    def _fork(self):
        api = self._original.api
        request = {"names": [self.name], "snapshot": self._snapshot}
        reply = self._insist(lambda: api.request("POST", f"{self._original.url}/fork", body=request,
                                                 headers={"Idempotency-Key": self.name}))
        sandbox = Sandbox(api, reply.json["items"][0])
        api.sandbox_ids.add(sandbox.id)
        return sandbox

    def _misbehave(self, sandbox):
        mischief = MISCHIEFS[self.role]
        result = self._insist(lambda: sandbox.exec(mischief.script, timeoutMs=mischief.timeout_ms))
        assert mischief.is_as_expected(result), (self.role, str(result)[-500:])
        self.tally[self.role] += 1

    def _remove(self, sandbox):
        try:
            sandbox.remove()
        except Problem as problem:
            if problem.document["code"] != "sandbox_not_found":
                raise
        return True

    def play(self, commands):
        sandbox = self._fork()
        lines = [f"{self.name}/{number}" for number in range(commands)]
        answered = []
        for line in lines:
            if self._attempt(lambda: sandbox.run(f"echo {line} >> log")) is not None:
                answered.append(line)
            if self.role and line == lines[commands // 2]:
                self._misbehave(sandbox)

        first, *ran = self._insist(lambda: sandbox.read("log")).decode().split()
        assert first == "original"
        assert len(ran) == len(set(ran)), "a command ran twice"
        assert set(answered) <= set(ran) <= set(lines)
        self._insist(lambda: self._remove(sandbox))
        return self.tally + collections.Counter(commands=len(ran))


def origin(api, **settings):
    original = api.create(settings={**SETTINGS, **settings})
    original.run("mkdir src; for n in $(seq 200); do seq $n > src/$n; done; echo original > log")
    return original, original.snapshot()["id"]


def test_an_evaluation_run(broker, api, full):
    needs.root()
    size = Size(512, 128, 58) if full else Size(48, 16, 12)
    origins = [origin(api), origin(api, diskMib=32)]
    crashes = Crashes(broker, size.rollouts * size.commands)
    began = time.monotonic()
    with api.patient(), ThreadPoolExecutor(size.at_once) as clients:
        tallies = clients.map(lambda number: Rollout(number, origins, crashes).play(size.commands),
                              range(size.rollouts), timeout=60 * DEADLINE)
        tally = sum(tallies, collections.Counter())
    print(f"{size} in {time.monotonic() - began:.0f} s: {dict(tally)}", file=sys.stderr)

    assert crashes.count == KILLS and all(tally[role] for role in MISCHIEFS)
    assert [original.read("log") for original, _ in origins] == [b"original\n"] * 2
    assert len(api.names()) == len(origins)
    api.remove_everything()
    until_empty(broker.leftovers, "left behind")
