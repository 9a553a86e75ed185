"""How long it takes to get the result of `true`."""

import time

from . import peers
from .broker import Broker, running_broker, scratch_folder
from .measure import Contender, Result, compare, ratio, time_in_turn

# Several RCU grace periods, which is what freeing a network namespace or a cgroup waits for.
SANDBOX_SETTLE_SECONDS = 0.1


def from_pool(broker: Broker) -> Contender:
    """Each sample is checked to have had a machine of the pool."""
    starts = 0.0

    def await_spare() -> None:
        nonlocal starts
        while broker.metric("berth_pool_machines") < 2:
            time.sleep(0.01)
        starts = broker.metric("berth_pool_starts_total")

    def tidy() -> None:
        if broker.metric("berth_pool_starts_total") != starts + 1:
            raise RuntimeError("the sandbox did not come from the pool")
        broker.remove_all()

    for _ in range(3):
        broker.start_sandbox()
    broker.remove_all()
    return Contender("berth, from the pool", broker.start_sandbox, tidy, await_spare)


def create(quick: bool) -> list[Result]:
    """Removing the sandbox is not timed here; it is in `run`."""
    with running_broker() as broker, running_broker(pool={}) as pooling:
        cold, pooled, bwrap = time_in_turn(
            Contender("berth", broker.start_sandbox, tidy=broker.remove_all), from_pool(pooling),
            peers.bwrap(), rounds=10 if quick else 200, settle_seconds=SANDBOX_SETTLE_SECONDS)
    return [ratio("HTTP create, then the result of a first `true`", cold, bwrap, reach=1),
            ratio("the same, from the pool", pooled, bwrap, reach=0.5)]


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
                        reach=2, rounds=100 if quick else 2000, settle_seconds=0.002)]
