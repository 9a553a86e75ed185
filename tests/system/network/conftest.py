"""These tests, their brokers and their clients all run on the host of a `World`."""

import shutil

import pytest

from support import needs, programs
from support.world import World


@pytest.fixture
def world(request, provider, scratch):
    if provider != "native":  # Building its image takes the real network.
        request.getfixturevalue("engine" if provider == "docker" else "vm_stock")
    with World(scratch) as world, world.host.entered():
        yield world


@pytest.fixture
def start_broker(world, start_broker):
    def start(config=None, wrapper=(), **options):
        config = config or {}
        egress = {"ca_file": str(world.authority.certificate), **config.get("egress", {})}
        return start_broker({**config, "egress": egress},
                            wrapper=[*world.with_its_resolver(), *wrapper], **options)

    # On native, sandboxes have the host's programs.
    for name in ("curl", "node", "npm", "pip"):
        needs.that(shutil.which(name, path=programs.SYSTEM_PATH), f"{name} is not installed")
    return start
