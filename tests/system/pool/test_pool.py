"""Machines that are made before their sandboxes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

from support import host, needs, programs, stored
from support.archives import busybox_root, tar
from support.client import Problem, image_path
from support.lifecycle import metrics
from support.wait import until, until_empty
from support.workspaces import Workspace

native = pytest.mark.native
FIRST_STARTS = 2  # Of a kind, before it is pooled.


@pytest.fixture
def broker_config():
    return {"pool": {"size": 1, "max_kinds": 2}}


@pytest.fixture(autouse=True)
def empty_pool(broker):
    """A broker that stops removes its spares, so the usual check for leftovers covers them."""
    broker.restart()
    yield
    broker.restart()


def ready(api):
    return metrics(api).get("berth_pool_machines", 0)


def taken(api):
    return sum(count for name, count in metrics(api).items() if "pool_starts" in name)


def fill_pool(api, **fields):
    before = ready(api)
    for _ in range(FIRST_STARTS):
        sandbox = api.create(**fields)
        sandbox.run("touch used /tmp/used $HOME/used")
        sandbox.remove()
    until(lambda: ready(api) > before, "there is a spare")


def is_pooled(api, **fields):
    before = taken(api)
    api.create(**fields).wake()
    return taken(api) > before


def test_a_sandbox_takes_an_unused_machine_which_is_then_like_any_other(broker, api):
    fill_pool(api)
    sandbox = api.create(env={"WORD": "mine"})
    assert sandbox.run("echo $WORD; find . /tmp $HOME -name used; echo 1 > file") == "mine"
    assert taken(api) == 1
    until(lambda: ready(api) == 1, "the pool is full again")

    server = sandbox.start("sleep 300")
    broker.restart(signal.SIGKILL)
    assert server.describe()["state"] == "running"
    sandbox.stop()
    assert sandbox.read("file") == b"1\n"


@native
def test_one_start_makes_no_spare_and_spares_are_no_sandboxes(api):
    assert [is_pooled(api) for _ in range(FIRST_STARTS)] == [False, False]
    until(lambda: ready(api) == 1, "there is a spare")
    assert len(api.names()) == FIRST_STARTS


@needs.root_broker
@native
def test_a_spare_serves_only_the_same_settings(api):
    fill_pool(api, settings={"memoryMib": 64})
    for other in ({}, {"settings": {"memoryMib": 65}},
                  {"settings": {"memoryMib": 64}, "rootfs": "writable"}):
        assert not is_pooled(api, **other), other
    assert is_pooled(api, settings={"memoryMib": 64})


@native
def test_a_spare_gets_the_files_of_its_sandboxs_workspace(api):
    stored.save(Workspace(api, "app"), b"kept")
    fill_pool(api, workspace="other")
    assert api.create(workspace="app").run("ls; cat file") == "file\nkept"
    assert taken(api) == 1


@native
def test_no_two_sandboxes_share_a_spare(api):
    def live(number):
        sandbox = api.create()
        seen = sandbox.run(f"echo {number} >> /tmp/mark; cat /tmp/mark")
        sandbox.remove()
        return seen, sandbox.id

    fill_pool(api)
    with ThreadPoolExecutor(8) as clients:
        seen, ids = zip(*clients.map(live, range(60)))
    assert (list(map(int, seen)), len(set(ids))) == (list(range(60)), 60)
    assert taken(api) > 0


@native
def test_a_spare_goes_with_a_sandbox_that_is_removed_as_it_starts(api):
    def use(sandbox):
        try:
            sandbox.exec(["true"])
        except Problem as problem:
            assert problem.document["code"] != "internal"

    fill_pool(api)
    with ThreadPoolExecutor(1) as client:
        for _ in range(10):
            sandbox = api.create()
            using = client.submit(use, sandbox)
            sandbox.state()
            sandbox.remove()
            using.result()
            until(lambda: (ready(api), len(host.guests())) == (1, 1), "only a new spare is left")


@native
def test_a_spare_that_dies_costs_its_sandbox_nothing(broker, api):
    fill_pool(api)
    sandbox = api.create()
    broker.kill_machine(sandbox)
    assert sandbox.run("echo alive") == "alive"


@needs.root_broker
@native
def test_only_the_latest_kinds_are_kept(api):
    kinds = [{"settings": {"memoryMib": size}} for size in (64, 65, 66)]
    for kind in kinds[:2]:
        fill_pool(api, **kind)
    spares = {each.pid for each in host.guests()}
    for _ in range(FIRST_STARTS):
        assert not is_pooled(api, **kinds[2])
    until(lambda: not spares <= {each.pid for each in host.guests()}, "one has made way")
    until(lambda: ready(api) == 2, "the pool is full again")
    assert [is_pooled(api, **kind) for kind in reversed(kinds)] == [True, True, False]


@native
def test_spares_go_when_their_kind_is_not_asked_for(broker, api):
    stored.reconfigure(broker, pool={"keep_for": "2s"})
    until(lambda: is_pooled(api), "a sandbox takes a spare")
    api.remove_everything()
    until_empty(broker.leftovers, "left behind")


@native
def test_a_broker_removes_the_spares_of_one_that_crashed(broker, api):
    fill_pool(api)
    broker.restart(signal.SIGKILL)
    until_empty(host.guests, "spares left")


@pytest.mark.full
@native
def test_a_spare_that_cannot_be_removed_does_not_keep_its_broker_from_ending(broker, api):
    fill_pool(api)
    [launcher] = [each for each in host.descendants(broker.process.pid)
                  if each.program == programs.LAUNCHER.name]
    os.kill(launcher.pid, signal.SIGSTOP)
    try:
        assert broker.stop() == 0
        assert len(host.guests()) == 1
    finally:
        launcher.kill()
    broker.start()
    until_empty(host.guests, "spares left")


@native
def test_a_spare_does_not_hold_its_image(api):
    api.import_image("small", tar(busybox_root()))
    fill_pool(api, image="small")
    api.delete(image_path("small"))
    assert (ready(api), host.guests()) == (0, [])


@native
def test_a_spares_age_is_not_taken_from_its_sandboxs_lifetime(broker, api):
    settings = {"sandboxTimeoutMs": 3_600_000}
    fill_pool(api, settings=settings)
    sandbox = api.create(settings=settings)
    broker.restart(signal.SIGKILL)
    created, expires = (datetime.fromisoformat(sandbox.describe()[field])
                        for field in ("createdAt", "expiresAt"))
    assert expires - created >= timedelta(hours=1)
