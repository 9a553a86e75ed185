"""A sandbox through the E2B SDK, against a container through Docker's own client."""

import json
import subprocess
from pathlib import Path

from . import peers, process
from .broker import running_broker, scratch_folder
from .docker import HARDENING, running_engine
from .measure import Contender, Result, compare

REPOSITORY = Path(__file__).parents[1]
CACHE = Path.home() / ".cache/berth-bench"


def base_image() -> Path:
    path = CACHE / "base.tar"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        subprocess.run([REPOSITORY / "images/base/build", "--output", path], check=True)
    return path


def create(quick: bool) -> list[Result]:
    """Both have the base image. Node is running already, and killing the sandbox is not timed."""
    node = peers.find("node")
    with scratch_folder() as folder, running_engine(folder) as address, running_broker() as broker:
        docker = [peers.find("docker"), "--host", address]
        with open(folder / "output", "w") as output:
            process.run([*docker, "import", str(base_image()), "base"], stdout=output.fileno())
            broker.cli("image", "import", "base", str(base_image()), stdout=output.fileno())
        with open(folder / "variables", "w") as output:
            broker.cli("e2b", "env", "--json", stdout=output.fileno())
        env = {**process.ENVIRONMENT, **json.loads((folder / "variables").read_text())}

        with process.taking_orders([node, str(REPOSITORY / "bench/e2b.js")], env) as order:
            ours = Contender("e2b on berth", lambda: order(b"start"), tidy=lambda: order(b"kill"))
            argv = [*docker, "run", "--rm", "--network", "none", *HARDENING, "base", "true"]
            return [compare("`Sandbox.create()`, then a first `true`", ours,
                            Contender("docker run --rm", lambda: process.run(argv)),
                            reach=0.1, rounds=10 if quick else 100, settle_seconds=0.1)]
