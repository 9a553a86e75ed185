"""Runs the tests of tests/console, which drive Chromium, each file against a broker of its own."""

import shutil

import pytest

from support import needs, node, programs, vendors
from support.agents import GIT_TOKEN, Agent, Remote, hook, small_base
from support.world import World

TESTS = programs.REPOSITORY / "tests/console"


@pytest.fixture
def world(provider, scratch):
    """The broker and the browser run on its host, from which no real network can be reached."""
    if provider in vendors.NAMES:  # Their stand-ins are on this host's loopback.
        yield None
        return
    with World(scratch) as world, world.host.entered():
        yield world


@pytest.fixture
def broker(world, start_broker, broker_config):
    if not world:
        return start_broker(broker_config)
    config = {"egress": {"ca_file": str(world.authority.certificate)}, **broker_config}
    return start_broker(config, wrapper=world.with_its_resolver())


@pytest.fixture
def in_browser(berth):
    needs.programs("chromium")
    needs.that((programs.BUILD / "share/berth/console").exists(), "run scripts/build, with Node")

    def run(name, **variables):
        node.run_tests(berth, [TESTS / f"{name}.test.js"], CHROMIUM=shutil.which("chromium"),
                       SCREENSHOTS=str(programs.BUILD.parent / "screenshots"), **variables)

    return run


@pytest.fixture
def coder(api, berth, world, scratch):
    """An agent that has an image, a repository and a secret. It is not yet deployed."""
    api.import_image("base", small_base())
    berth("secret", "set", "GIT_TOKEN", GIT_TOKEN)
    remote = Remote(world)
    remote.commit({".berth/setup.sh": hook("echo installed 212 packages")})
    return Agent(scratch, image="base", env=["GIT_TOKEN"], allow=["site.test"],
                 repositories=[remote.entry()])


@pytest.mark.native
@pytest.mark.parametrize("name", ["journey", "sandboxes", "terminal", "files", "team", "text"])
def test_in_chromium(in_browser, name):
    in_browser(name)


@pytest.mark.native
@pytest.mark.parametrize("name", ["builds", pytest.param("pages", marks=pytest.mark.full)])
def test_with_deployed_agents(in_browser, berth, coder, scratch, name):
    needs.programs("buildah")
    coder.change(prebuild=True)
    berth("deploy", coder.file)
    berth("deploy", Agent(scratch, "reviewer", "FROM base\nRUN echo '<b>built</b>'\n").file)
    in_browser(name)


@pytest.mark.native
@pytest.mark.parametrize("broker_config", [{"native_prebuilds_enabled": False}], ids=[""])
def test_with_admission_closed(in_browser, berth, coder):
    berth("deploy", coder.file)
    in_browser("paused")


@pytest.mark.parametrize("provider", ["native", *vendors.NAMES])
def test_each_providers_settings(in_browser, provider):
    in_browser("settings", PROVIDER=provider)
