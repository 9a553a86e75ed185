"""`berth check` against containers whose settings are weakened behind the broker's back.

The broker runs in the engine's network namespace, so that its host is the containers' host.
"""

import subprocess

import pytest
import yaml

from support import engine_proxy
from support.archives import busybox_root, tar
from support.checking import check, failures, not_held, row

pytestmark = pytest.mark.docker

# Takes the place of the guest's, in a network that the sandboxes share with it.
LAX_GATEWAY = """
import socket
server = socket.create_server(("127.0.0.53", 61080))
print(flush=True)
while True:
    with server.accept()[0] as peer:
        peer.recv(4096)
        peer.sendall(b"HTTP/1.1 200 OK\\r\\n\\r\\n")
"""


def setting(**changes):
    return lambda config, home: config.update(changes)


def work_mount(**changes):
    def change(config, home):
        [mount] = (each for each in config["Mounts"] if each["Target"] == "/work")
        mount.update(changes)

    return change


def binding(name, target):
    """Of a file in BERTH_HOME."""
    return lambda config, home: config["Mounts"].append(
        {"Type": "bind", "Source": str(home / name), "Target": target, "ReadOnly": True})


def work_in_memory(config, home):
    work_mount(Target="/mnt/work")(config, home)
    config["Tmpfs"]["/work"] = "uid=10001"


def neighbours_work_in_view(config, home):
    shared = home.parent / "shared"
    shared.mkdir(exist_ok=True)
    shared.chmod(0o777)
    work_mount(Type="bind", Source=str(shared), VolumeOptions=None)(config, home)


# What is changed, and all that must then fail.
WEAKENINGS = {
    "capabilities": (setting(CapDrop=[]), failures("capabilities")),
    "privileges": (setting(SecurityOpt=[]), failures("privileges")),
    "root": (setting(ReadonlyRootfs=False), failures("root")),
    "cpu": (setting(NanoCpus=0), failures("cpu")),
    "memory": (setting(Memory=0, MemorySwap=0), failures("memory")),
    "processes": (setting(PidsLimit=0), failures("processes")),
    "work": (work_mount(ReadOnly=True), {"work": "failed", "restart": "unproven"}),
    "restart": (work_in_memory, failures("restart")),
    "neighbour-files": (neighbours_work_in_view, failures("neighbour-files")),
    "database": (binding("berth.db", "/mnt/data"), failures("database")),
    "sockets": (binding("../proxy.sock", "/var/run/docker.sock"), failures("sockets")),
    "network": (setting(NetworkMode="routed"), failures("internet", "host", "neighbour")),
}
# The short form applies several at once, and each check still holds once and fails once.
GROUPS = ["capabilities root memory restart database", "privileges cpu neighbour-files network",
          "processes work sockets"]


def pytest_generate_tests(metafunc):
    if "weakenings" in metafunc.fixturenames:
        metafunc.parametrize("weakenings", WEAKENINGS if metafunc.config.option.full else GROUPS)


@pytest.fixture(scope="module")
def small_image(engine):
    """It has no browser to wait for."""
    engine("import", "-", "small", input=tar(busybox_root()))
    yield "small"
    engine("rmi", "small")


@pytest.fixture
def check_with(engine, private_berth):
    def run(*options, **provider):
        config = {"sandbox_provider": "docker",
                  "providers": {"docker": {"host": engine.url, **provider}}}
        private_berth.home.mkdir(exist_ok=True)
        (private_berth.home / "berth.yaml").write_text(yaml.safe_dump(config))
        return check(private_berth, *options, wrapper=engine.in_its_network())

    before = engine.containers(), engine.volumes()
    yield run
    assert (engine.containers(), engine.volumes()) == before


@pytest.fixture
def internal_network(engine):
    engine("network", "create", "--internal", "checked")
    yield "checked"
    engine("network", "rm", "checked")


def test_all_holds_and_the_base_images_browser_starts(check_with):
    report = check_with()
    assert (report["image"], report["exposures"], not_held(report)) == ("base", [], {})
    assert row(report, "browser")["verdict"] == "held"


@pytest.fixture
def check_weakened(engine, scratch, private_berth, check_with, small_image):
    def run(*changes):
        def weaken(config):
            for change in changes:
                change(config, private_berth.home)

        with engine_proxy.tampering(engine, scratch / "proxy.sock", weaken) as url:
            report = check_with("--image", small_image, host=url)
            private_berth("image", "rm", small_image)
            private_berth("daemon", "stop")
        return not_held(report)

    engine("network", "create", "routed")
    yield run
    engine("network", "rm", "routed")


def test_each_weakening_fails_its_checks_and_no_other(check_weakened, weakenings):
    changes, broken = zip(*(WEAKENINGS[name] for name in weakenings.split()))
    assert check_weakened(*changes) == {name: each[name] for each in broken for name in each}


def test_a_gateway_that_lets_everything_through_fails(engine, check_weakened):
    argv = engine.in_its_network("/usr/bin/python3", "-c", LAX_GATEWAY)
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as gateway:
        try:
            assert gateway.stdout.readline()
            verdicts = check_weakened(setting(NetworkMode="host", Sysctls={}))
        finally:
            gateway.kill()
    assert verdicts.items() >= failures("egress-off", "open-grant").items()


def test_dockers_own_networks_are_reported_as_exposures(private_berth, check_with, small_image,
                                                        internal_network, engine):
    report = check_with("--image", small_image, network=internal_network, open_network="bridge")
    verdicts = not_held(report)
    assert set(verdicts.values()) == {"exposed"}
    assert set(verdicts) - {"internet"} == {"host", "neighbour", "open-grant"}

    accepted = private_berth.host_command(engine.in_its_network(
        private_berth.program, "check", "--image", small_image, "--accept-exposures"))
    assert accepted.returncode == 0, accepted
    assert len(report["exposures"]) == 2
    assert all(each in accepted.stdout.decode() for each in report["exposures"])
