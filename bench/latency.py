"""How long it takes to get the result of `true`."""

from . import peers
from .broker import running_broker, scratch_folder
from .measure import Contender, Result, compare

# Several RCU grace periods, which is what freeing a network namespace or a cgroup waits for.
SANDBOX_SETTLE_SECONDS = 0.1


def create(quick: bool) -> list[Result]:
    """Removing the sandbox is not timed here; it is in `run`."""
    with running_broker() as broker:
        ours = Contender("berth", broker.start_sandbox, tidy=broker.remove_all)
        return [compare("HTTP create, then the result of a first `true`", ours, peers.bwrap(),
                        reach=1.5, rounds=10 if quick else 200,
                        settle_seconds=SANDBOX_SETTLE_SECONDS)]


def run(quick: bool) -> list[Result]:
    with running_broker() as broker, scratch_folder() as bundle:
        runc = peers.runc(bundle, broker.create()["settings"])
        broker.remove_all()
        ours = Contender("berth", lambda: broker.cli("run", "--", "true"))
        return [compare("`berth run -- true`, whole process", ours, runc,
                        reach=0.5, rounds=10 if quick else 200,
                        settle_seconds=SANDBOX_SETTLE_SECONDS)]


def execute(quick: bool) -> list[Result]:
    with running_broker() as broker:
        name = broker.start_sandbox()["name"]
        ours = Contender("berth", lambda: broker.execute(name, "true"))
        return [compare("exec of `true` in a running sandbox, over HTTP", ours, peers.host(),
                        reach=2.5, rounds=100 if quick else 2000, settle_seconds=0.002)]
