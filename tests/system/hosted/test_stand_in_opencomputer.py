"""OpenComputer's stand-in, as its SDK sees it. Those tests are in tests/sdk/hosted."""

from support import node
from support.cli import Cli


def test_the_sdk(stand_in, scratch):
    variables = stand_in("opencomputer").variables()
    with Cli(scratch) as cli:
        node.run_tests(cli, [node.TESTS / "hosted/opencomputer.test.js"], **variables,
                       NODE_OPTIONS="--experimental-websocket")
