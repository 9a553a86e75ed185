"""Daytona's stand-in, as its SDK sees it. Those tests are in tests/sdk/hosted."""

from support import node
from support.cli import Cli


def test_the_sdk(stand_in, scratch):
    variables = stand_in("daytona").variables()
    with Cli(scratch) as cli:
        node.run_tests(cli, [node.TESTS / "hosted/daytona.test.js"], **variables)
