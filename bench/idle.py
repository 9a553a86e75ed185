"""What a sandbox costs in memory while it does nothing."""

import mmap
import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from . import process
from .broker import running_broker
from .measure import Result, Unavailable


def pss_mib(pids: Iterable[int]) -> float:
    return sum(process.proc_mib(f"{pid}/smaps_rollup", "Pss") for pid in pids)


def settled_free_mib() -> tuple[float, float]:
    """MemAvailable, and the free pages that it leaves out because a processor holds them.

    Those can be hundreds of MiB and are used first, so MemAvailable alone may not fall at all.
    """
    time.sleep(2)  # The kernel folds its per-processor counters in once a second.
    pages = sum(map(int, re.findall(r"count: +(\d+)", Path("/proc/zoneinfo").read_text())))
    return process.proc_mib("meminfo", "MemAvailable"), pages * mmap.PAGESIZE / (1 << 20)


def guests(sandbox_ids: set[str]) -> list[int]:
    pids = [pid for pid, argv in process.command_lines()
            if argv[0].endswith("berth-guest") and not sandbox_ids.isdisjoint(argv)]
    if len(pids) < len(sandbox_ids):
        raise RuntimeError(f"found {len(pids)} guests for {len(sandbox_ids)} sandboxes")
    return pids


def idle(quick: bool) -> list[Result]:
    if os.geteuid() != 0:
        raise Unavailable("only root can read a guest's memory map")
    count = 10 if quick else 100
    with running_broker() as broker:
        # What the broker sets up once, on first use, is no sandbox's share.
        broker.start_sandbox()
        broker.remove_all()
        available_before, held_before = settled_free_mib()
        broker_pids = [broker.pid, *process.children(broker.pid)]
        broker_before = pss_mib(broker_pids)

        ids = {broker.start_sandbox()["id"] for _ in range(count)}
        available, held = settled_free_mib()
        fall = (available_before - available) / count
        guest = pss_mib(guests(ids)) / count
        share = (pss_mib(broker_pids) - broker_before) / count
    return [
        Result(f"an idle sandbox, one of {count}: PSS", guest + share, "MiB", reach=1.5),
        Result("  of which the guest", guest, "MiB"),
        Result("  of which berthd and the launcher", share, "MiB"),
        Result("an idle sandbox: fall in MemAvailable", fall, "MiB"),
        Result("  counting per-processor free lists", fall + (held_before - held) / count, "MiB"),
    ]
