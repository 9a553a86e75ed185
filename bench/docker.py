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
from .latency import from_pool
from .measure import Contender, Result, Unavailable, compare, ratio, time_in_turn

PRIVATE_DOCKERD = Path(__file__).parents[1] / "scripts/lib/private-dockerd"
HARDENING = ["--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--read-only",
             "--user", "10001", "--memory", "2g", "--memory-swap", "2g", "--cpus", "1.5",
             "--pids-limit", "512"]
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
def docker_broker(files: Mapping[str, str], stream: str, wrapper: Sequence[str] = (),
                  **config: object) -> Iterator[tuple[Broker, list[str]]]:
    """A broker whose image has only these of the host's files, and the command of its engine."""
    with scratch_folder() as folder, running_engine(folder) as address:
        docker = [peers.find("docker"), "--host", address]
        with tarfile.open(folder / "root.tar", "w", dereference=True) as root:
            for name, source in files.items():
                root.add(source, name)
        subprocess.run([*docker, "import", folder / "root.tar", "berth-base"],
                       env=process.ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)
        options = {"docker": {"host": address, "stream": stream}}
        with running_broker(wrapper, sandbox_provider="docker", providers=options,
                            **config) as broker:
            yield broker, docker


def execute(quick: bool) -> list[Result]:
    return [*against_run(quick), *(execute_by(stream, quick) for stream in STREAMS)]


def against_run(quick: bool) -> list[Result]:
    """Docker's time includes the container's removal, and berth's does not."""
    with (docker_broker({"bin/true": peers.find("busybox")}, "auto", pool={}) as (pooling, docker),
          running_broker() as native):
        subprocess.run([*docker, "network", "create", "--internal", "closed"],
                       env=process.ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)
        argv = [*docker, "run", "--rm", "--network", "closed", *HARDENING, "berth-base", "true"]
        cold, pooled, by_docker = time_in_turn(
            Contender("berth", native.start_sandbox, tidy=native.remove_all), from_pool(pooling),
            Contender("docker run --rm", lambda: process.run(argv)),
            rounds=5 if quick else 50, settle_seconds=0.2)
    return [ratio("create on native, then a first `true`", cold, by_docker, reach=1 / 50),
            ratio("the same on docker, from the pool", pooled, by_docker)]


def execute_by(stream: str, quick: bool) -> Result:
    """Both run busybox's `true` in the same container."""
    with docker_broker({"bin/true": peers.find("busybox")}, stream) as (broker, docker):
        sandbox = broker.start_sandbox()
        ours = Contender("berth exec", lambda: broker.cli("exec", sandbox["name"], "--", "true"))
        argv = [*docker, "exec", "--workdir", "/", f"berth-{sandbox['id']}", "true"]
        return compare(f"`berth exec` on {STREAMS[stream]}", ours,
                       Contender("docker exec", lambda: process.run(argv)),
                       reach=1 / 15, rounds=10 if quick else 200, settle_seconds=0.05)
