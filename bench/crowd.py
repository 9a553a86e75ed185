"""What 1,000 sandboxes cost while they do nothing, and how much they slow the next."""

import os
import time

from . import process
from .broker import Broker, running_broker
from .capacity import for_each, run_true, start
from .latency import SANDBOX_SETTLE_SECONDS
from .lifecycle import cold_create
from .measure import Contender, Result, Timing, Unavailable, compare, ratio, time_in_turn


def pss_mib(pids: list[int]) -> float:
    return sum(process.proc_mib(f"{pid}/smaps_rollup", "Pss") for pid in pids)


def cpu_seconds(pids: list[int]) -> float:
    """Of all their threads, to the nanosecond."""
    return sum(time.clock_gettime((~pid << 3) | 2) for pid in pids)


def settled_free_mib() -> float:
    """MemAvailable, and the free pages that it leaves out because a processor holds them."""
    time.sleep(2)  # The kernel folds its per-processor counters in once a second.
    with open("/proc/zoneinfo") as zones:
        pages = sum(int(line.split()[1]) for line in zones if line.split()[:1] == ["count:"])
    return process.proc_mib("meminfo", "MemAvailable") + pages * os.sysconf("SC_PAGESIZE") / 2**20


def processes_of(broker: Broker) -> list[int]:
    """berthd, its launcher, the guests, and the supervisor that each of those keeps."""
    def family(pid: int) -> list[int]:
        return [pid, *(each for child in process.children(pid) for each in family(child))]

    return family(broker.pid)


def slowdown(crowded: Broker, empty: Broker, earlier: Timing, rounds: int) -> list[Result]:
    def warm_exec(title: str, broker: Broker) -> Contender:
        name = broker.start_sandbox()["name"]
        return Contender(title, lambda: broker.execute(name, "true"))

    crowded.reconnect()
    empty.reconnect()
    among, beside = time_in_turn(cold_create(crowded, "crowded"), cold_create(empty, "empty"),
                                 rounds=rounds, settle_seconds=SANDBOX_SETTLE_SECONDS)
    return [ratio("  a create on a crowded broker", among, beside, reach=1.25),
            ratio("  the same, against the host before it was crowded", among, earlier, reach=1.25),
            compare("  an exec on a crowded broker", warm_exec("crowded", crowded),
                    warm_exec("empty", empty), reach=1.25, rounds=10 * rounds,
                    settle_seconds=0.002)]


def crowd(quick: bool) -> list[Result]:
    if os.geteuid() != 0:
        raise Unavailable("only root can read a guest's memory map")
    names = [f"held-{number}" for number in range(20 if quick else 1000)]
    with running_broker() as broker, running_broker() as empty:
        # What a broker sets up once, on first use, is no sandbox's share.
        for each in broker, empty:
            each.start_sandbox()
            each.remove_all()
        rounds = 10 if quick else 100
        [earlier] = time_in_turn(cold_create(empty, "empty host"), rounds=rounds,
                                 settle_seconds=SANDBOX_SETTLE_SECONDS)
        free_before, pss_before = settled_free_mib(), pss_mib(processes_of(broker))
        for_each(broker, names, start)
        # The first round of commits follows their commands. Two rounds of heartbeats come next.
        time.sleep(1 if quick else 35)
        pids = processes_of(broker)
        if len(pids) < len(names):
            raise RuntimeError(f"found {len(pids)} processes for {len(names)} sandboxes")
        memory = (free_before - settled_free_mib()) / len(names)
        pss = (pss_mib(pids) - pss_before) / len(names)
        seconds, before = 1 if quick else 60, cpu_seconds(pids)
        time.sleep(seconds)
        idle_share = (cpu_seconds(pids) - before) / seconds
        slowed = slowdown(broker, empty, earlier, rounds)

        began = time.perf_counter()
        broker.restart()
        adopted = broker.request("GET", "/v1/status")["running"]
        for_each(broker, names, run_true)
        restarting = time.perf_counter() - began
        if adopted < len(names):
            raise RuntimeError(f"only {adopted} sandboxes were adopted")
    return [Result(f"{len(names):,} running sandboxes: PSS of each", pss, "MiB", reach=1),
            Result("  memory for each, with the kernel's", memory, "MiB"),
            Result("  share of a core, of all while they idle", idle_share * 100, "%", reach=2),
            *slowed,
            Result("  a restart, and then a command in each", restarting, "s", reach=5)]
