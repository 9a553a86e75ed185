"""Saving and restoring a node_modules, against peers on the same file system, with a warm cache."""

from dataclasses import replace
from pathlib import Path

from . import peers, process, savers
from .broker import scratch_folder
from .measure import Contender, Result, ratio, time_on_quiet_disk
from .node_modules import FILE_TO_EDIT, Tree
from .writer import Writer, broker_without_timers, checksum


def first_commit(writer: Writer, tree: Tree, tar: Contender, restic: Contender,
                 rounds: int) -> list[Result]:
    def fill() -> None:
        writer.start_empty()
        writer.unpack(tree.archive)

    ours, by_tar, by_restic = time_on_quiet_disk(
        Contender("berth", writer.commit, prepare=fill), tar, restic, rounds=rounds)
    return [ratio(f"first commit of {tree.files:,} files, {tree.mib:.0f} MiB", ours, by_tar,
                  reach=1.5),
            ratio("the same, against restic", ours, by_restic, reach=1 / 3)]


def later_commits(writer: Writer, folder: Path, git: Contender, rounds: int) -> list[Result]:
    edit = f"echo // >> {FILE_TO_EDIT}"
    unchanged = time_on_quiet_disk(
        Contender("berth", writer.commit_nothing, prepare=writer.broker.reconnect), git,
        rounds=rounds)
    changed = time_on_quiet_disk(
        Contender("berth", writer.commit, prepare=lambda: writer.shell(edit)),
        replace(git, prepare=lambda: process.run(
            ["/bin/sh", "-c", f'cd "$0" && {edit}', str(folder)])),
        rounds=rounds)
    return [ratio("commit with no change", *unchanged, reach=1),
            ratio("commit with one file changed", *changed, reach=1)]


def hydrate(writer: Writer, expected: str, untar: Contender, rounds: int) -> Result:
    def check_and_stop() -> None:
        writer.expect(expected)
        writer.stop()

    check_and_stop()
    ours = Contender("berth", writer.start, prepare=writer.broker.reconnect, tidy=check_and_stop)
    return ratio("hydrate: create, then a first `true`",
                 *time_on_quiet_disk(ours, untar, rounds=rounds), reach=1.25)


def workspace(quick: bool) -> list[Result]:
    few, many = (1, 3) if quick else (7, 30)
    with scratch_folder() as scratch, broker_without_timers() as broker:
        tree = Tree(scratch, quick)
        folder = scratch / "files"
        folder.mkdir()
        process.run([peers.find("tar"), "-xf", str(tree.archive), "-C", str(folder),
                     "--no-same-owner"])
        tar = savers.TarZstd(folder, scratch)
        restic = savers.restic(folder, scratch)
        git = savers.git(folder, scratch)
        writer = Writer(broker, "app")
        return [*first_commit(writer, tree, tar.save(), restic, few),
                *later_commits(writer, folder, git, many),
                hydrate(writer, checksum(folder), tar.restore(), few)]
