"""The console's list with 1,000 running sandboxes, against the same with 30."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from . import peers, process
from .broker import running_broker, scratch_folder
from .capacity import for_each, start
from .measure import Contender, Result, compare

SCREENFUL = 30


@contextmanager
def open_list(count: int) -> Iterator[Callable[[bytes], None]]:
    """Gives a function that has console.js do something, and waits until that is drawn."""
    argv = [peers.find("node"), str(Path(__file__).with_suffix(".js")), peers.find("chromium")]
    with scratch_folder() as folder, running_broker() as broker:
        for_each(broker, [f"rollout-{number}-a" for number in range(count)], start)
        with open(folder / "link", "w") as output:
            broker.cli("console", "--json", stdout=output.fileno())
        link = json.loads((folder / "link").read_text())["url"]
        with process.taking_orders([*argv, link], process.ENVIRONMENT) as order:
            yield order


def long_list(quick: bool) -> list[Result]:
    counts = (200 if quick else 1000, SCREENFUL)
    with ExitStack() as stack:
        orders = {f"{count} sandboxes": stack.enter_context(open_list(count)) for count in counts}

        def measure(title: str, word: bytes) -> Result:
            many, few = (Contender(name, partial(order, word), prepare=partial(order, b"clear"))
                         for name, order in orders.items())
            return compare(title, many, few, reach=2, rounds=5 if quick else 30, settle_seconds=0.3)

        results = [measure("loading the console's list", b"load"),
                   measure("  filtering it to one row", b"filter")]
    return results
