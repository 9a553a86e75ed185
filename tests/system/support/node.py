"""Runs the tests in tests/sdk, which use the official clients from npm."""

import os
import re
import secrets
import shutil

from support import needs, programs

TESTS = programs.REPOSITORY / "tests/sdk"


def program():
    needs.programs("node")
    needs.that((programs.REPOSITORY / "node_modules/e2b").exists(), "run `npm ci` first")
    return shutil.which("node")


def run_tests(cli, files, **variables):
    """If NODE_REPORTS names a folder, each of their results is counted there."""
    argv = [program(), "--test", "--test-concurrency=1", "--test-reporter=spec",
            "--test-reporter-destination=stdout"]
    if reports := os.environ.get("NODE_REPORTS"):
        argv += ["--test-reporter=junit",
                 f"--test-reporter-destination={reports}/node-{secrets.token_hex(4)}.xml"]
    result = cli.host_command([*argv, *files], env={"BERTH": str(cli.program), **variables})
    report = result.stdout.decode()
    assert result.returncode == 0, report.rpartition("failing tests:")[2] + result.stderr.decode()
    assert int(re.search(r" pass (\d+)", report)[1]) > len(files), report
