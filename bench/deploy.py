"""What a deploy costs when nothing has changed."""

import os
import random
import shutil

from . import process
from .broker import running_broker, scratch_folder
from .measure import Contender, Result, Unavailable, compare

PROFILE = "---\nsandbox:\n  native:\n    environment: {context: context}\n---\n"


def unchanged(quick: bool) -> list[Result]:
    if not shutil.which("buildah"):
        raise Unavailable("buildah is not installed")
    count = 1000 if quick else 10_000
    chance = random.Random(1)
    with scratch_folder() as folder, running_broker() as broker, open(os.devnull, "w") as null:
        if not broker.request("GET", "/v1/providers")["items"][0]["capabilities"]["builds"]:
            raise Unavailable("this user's sandboxes cannot build")
        paths = [folder / f"context/{number // 50}/{number}" for number in range(count)]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(chance.randbytes(chance.randrange(4096)))
        (folder / "context/Dockerfile").write_text("FROM scratch\nCOPY 0 /\n")
        (folder / "agent.md").write_text(PROFILE)

        def deploy() -> None:
            broker.cli("deploy", str(folder), stdout=null.fileno(), stderr=null.fileno())

        deploy()
        sha256sum = ["/usr/bin/sha256sum", *map(str, paths)]
        peer = Contender("sha256sum", lambda: process.run(sha256sum, stdout=null.fileno()))
        return [compare(f"an unchanged deploy of {count:,} files", Contender("berth", deploy), peer,
                        reach=2, rounds=5 if quick else 30, settle_seconds=0.05)]
