"""Timing berth and a peer under the same conditions, and the results."""

import math
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace


class Unavailable(Exception):
    """This benchmark cannot run here, for the reason given."""


@dataclass
class Contender:
    name: str
    action: Callable[[], object]
    tidy: Callable[[], object] = lambda: None  # After each sample, and not timed.
    prepare: Callable[[], object] = lambda: None  # Before each sample, and not timed.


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


def time_in_turn(*contenders: Contender, rounds: int, settle_seconds: float) -> list[Timing]:
    """Takes one sample of each in every round, and a different one goes first each time.

    The kernel tears namespaces, cgroups and files down after their process has gone. The pause
    before each sample keeps that work from being charged to whoever comes next.
    """
    samples: list[list[float]] = [[] for _ in contenders]
    warm_up = math.ceil(rounds / 10)
    for round_number in range(-warm_up, rounds):
        for place in range(len(contenders)):
            index = (round_number + place) % len(contenders)
            contenders[index].prepare()
            time.sleep(settle_seconds)
            start = time.perf_counter()
            contenders[index].action()
            elapsed = time.perf_counter() - start
            contenders[index].tidy()
            if round_number >= 0:
                samples[index].append(elapsed * 1000)
    return [summarise(contender.name, taken) for contender, taken in zip(contenders, samples)]


def time_on_quiet_disk(*contenders: Contender, rounds: int) -> list[Timing]:
    """Syncs before each sample, so that nobody's fsync waits for another's dirty pages."""
    def synced(contender: Contender) -> Contender:
        def prepare() -> None:
            contender.prepare()
            os.sync()

        return replace(contender, prepare=prepare)

    return time_in_turn(*map(synced, contenders), rounds=rounds, settle_seconds=0.2)


def ratio(measure: str, ours: Timing, peer: Timing, *, reach: float | None = None,
          work: float = 1) -> Result:
    """Of the medians, where `ours` does `work` times as much as `peer`."""
    return Result(measure, ours.median_ms / peer.median_ms / work, "x", reach, (ours, peer))


def compare(measure: str, ours: Contender, peer: Contender, *,
            reach: float, rounds: int, settle_seconds: float) -> Result:
    timings = time_in_turn(ours, peer, rounds=rounds, settle_seconds=settle_seconds)
    return ratio(measure, *timings, reach=reach)
