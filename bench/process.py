"""Starting processes with little overhead, and reading their memory use."""

import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}


def spawn(argv: Sequence[str], env: Mapping[str, str] = ENVIRONMENT, **streams: int) -> int:
    """Starts a program, with the descriptors given as `stdin`, `stdout` and `stderr`."""
    numbers = {"stdin": 0, "stdout": 1, "stderr": 2}
    actions = [(os.POSIX_SPAWN_DUP2, fd, numbers[name]) for name, fd in streams.items()]
    return os.posix_spawn(argv[0], list(argv), env, file_actions=actions or ())


def wait(pid: int, name: str) -> None:
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if code != 0:
        raise RuntimeError(f"{name} exited with {code}")


def run(argv: Sequence[str], env: Mapping[str, str] = ENVIRONMENT, **streams: int) -> None:
    wait(spawn(argv, env, **streams), argv[0])


def proc_field(path: str, name: str) -> str:
    """The value of a `name: value` line in a file under /proc, or nothing."""
    for line in Path("/proc", path).read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == name:
            return value.strip()
    return ""


def proc_mib(path: str, name: str) -> float:
    return int(proc_field(path, name).removesuffix(" kB")) / 1024


def children(pid: int) -> list[int]:
    return [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
            for child in (task / "children").read_text().split()]


@contextmanager
def taking_orders(argv: list[str], env: dict[str, str]) -> Iterator[Callable[[bytes], None]]:
    """Starts a program that answers each line of its input with `done`."""
    with subprocess.Popen(argv, env=env, bufsize=0, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as program:
        def order(word: bytes) -> None:
            assert program.stdin and program.stdout
            program.stdin.write(word + b"\n")
            if program.stdout.read(64) != b"done\n":
                raise RuntimeError(f"{argv[1]} failed")

        yield order
