"""The tests here that name no provider run on all five, or in the short form on one."""

import zlib

import pytest

from support import servers, vendors
from support.agents import GIT_TOKEN, Agent, Remote


def pytest_generate_tests(metafunc):
    marks = metafunc.definition.iter_markers("parametrize")
    is_chosen = any("provider" in mark.args[0] for mark in marks)
    if "provider" not in metafunc.fixturenames or is_chosen:
        return
    test, names = metafunc.definition, vendors.NAMES
    if not test.config.getoption("--full"):
        names = [names[zlib.crc32(test.name.encode()) % len(names)]]
    metafunc.parametrize("provider", names)


@pytest.fixture
def site(scratch):
    """On the broker's loopback, at an address that no sandbox takes for its own."""
    with servers.serving(servers.TcpServer(("127.0.0.2", 0), servers.Site)) as server:
        server.folder = scratch
        server.repositories = str(scratch)
        server.host = "{}:{}".format(*server.server_address)
        yield server


@pytest.fixture
def remote(site):
    remote = Remote(site)
    remote.url = f"http://{site.host}/git/app/.git"
    return remote


@pytest.fixture
def cloner(scratch, site, remote, berth, provider):
    """An agent that has `remote` as its repository."""
    berth("secret", "set", "GIT_TOKEN", GIT_TOKEN)
    agent = Agent(scratch, env=["GIT_TOKEN"], allow=[site.host], repositories=[remote.entry()])
    if provider == "opencomputer":
        # With an open grant, only a bound secret leads git to the broker, and so to the site.
        berth("secret", "set", "BOUND", "value", "--host", "site.test")
        agent.change(internet="enabled", env=["GIT_TOKEN", "BOUND"])
    return agent
