"""Docker's own networks. All their addresses are in the engine's network namespace."""

import contextlib
import signal
import subprocess

import pytest

from support.client import refused
from support.docker import container
from support.egress import grant
from support.wait import until

pytestmark = pytest.mark.docker

GREETER = """
import socket
server = socket.create_server(("", 0))
print(server.getsockname()[1], flush=True)
while True:
    with server.accept()[0] as peer:
        peer.sendall(b"hello")
"""
BRIDGE = {"providers": {"docker": {"open_network": "bridge"}}}


def on_network(name):
    return {"providers": {"docker": {"network": name}}}


def networks_of(engine, sandbox):
    return engine.inspect(sandbox)["NetworkSettings"]["Networks"]


def interfaces_of(sandbox):
    return sandbox.run("ls /sys/class/net").split()


def is_greeted(sandbox, address, port):
    return sandbox.exec(f"cat < /dev/tcp/{address}/{port}", timeoutMs=10_000)["stdout"] == "hello"


@pytest.fixture
def make_network(engine):
    """Ask for this before a broker, so that it outlasts the sandboxes."""
    def make(name, *options):
        engine("network", "create", *options, name)

    yield make
    engine("network", "prune", "--force")


@pytest.fixture
def bridge_host(engine):
    """The address and port of a server on the engine's side of the default bridge."""
    argv = engine.in_its_network("/usr/bin/python3", "-c", GREETER)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(argv, stdout=subprocess.PIPE))
        stack.callback(server.kill)
        port = int(server.stdout.readline())
        interface = subprocess.check_output(
            engine.in_its_network("ip", "-br", "-4", "a", "s", "docker0"))
        yield interface.decode().split()[2].partition("/")[0], port


def test_by_default_even_an_open_sandbox_has_only_loopback(api, capabilities):
    assert (capabilities["exposures"], capabilities["opensDirectly"]) == ([], False)
    assert interfaces_of(api.create(egress={"mode": "open"})) == ["lo"]


def test_sandboxes_share_an_internal_network_while_it_is_chosen(make_network, start_broker, engine):
    make_network("inside", "--internal")
    broker = start_broker(on_network("inside"))
    api = broker.api
    [exposure] = api.provider()["capabilities"]["exposures"]
    assert "'inside'" in exposure and "other sandboxes" in exposure
    server, client = api.create(), api.create()
    port = int(until(server.start(["python3", "-c", GREETER]).text, "it listens"))
    assert list(networks_of(engine, server)) == ["inside"]
    assert is_greeted(client, networks_of(engine, server)["inside"]["IPAddress"], port)

    broker.config_file.write_text("sandbox_provider: docker")
    broker.restart()
    assert interfaces_of(server) == interfaces_of(client) == ["lo"]


@pytest.mark.parametrize("name, reason", [("bridge", "is not internal"),
                                          ("host", "is not internal"),
                                          ("absent", "does not exist")])
def test_any_other_network_is_refused(start_broker, name, reason):
    with refused("unavailable", mentioning=f"'{name}' {reason}"):
        start_broker(on_network(name)).api.create()


def test_the_network_is_checked_at_each_start(make_network, start_broker, engine):
    make_network("changing", "--internal")
    sandbox = start_broker(on_network("changing")).api.create()
    sandbox.wake()
    sandbox.stop()
    engine("network", "rm", "changing")
    make_network("changing")
    with refused("unsupported", mentioning="is not internal"):
        sandbox.wake()
    assert container(sandbox) in engine.containers()  # Or its volumes could be pruned.
    engine("network", "rm", "changing")
    make_network("changing", "--internal")
    assert len(interfaces_of(sandbox)) == 2


def test_only_an_open_sandbox_is_on_the_bridge(bridge_host, start_broker):
    api = start_broker(BRIDGE).api
    can = api.provider()["capabilities"]
    assert can["opensDirectly"] and "default bridge" in can["exposures"][0]
    opened = api.create(egress={"mode": "open"})
    assert is_greeted(opened, *bridge_host)
    opened.stop()
    assert is_greeted(opened, *bridge_host)
    grant(opened, {"mode": "off"})
    assert interfaces_of(opened) == ["lo"]
    grant(opened, {"mode": "open"})
    assert is_greeted(opened, *bridge_host)
    for mode in ("off", "allow"):
        assert interfaces_of(api.create(egress={"mode": mode})) == ["lo"]


def test_a_broker_that_may_not_use_the_bridge_takes_sandboxes_off_it(start_broker):
    broker = start_broker(BRIDGE)
    sandbox = broker.api.create(egress={"mode": "open"})
    process = sandbox.start(["sleep", "300"])
    broker.restart(signal.SIGKILL)
    assert len(interfaces_of(sandbox)) == 2
    broker.config_file.write_text("sandbox_provider: docker")
    broker.restart(signal.SIGKILL)
    assert interfaces_of(sandbox) == ["lo"] and process.describe()["state"] == "running"
