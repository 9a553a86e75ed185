"""End-to-end tests: the built programs, on this kernel.

    /usr/bin/python3 -m pytest tests/system [-m SUITE] [--full]

BERTH_BUILD names the folder that holds bin/ and libexec/. A missing prerequisite skips a test, or
fails it when CI=true.
"""

import contextlib
import copy
import os
import signal
import subprocess
import tempfile
import zlib
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import base_image, docker, host, needs, programs, s3, vendors, vm  # noqa: E402
from support.broker import Broker  # noqa: E402
from support.cli import Cli  # noqa: E402
from support.cluster import Cluster  # noqa: E402
from support.pods import Site  # noqa: E402
from support.stand_in import StandIn  # noqa: E402
from support.wait import until_empty  # noqa: E402

PROVIDERS = ("native", "local", "docker", "vm", "kubernetes")
# The short form runs one in so many of the shared tests on these.
SAMPLES = {"local": 3, "docker": 2, "vm": 8, "kubernetes": 20}
HOSTED_SAMPLE = 10
WORKSPACE_SUITE = Path(__file__).parent / "workspace"
PROFILES_SUITE = Path(__file__).parent / "profiles"


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the long form of each test")
    parser.addoption("--docker-stream", default="auto", help="providers.docker.stream")
    parser.addoption("--s3", action="store_true", help="run the workspace tests on an S3 store")
    parser.addoption("--live", metavar="BERTH_YAML", type=vendors.read_accounts,
                     help="run the contract on the real accounts under its `providers`, at a cost")


def marked_providers(test):
    return [name for name in PROVIDERS if test.get_closest_marker(name)]


def shared_by(path):
    """The providers that run a test that names none."""
    if path.parent.name == "profiles":
        return ("native", "docker")
    if path.parent.name == "pool":
        return ("native", "docker", "vm", "kubernetes")
    if path.parent.name == "network":
        return ("native", "docker", "vm")
    # Those faults strike the disk of BERTH_HOME, on which a container has nothing.
    if path.parent.name == "faults":
        return ("native", "local")
    # Many of those have a stopped machine keep what was not committed.
    if path.is_relative_to(WORKSPACE_SUITE):
        return ("native", "local", "docker", "vm")
    return PROVIDERS if path.parent.name == "contract" else ()


def vendors_for(test):
    """In the short form, each runs another tenth of the contract."""
    if test.path.parent.name != "contract":
        return []
    live = test.config.getoption("--live")
    names = live["providers"] if live else vendors.NAMES
    share = zlib.crc32(test.name.encode()) % HOSTED_SAMPLE
    return [name for name in names
            if test.config.getoption("--full") or vendors.NAMES.index(name) == share]


def is_in_short_form(test, name):
    if name == "native" or test.path.parent.name == "pool":
        return True
    if test.path.is_relative_to(PROFILES_SUITE):
        return bool(test.get_closest_marker("always_on_docker"))
    if test.path.is_relative_to(WORKSPACE_SUITE) and name != "local":
        return False
    return zlib.crc32(test.name.encode()) % SAMPLES[name] == 0


def pytest_generate_tests(metafunc):
    test = metafunc.definition
    names = shared_by(test.path)
    if not test.config.getoption("--full"):
        names = [name for name in names if is_in_short_form(test, name)]
    if names and not marked_providers(test):
        cases = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in names]
        cases += [pytest.param(name, marks=pytest.mark.hosted) for name in vendors_for(test)]
        metafunc.parametrize("provider", cases)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        items[:] = [item for item in items if not item.get_closest_marker("full")]
    if config.getoption("--s3"):
        items[:] = [item for item in items if not item.path.is_relative_to(WORKSPACE_SUITE)
                    or s3.runs_on_s3(item, config.getoption("--full"))]
    for item in items:
        if item.path.is_relative_to(WORKSPACE_SUITE):
            item.add_marker("workspace")
        elif item.path.is_relative_to(PROFILES_SUITE):
            item.add_marker("profiles")
        elif item.path.parent.name in ("console", "e2b", "hosted", "load", "mcp", "s3"):
            item.add_marker(item.path.parent.name)
        elif not marked_providers(item) and not item.get_closest_marker("hosted"):
            raise pytest.UsageError(f"{item.nodeid} is in no suite: mark it with a provider")


@pytest.fixture(scope="session", autouse=True)
def built_programs():
    for path in programs.ALL:
        needs.that(path.exists(), f"{path} is missing; run scripts/build")
    host.adopt_orphans()
    # A shell starts background jobs with these ignored, and `berth` would inherit that.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def full(request):
    return request.config.getoption("--full")


@pytest.fixture
def large_size(request, full):
    """More bytes than any buffer on their way may hold. An emulated VM moves few in a second."""
    return 2 << 30 if full and not request.node.get_closest_marker("vm") else 64 << 20


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    """The bytes of support/probe.c, linked statically."""
    if built := os.environ.get("BERTH_TEST_PROBE"):
        return Path(built).read_bytes()
    needs.programs("gcc")
    output = tmp_path_factory.mktemp("probe") / "probe"
    source = Path(__file__).parent / "support/probe.c"
    subprocess.run(["gcc", "-static", "-s", "-o", output, source], check=True)
    return output.read_bytes()


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    """The path of support/shim.c, built to be preloaded."""
    needs.programs("gcc")
    output = tmp_path_factory.mktemp("shim") / "shim.so"
    source = Path(__file__).parent / "support/shim.c"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", output, source], check=True)
    return output


