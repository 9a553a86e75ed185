import contextlib

import pytest

pytest.register_assert_rewrite("workspace.faults")

from workspace.faults.computer import Computer  # noqa: E402
from workspace.faults.disk import Disk  # noqa: E402


@pytest.fixture
def disk(scratch):
    with contextlib.closing(Disk(scratch / "home")) as disk:
        disk.format()
        yield disk


@pytest.fixture
def computer(scratch, disk, shim, provider):
    with contextlib.closing(Computer(scratch, disk, shim, provider)) as computer:
        yield computer
