"""Each test here runs under every way of keeping state, unless it is marked with a provider.

The short form takes one way for each test.
"""

import zlib

import pytest

from support.workspaces import Workspace


def pytest_generate_tests(metafunc):
    if "model" not in metafunc.fixturenames:
        return
    native = [pytest.param(name, marks=pytest.mark.native) for name in ("in_place", "snapshot")]
    local = [pytest.param("in_place", marks=pytest.mark.local, id="local")]
    marker = metafunc.definition.get_closest_marker("model")
    if marker:
        metafunc.parametrize("model", marker.args)
    else:
        is_native = metafunc.definition.get_closest_marker("native")
        models = native if is_native else native + local
        if not metafunc.config.getoption("--full"):
            models = [models[zlib.crc32(metafunc.definition.name.encode()) % len(models)]]
        metafunc.parametrize("model", models)


@pytest.fixture
def lifecycle_config():
    """A module or a test replaces this to set keys under `lifecycle`."""
    return {}


@pytest.fixture
def broker_config(model, lifecycle_config):
    return {"providers": {"native": {"saved_state": model}}, "lifecycle": lifecycle_config}


@pytest.fixture
def comes_back(model):
    """How a sandbox that stopped cleanly is woken."""
    return "restored" if model == "snapshot" else "resumed"


@pytest.fixture
def workspace(api):
    return Workspace(api, "app")
