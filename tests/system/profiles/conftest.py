"""These tests run on the host of a `World`, where no pull or clone can reach a real network."""

import contextlib

import pytest

from support import docker, needs
from support.agents import GIT_TOKEN, Agent, Remote, small_base
from support.world import World


@pytest.fixture(scope="session")
def engine(built_programs):
    """A Docker engine whose berth-base is a small one."""
    with contextlib.closing(docker.Engine()) as engine:
        engine.wait_until_ready()
        engine("import", "-", "berth-base", input=small_base())
        yield engine


@pytest.fixture
def world(request, provider, scratch):
    if provider == "docker":
        request.getfixturevalue("engine")
    with World(scratch) as world, world.host.entered():
        yield world


@pytest.fixture
def start_broker(world, start_broker, provider):
    def start(config=None, wrapper=(), **options):
        config = {"egress": {"ca_file": str(world.authority.certificate)}, **(config or {})}
        broker = start_broker(config, wrapper=[*world.with_its_resolver(), *wrapper], **options)
        if provider == "native":
            broker.api.import_image("base", small_base())
        return broker

    if provider == "native":
        needs.programs("buildah")
    return start


@pytest.fixture
def agent(scratch):
    """Makes agents' folders."""
    return lambda *arguments, **options: Agent(scratch, *arguments, **options)


@pytest.fixture
def remote(world):
    return Remote(world)


@pytest.fixture
def cloner(agent, remote, berth):
    """An agent that has `remote` as its repository, and a secret to sign in with."""
    berth("secret", "set", "GIT_TOKEN", GIT_TOKEN)
    return agent(image="base", env=["GIT_TOKEN"], allow=["site.test"],
                 repositories=[remote.entry()])
