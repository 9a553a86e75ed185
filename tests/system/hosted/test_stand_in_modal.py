"""Modal's stand-in, as its SDK sees it. Those tests are in tests/sdk/hosted."""

from support import node
from support.cli import Cli


def test_the_sdk(stand_in, scratch):
    files = sorted((node.TESTS / "hosted").glob("modal*.test.js"))
    with Cli(scratch) as cli:
        node.run_tests(cli, files, **stand_in("modal").variables())
