"""Timing berth and a peer under the same conditions, and the results."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


class Unavailable(Exception):
    """This benchmark cannot run here, for the reason given."""


@dataclass
class Contender:
    name: str
    action: Callable[[], object]
    tidy: Callable[[], object] = lambda: None  # After each sample, and not timed.


@dataclass
class Timing:
    name: str
    samples: int
    median_ms: float
    p99_ms: float  # By nearest rank, so the slowest when there are under 100 samples.


@dataclass
class Result:
    measure: str
    value: float
    unit: str
    reach: float | None = None  # The most that `value` should be.
    timings: tuple[Timing, ...] = ()

    @property
    def met(self) -> bool | None:
        return None if self.reach is None else self.value <= self.reach


def summarise(name: str, samples: list[float]) -> Timing:
    p99 = sorted(samples)[math.ceil(0.99 * len(samples)) - 1]
    return Timing(name, len(samples), statistics.median(samples), p99)


def compare(measure: str, ours: Contender, peer: Contender, *,
            reach: float, rounds: int, settle_seconds: float) -> Result:
    """The ratio of the medians, from samples taken in turn.

    The kernel tears namespaces, cgroups and files down after their process has gone. The pause
    before each sample keeps that work from being charged to whoever comes next.
    """
    contenders = ours, peer
    samples: tuple[list[float], list[float]] = [], []
    warm_up = math.ceil(rounds / 10)
    for round_number in range(-warm_up, rounds):
        for index in (0, 1) if round_number % 2 else (1, 0):
            time.sleep(settle_seconds)
            start = time.perf_counter()
            contenders[index].action()
            elapsed = time.perf_counter() - start
            contenders[index].tidy()
            if round_number >= 0:
                samples[index].append(elapsed * 1000)
    timings = summarise(ours.name, samples[0]), summarise(peer.name, samples[1])
    return Result(measure, timings[0].median_ms / timings[1].median_ms, "x", reach, timings)
