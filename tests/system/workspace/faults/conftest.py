import contextlib
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("workspace.faults")

from support import needs  # noqa: E402
from workspace.faults.computer import Computer  # noqa: E402
from workspace.faults.disk import Disk  # noqa: E402


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    needs.programs("gcc")
    output = tmp_path_factory.mktemp("shim") / "shim.so"
    source = Path(__file__).with_name("shim.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", output, source], check=True)
    return output


@pytest.fixture
def disk(scratch):
    with contextlib.closing(Disk(scratch / "home")) as disk:
        disk.format()
        yield disk


@pytest.fixture
def computer(scratch, disk, shim, provider):
    with contextlib.closing(Computer(scratch, disk, shim, provider)) as computer:
        yield computer
