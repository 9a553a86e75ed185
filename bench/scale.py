"""How commits grow with the number of files, and with the size of one."""

import shlex
from pathlib import Path

from . import process
from .broker import Broker, scratch_folder
from .measure import Contender, Result, ratio, time_on_quiet_disk
from .node_modules import Tree
from .writer import Writer, broker_without_timers

TIMES = 10
MIB = 1 << 20
# The page cache counts against a sandbox's memory, and the larger case must fit too.
MEMORY_MIB = 8192
# A host may reclaim idle pages, and the larger case's are idle for longer. So both read the disk.
EVICT = """
import os
os.sync()
for folder, _, names in os.walk("."):
    for name in names:
        file = os.open(f"{folder}/{name}", os.O_RDONLY)
        os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(file)
"""


def peak_memory(writer: Writer) -> Result:
    """Since the broker started, and after it has also restored the files to a new sandbox."""
    expected = writer.checksum()
    writer.stop()
    writer.start()
    writer.expect(expected)
    peak = process.proc_mib(f"{writer.broker.pid}/status", "VmHWM")
    return Result("  berthd's peak RSS, with a hydrate", peak, "MiB", reach=256)


class ManyFiles:
    def __init__(self, broker: Broker, archives: list[Path], files_in_each: int) -> None:
        self.writer = Writer(broker, f"copies-{len(archives)}", memoryMib=MEMORY_MIB)
        self._archives = archives
        name = f"{len(archives) * files_in_each:,} files"
        self.first = Contender(name, self.writer.commit, prepare=self._fill)
        self.unchanged = Contender(name, self.writer.commit_nothing, prepare=broker.reconnect)

    def _fill(self) -> None:
        self.writer.start_empty()
        for archive in self._archives:
            self.writer.unpack(archive, archive.stem)
        self.writer.shell(shlex.join(["/usr/bin/python3", "-c", EVICT]))


class LargeFile:
    def __init__(self, broker: Broker, mib: int) -> None:
        self.writer = Writer(broker, f"mib-{mib}", memoryMib=MEMORY_MIB)
        self.growths_mib: list[float] = []
        self._size = mib * MIB
        self._stored_before = 0
        self.first = Contender(f"{mib} MiB", self.writer.commit, prepare=self._fill)
        self.inserted = Contender(f"{mib} MiB", self.writer.commit,
                                  prepare=self._insert, tidy=self._note_growth)

    def _fill(self) -> None:
        self.writer.start_empty()
        self.writer.shell(f"head -c {self._size} /dev/urandom > data")

    def _insert(self) -> None:
        half = self._size // 2
        self.writer.shell(f"(head -c {half} data && head -c {MIB} /dev/urandom && "
                          f"tail -c +{half + 1} data) > new && mv new data")
        self._stored_before = self._stored()

    def _stored(self) -> int:
        return sum(pack.stat().st_size for pack in self.writer.broker.home.glob("store/*/*.pack"))

    def _note_growth(self) -> None:
        growth = self._stored() - self._stored_before
        if growth < MIB:
            raise RuntimeError(f"the packs grew by only {growth} bytes for 1 MiB of noise")
        self.growths_mib.append(growth / MIB)


def many_files(quick: bool) -> list[Result]:
    with scratch_folder() as scratch, broker_without_timers() as broker:
        tree = Tree(scratch, quick)
        archives = [tree.variant(number) for number in range(TIMES)]
        large = ManyFiles(broker, archives, tree.files)
        small = ManyFiles(broker, archives[:1], tree.files)
        first = time_on_quiet_disk(large.first, small.first, rounds=1 if quick else 3)
        unchanged = time_on_quiet_disk(large.unchanged, small.unchanged, rounds=3 if quick else 10)
        return [ratio("ten times the files: cold first commit, per file", *first,
                      reach=1, work=TIMES),
                ratio("  commit with no change, per file", *unchanged, reach=1, work=TIMES),
                peak_memory(large.writer)]


def large_file(quick: bool) -> list[Result]:
    mib, times, rounds = (64, 8, 1) if quick else (2048, 8, 3)
    with broker_without_timers() as broker:
        large, small = LargeFile(broker, mib), LargeFile(broker, mib // times)
        first = time_on_quiet_disk(large.first, small.first, rounds=rounds)
        inserted = time_on_quiet_disk(large.inserted, small.inserted, rounds=rounds)
        return [ratio(f"one file of {mib} MiB: first commit, per byte", *first,
                      reach=1, work=times),
                ratio("  commit with 1 MiB inserted, per byte", *inserted, reach=1, work=times),
                Result("  newly stored for that, at worst", max(large.growths_mib), "MiB", reach=8),
                peak_memory(large.writer)]
