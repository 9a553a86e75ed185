"""berth works from an installed copy, and so do the examples."""

import json
import os
import subprocess

import pytest

from support import host, needs, programs
from support.cli import Cli

pytestmark = pytest.mark.native

EXAMPLES = programs.REPOSITORY / "examples"


def test_berth_runs_from_an_installed_prefix(scratch):
    needs.programs("cmake")
    if not (programs.BUILD / "cmake_install.cmake").exists():
        pytest.skip("BERTH_BUILD is not a build tree")
    if not os.access(programs.BUILD, os.W_OK):
        pytest.skip("cmake --install writes its manifest into the build tree")
    prefix = scratch / "prefix"
    subprocess.run(["cmake", "--install", programs.BUILD, "--prefix", prefix], check=True)
    with Cli(scratch, program=prefix / "bin/berth") as berth:
        assert berth("run", "--", "id", "-un") == "sandbox\n"
        [broker] = host.running("berthd")
        assert broker.argv[0] == str(prefix / "bin/berthd")


def test_the_real_work_example(private_berth):
    needs.programs("git", "cc", "python3")
    needs.that((programs.REPOSITORY / ".git").exists(), "this is not a git checkout")
    # The checkout may belong to another user than the one who runs the tests.
    private_berth.host_command(["git", "config", "--global", "safe.directory", "*"])
    tracked = private_berth.host_command(
        ["git", "-C", programs.REPOSITORY, "ls-tree", "-r", "HEAD"]).stdout.splitlines()

    result = private_berth.host_command([EXAMPLES / "real-work.sh"])
    assert result.returncode == 0, result.stderr
    assert json.loads((private_berth.cwd / "report.json").read_text()) == {
        "commit": "Import berth", "files": len(tracked), "greeting": "Hello from C, as user 10001"}
    assert private_berth.json("ls") == []


def test_the_curl_example(api, berth):
    needs.programs("curl")
    result = berth.host_command([EXAMPLES / "curl.sh"])
    assert result.returncode == 0, result
    assert b"HELLO FROM CURL" in result.stdout
    assert api.names() == []
