"""The stand-in for E2B, judged by E2B's own SDK."""

from support import node
from support.cli import Cli


def test_the_official_sdk_works_with_it(stand_in, scratch):
    with Cli(scratch) as cli:
        node.run_tests(cli, [node.TESTS / "hosted/e2b.test.js"], **stand_in("e2b").variables())
