import pytest

from support.workspaces import Workspace


@pytest.fixture
def workspace(api):
    """The workspace `app`, which exists once something has written to it."""
    return Workspace(api, "app")


@pytest.fixture
def writer(workspace):
    """The sandbox `writer`, which holds the lease of `app`."""
    return workspace.open(name="writer")