@pytest.fixture(scope="session")
def engine(built_programs):
    """A Docker engine that has the image berth-base."""
    with contextlib.closing(docker.Engine()) as engine:
        engine.wait_until_ready()
        engine("import", base_image.tar(), "berth-base")
        config = {"sandbox_provider": "docker"}
        with contextlib.closing(Broker(engine.folder / "home", config, engine=engine)) as broker:
            broker.start()
            broker.api.create().run(["true"])
            engine.keep_furnished_images()
            broker.api.remove_everything()
        yield engine


@pytest.fixture(scope="session")
def cluster(built_programs):
    with contextlib.closing(Cluster()) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def shared_site(cluster):
    return Site(cluster)


@pytest.fixture
def site(shared_site):
    """Where the test's brokers keep their pods."""
    return shared_site


@pytest.fixture(scope="session")
def vm_stock(built_programs):
    folder = Path(tempfile.mkdtemp(prefix="berth-test-"))
    try:
        yield vm.Stock(folder)
    finally:
        host.remove_tree(folder)


@pytest.fixture(scope="session")
def s3_server(built_programs):
    with contextlib.closing(s3.Server()) as server:
        yield server


@pytest.fixture
def bucket(s3_server):
    s3_server.start()  # A test that failed may have left it stopped.
    return s3.Bucket(s3_server)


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


@pytest.fixture
def vendor(request, stand_in, provider, monkeypatch):
    """The stand-in for the test's provider, if that is a hosted one."""
    if provider not in vendors.NAMES:
        return None
    if request.config.getoption("--live") and request.path.parent.name == "contract":
        monkeypatch.setattr(host, "SEES_SANDBOXES", False)
        return None
    return stand_in(provider)


@pytest.fixture(autouse=True)
def scratch():
    """A folder with a short path, for a test that no process may outlive."""
    folder = Path(tempfile.mkdtemp(prefix="berth-test-"))
    yield folder
    try:
        until_empty(lambda: [process.argv for process in host.descendants()], "processes left")
    finally:
        for process in host.descendants():
            process.kill()
        host.reap_orphans()
        host.remove_tree(folder)


@pytest.fixture
def provider(request):
    """The name of the provider whose marker the test carries."""
    return marked_providers(request.node)[0]


@pytest.fixture
def start_broker(request, scratch, provider, vendor):
    """Starts brokers, and checks afterwards that their sandboxes leave nothing behind."""
    engine = request.getfixturevalue("engine") if provider == "docker" else None
    stock = request.getfixturevalue("vm_stock") if provider == "vm" else None
    site = request.getfixturevalue("site") if provider == "kubernetes" else None
    with contextlib.ExitStack() as stack:
        def start(config=None, home=None, keeps_all=False, **options):
            """With `keeps_all` the home's contents stay, and it is not checked for leftovers."""
            config = {"sandbox_provider": provider, **copy.deepcopy(config or {})}
            if request.config.getoption("--s3") and request.path.is_relative_to(WORKSPACE_SUITE):
                options["bucket"] = request.getfixturevalue("bucket")
                config.update(options["bucket"].config())
            if vendor:
                vendors.configure(config, provider, vendors.options_for(vendor))
                config.setdefault("egress", {"ca_file": vendor.ca_file})
            elif provider in vendors.NAMES:
                live = request.config.getoption("--live")
                vendors.configure(config, provider, live["providers"][provider])
                config.setdefault("egress", live["egress"])
            if site:
                site.configure(config)
            if not home:
                home = Path(tempfile.mkdtemp(prefix="home-", dir=scratch))
                if stock:
                    stock.furnish(home, "native" in config.get("allowed_providers", ()))
            if engine:
                stream = request.config.getoption("--docker-stream")
                chosen = config.get("providers", {}).get("docker", {})
                config["providers"] = {"docker": {"stream": stream, **chosen}}
            broker = Broker(home, config,
                            **{"engine": engine, "vendor": vendor, "site": site, **options})
            broker.api.kept_images = {"base", "dev"} if stock else set()
            stack.callback(broker.close)
            broker.start()
            if keeps_all:
                stack.callback(broker.api.remove_everything)
            else:
                broker.take_baseline()
            return broker

        yield start


@pytest.fixture
def broker_config():
    """A module or a test replaces this to configure `broker`."""
    return {}


@pytest.fixture
def broker(start_broker, broker_config):
    broker = start_broker(broker_config)
    description = broker.api.provider()
    needs.that(description["available"], description.get("problem"))
    return broker


@pytest.fixture
def api(broker):
    return broker.api


@pytest.fixture
def capabilities(api):
    return api.provider()["capabilities"]


@pytest.fixture
def sandbox(api):
    return api.create()


@pytest.fixture
def berth(broker, scratch):
    """The CLI, pointed at `broker`."""
    variables = {"SANDBOX_BROKER_URL": broker.url, "SANDBOX_BROKER_TOKEN": broker.token}
    with Cli(scratch, variables) as cli:
        yield cli


@pytest.fixture
def private_berth(scratch):
    """The CLI, left to start a broker of its own."""
    with Cli(scratch) as cli:
        yield cli
