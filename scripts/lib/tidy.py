"""Usage: tidy.py BUILD_FOLDER JOBS FILE...

Runs clang-tidy on the sources that are, or include, a FILE. Run it from the top of the checkout.

A clean result is remembered under a digest of the tool, its configuration, the compiler's flags
and every file read. The checkout's own path is left out, so all clones share the results.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"  # It skips system headers, which makes it four times as fast as 19.
ROOT = Path.cwd()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "berth", "clang-tidy")


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def compile_commands(build: str) -> dict[Path, list[str]]:
    """Each source's command, without its output."""
    commands = {}
    for entry in json.loads(Path(build, "compile_commands.json").read_text()):
        command = shlex.split(entry["command"])
        output = command.index("-o")
        commands[Path(entry["file"])] = command[:output] + command[output + 2:]
    return commands


def files_read(command: list[str]) -> list[Path]:
    """Empty if the source does not preprocess, which clang-tidy will explain."""
    rule = subprocess.run([*command, "-M", "-w"], capture_output=True, text=True).stdout
    return [Path(os.path.normpath(word)) for word in shlex.split(rule.replace("\\\n", " "))[1:]]


def stamp_for(source: Path, command: list[str], inputs: list[Path]) -> Path:
    configurations = [folder / ".clang-tidy" for folder in source.parents
                      if folder.is_relative_to(ROOT) and (folder / ".clang-tidy").exists()]
    tool = Path(shutil.which(TIDY) or TIDY)
    lines = command + [f"{path} {digest(path)}" for path in [tool, *configurations, *inputs]]
    key = "\n".join(lines).replace(f"{ROOT}/", "")
    return CACHE / hashlib.sha256(key.encode()).hexdigest()


def members(source: Path) -> set[Path]:
    """The source, and those that it joins if it is one of CMake's unity files."""
    joined = re.findall(r'^#include "(/.*\.cpp)"', source.read_text(), re.MULTILINE)
    return {source, *map(Path, joined)}


def check(build: str, wanted: set[Path], source: Path, command: list[str]) -> str:
    inputs = files_read(command)
    if wanted.isdisjoint([*members(source), *inputs]):
        return "unrelated"
    stamp = stamp_for(source, command, inputs)
    if inputs and stamp.exists():
        return "cached"
    result = subprocess.run([TIDY, "--quiet", "-p", build, source], text=True, errors="replace",
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
        return "failed"
    stamp.touch()
    return "clean"


def main(build: str, jobs: str, *files: str) -> int:
    wanted = {ROOT / file for file in files}
    sources = {path for path in wanted if path.suffix == ".cpp"}
    commands = compile_commands(build)
    unbuilt = sorted(sources.difference(*map(members, commands)))
    for path in unbuilt:
        print(f"{path}: no CMake target builds this file")
    if wanted == sources:
        commands = {path: command for path, command in commands.items() if members(path) & sources}

    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(int(jobs)) as pool:
        results = list(pool.map(lambda item: check(build, wanted, *item), commands.items()))
    print(", ".join(f"{results.count(kind)} {kind}" for kind in ("cached", "clean", "failed")))
    return 1 if unbuilt or "failed" in results else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
