import contextlib

import pytest

from support.stand_in import StandIn


@pytest.fixture(scope="session")
def started_stand_ins(built_programs):
    """Gives the session's one stand-in for a vendor."""
    started = {}
    with contextlib.ExitStack() as stack:
        def get(name):
            if name not in started:
                started[name] = stack.enter_context(contextlib.closing(StandIn(name)))
            return started[name]

        yield get


@pytest.fixture
def stand_in(started_stand_ins, scratch):
    """`stand_in(name)`. Each is reset after the test, before `scratch` looks for processes."""
    with contextlib.ExitStack() as stack:
        def get(name):
            vendor = started_stand_ins(name)
            stack.callback(vendor.reset)
            return vendor

        yield get
