"""The docker provider against Docker's own client, on an engine of the benchmark's own."""

import os
import subprocess
import tarfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import peers, process
from .broker import Broker, running_broker, scratch_folder
from .measure import Contender, Result, Unavailable, compare

PRIVATE_DOCKERD = Path(__file__).parents[1] / "scripts/lib/private-dockerd"
STREAMS = {"auto": "docker", "engine": "docker, by the engine"}


@contextmanager
def running_engine(folder: Path) -> Iterator[str]:
    """The value is its address."""
    if os.geteuid() != 0:
        raise Unavailable("dockerd needs root")
    peers.find("dockerd")
    with open(folder / "log", "w") as log, subprocess.Popen(
            [PRIVATE_DOCKERD, folder], env=process.ENVIRONMENT, stdin=subprocess.PIPE,
            stdout=log, stderr=log, start_new_session=True) as engine:
        while not (folder / "docker.sock").exists():
            if engine.poll() is not None:
                raise RuntimeError(f"dockerd did not start: {(folder / 'log').read_text()}")
            time.sleep(0.05)
        yield f"unix://{folder}/docker.sock"


@contextmanager
def docker_broker(files: Mapping[str, str], stream: str,
                  wrapper: Sequence[str] = ()) -> Iterator[tuple[Broker, list[str]]]:
    """A broker whose image has only these of the host's files, and the command of its engine."""
    with scratch_folder() as folder, running_engine(folder) as address:
        docker = [peers.find("docker"), "--host", address]
        with tarfile.open(folder / "root.tar", "w", dereference=True) as root:
            for name, source in files.items():
                root.add(source, name)
        subprocess.run([*docker, "import", folder / "root.tar", "berth-base"],
                       env=process.ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)
        with running_broker(wrapper, sandbox_provider="docker",
                            providers={"docker": {"host": address, "stream": stream}}) as broker:
            yield broker, docker


def execute(quick: bool) -> list[Result]:
    return [execute_by(stream, quick) for stream in STREAMS]


def execute_by(stream: str, quick: bool) -> Result:
    """Both run busybox's `true` in the same container."""
    with docker_broker({"bin/true": peers.find("busybox")}, stream) as (broker, docker):
        sandbox = broker.start_sandbox()
        ours = Contender("berth exec", lambda: broker.cli("exec", sandbox["name"], "--", "true"))
        argv = [*docker, "exec", "--workdir", "/", f"berth-{sandbox['id']}", "true"]
        return compare(f"`berth exec` on {STREAMS[stream]}", ours,
                       Contender("docker exec", lambda: process.run(argv)),
                       reach=1 / 15, rounds=10 if quick else 200, settle_seconds=0.05)
