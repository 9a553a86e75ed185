"""Vercel's stand-in, as its SDK sees it. Those tests are in tests/sdk/hosted."""

from support import node
from support.cli import Cli


def test_the_sdk(stand_in, scratch):
    variables = stand_in("vercel").variables()
    with Cli(scratch) as cli:
        node.run_tests(cli, [node.TESTS / "hosted/vercel.test.js"], **variables)
