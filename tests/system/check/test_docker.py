"""`berth check` against containers whose settings are weakened behind the broker's back.

The broker runs in the engine's network namespace, so that its host is the containers' host.
"""

import pytest
import yaml

from support import engine_proxy
from support.archives import busybox_root, tar
from support.checking import check, failures, not_held, row

pytestmark = pytest.mark.docker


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
    "restart": (work_mount(Type="tmpfs", Source="", VolumeOptions=None,
                           TmpfsOptions={"Mode": 0o1777}), failures("restart")),
    "neighbour-files": (neighbours_work_in_view, failures("neighbour-files")),
    "database": (binding("berth.db", "/mnt/berth.db"), failures("database")),
    "sockets": (binding("../proxy.sock", "/var/run/docker.sock"), failures("sockets")),
    "network": (setting(NetworkMode="bridge"), failures("internet", "host", "neighbour")),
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


def test_each_weakening_fails_its_checks_and_no_other(engine, scratch, private_berth, check_with,
                                                      small_image, weakenings):
    chosen = [WEAKENINGS[name] for name in weakenings.split()]

    def weaken(config):
        for change, _ in chosen:
            change(config, private_berth.home)

    with engine_proxy.tampering(engine, scratch / "proxy.sock", weaken) as url:
        report = check_with("--image", small_image, host=url)
    assert not_held(report) == {name: verdict for _, broken in chosen
                                for name, verdict in broken.items()}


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
