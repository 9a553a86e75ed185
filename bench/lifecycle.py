"""Waking, snapshots and forks, against berth's own exec and cold create."""

from .broker import Broker, running_broker, scratch_folder
from .latency import SANDBOX_SETTLE_SECONDS
from .measure import Contender, Result, compare, ratio, time_on_quiet_disk
from .node_modules import FILE_TO_EDIT, Tree
from .writer import Writer, broker_without_timers


def post(broker: Broker, name: str, verb: str) -> None:
    broker.request("POST", f"/v1/sandboxes/{name}/{verb}")


def cold_create(broker: Broker, title: str = "cold create") -> Contender:
    made: list[str] = []
    return Contender(title, lambda: made.append(broker.start_sandbox()["name"]),
                     tidy=lambda: broker.request("DELETE", f"/v1/sandboxes/{made.pop()}"))


def from_paused(broker: Broker, rounds: int) -> Result:
    paused, warm = (broker.start_sandbox()["name"] for _ in range(2))
    ours = Contender("berth", lambda: broker.execute(paused, "true"),
                     prepare=lambda: post(broker, paused, "pause"))
    return compare("from paused to the result of `true`", ours,
                   Contender("warm exec", lambda: broker.execute(warm, "true")),
                   reach=2, rounds=rounds, settle_seconds=0.002)


def from_stopped(writer: Writer, files: str, rounds: int) -> Result:
    broker = writer.broker
    ours = Contender("berth", lambda: broker.execute(writer.name, "true"),
                     prepare=lambda: post(broker, writer.name, "stop"))
    return compare(f"from stopped, with {files}", ours, cold_create(broker),
                   reach=1.5, rounds=rounds, settle_seconds=SANDBOX_SETTLE_SECONDS)


def wake(quick: bool) -> list[Result]:
    rounds = 10 if quick else 100
    with scratch_folder() as scratch, broker_without_timers() as broker:
        tree = Tree(scratch, quick)
        writer = Writer(broker, "app")
        writer.start_empty()
        results = [from_paused(broker, rounds * 10), from_stopped(writer, "no files", rounds)]
        writer.unpack(tree.archive)
        expected = writer.checksum()
        results.append(from_stopped(writer, f"{tree.files:,} files", rounds))
        writer.expect(expected)
        return results


def reopen(quick: bool) -> list[Result]:
    with scratch_folder() as scratch, running_broker(version_cache={"min_files": 100}) as broker:
        tree = Tree(scratch, quick)
        writer = Writer(broker, "app")
        writer.start_empty()
        writer.unpack(tree.archive)
        expected = writer.checksum()
        writer.stop()
        writer.start()
        writer.expect(expected)
        writer.stop()
        return [compare(f"a new sandbox on {tree.files:,} files, then a first `true`",
                        Contender("berth", writer.start, tidy=writer.stop), cold_create(broker),
                        reach=3, rounds=10 if quick else 100,
                        settle_seconds=SANDBOX_SETTLE_SECONDS)]


def take_snapshot(writer: Writer) -> str:
    return str(writer.broker.request("POST", f"/v1/sandboxes/{writer.name}/snapshots")["id"])


def further_fork(writer: Writer, tree: Tree, rounds: int) -> Result:
    broker = writer.broker
    request = {"names": ["fork"], "snapshot": take_snapshot(writer)}

    def fork_and_run() -> None:
        broker.request("POST", f"/v1/sandboxes/{writer.name}/fork", request)
        broker.execute("fork", "true")

    fork = Writer(broker, "fork")
    fork_and_run()
    fork.expect(writer.checksum())
    fork.stop()
    return compare(f"fork of {tree.files:,} files, then a first `true`",
                   Contender("berth", fork_and_run, tidy=fork.stop), cold_create(broker),
                   reach=3, rounds=rounds, settle_seconds=SANDBOX_SETTLE_SECONDS)


def snapshots(writer: Writer, tree: Tree, rounds: int) -> list[Result]:
    def fill() -> None:
        writer.start_empty()
        writer.unpack(tree.archive)

    def after(name: str, script: str, where: Writer = writer) -> Contender:
        return Contender(name, lambda: take_snapshot(where), prepare=lambda: where.shell(script))

    [first] = time_on_quiet_disk(
        Contender("all files", lambda: take_snapshot(writer), prepare=fill),
        rounds=max(rounds // 3, 1))
    edit = f"echo // >> {FILE_TO_EDIT}"
    edit_many = "find . -type f | sort | head -n 1000 | xargs -d '\\n' truncate -s +1"
    empty = Writer(writer.broker, "empty")
    empty.start_empty()
    one, many, alone = time_on_quiet_disk(
        after("one file", edit), after("1,000 files", edit_many),
        after("with no other file", "echo >> file", empty), rounds=rounds)
    [unused] = time_on_quiet_disk(Contender("unused", lambda: take_snapshot(writer)), rounds=rounds)
    return [ratio("snapshot of 1,000 changes, against the first", many, first),
            ratio("snapshot of one change, against the first", one, first),
            ratio("snapshot with no use since the last", unused, first),
            ratio(f"one change among {tree.files:,} files, against alone", one, alone, reach=1)]


def fork(quick: bool) -> list[Result]:
    with scratch_folder() as scratch, broker_without_timers() as broker:
        tree = Tree(scratch, quick)
        writer = Writer(broker, "app")
        return [*snapshots(writer, tree, 3 if quick else 10),
                further_fork(writer, tree, 10 if quick else 100)]
