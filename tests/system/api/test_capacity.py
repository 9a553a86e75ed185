"""A broker that holds all that it may."""

import contextlib

import pytest

from support.broker import Broker
from support.client import Problem, refused
from support.wait import until

pytestmark = pytest.mark.native


def is_served(api):
    with contextlib.suppress(Problem):
        return api.names() == []
    return False


def test_half_of_its_descriptors_may_be_connections(start_broker):
    api = start_broker(wrapper=["prlimit", "--nofile=256"]).api
    with contextlib.ExitStack() as held:
        for _ in range(128):
            connection = held.enter_context(api.sent("GET", "/healthz"))
            reply = connection.getresponse()
            assert (reply.status, bool(reply.read())) == (200, True)
        with refused("busy", mentioning="128 connections"):
            api.names()
        connection.close()
        until(lambda: is_served(api), "there is room for one more")


@pytest.mark.full
def test_it_holds_100_000_sandboxes_through_a_restart(scratch):
    # Removing them one by one, as `start_broker` would, takes many minutes.
    with contextlib.closing(Broker(scratch / "home", {})) as broker, broker.api.patient():
        broker.start()
        api = broker.api
        first = api.create()
        first.write("file", b"kept")
        with broker.flat_memory(1 << 30):
            for count in [999] + [1000] * 99:
                last = first.fork(count=count)[-1]
        for _ in range(2):
            for one_more in (api.create, first.fork):
                with refused("busy", mentioning="100000 sandboxes"):
                    one_more()
            assert last.read("file") == b"kept"
            broker.restart()
        assert len(api.names(limit=1000)) == 100_000
        last.remove()
        api.create()
        first.remove()
