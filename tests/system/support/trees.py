"""Makes and describes trees of files. A `place` is a sandbox, or the Path of a host folder."""

import json
import subprocess
from pathlib import Path

SCRIPTS = Path(__file__).parent / "tree_scripts"


def _run(place, script, *arguments):
    argv = ["python3", "-IS", "-c", (SCRIPTS / script).read_text(), *map(str, arguments)]
    if not isinstance(place, Path):
        return place.run(argv)
    place.mkdir(exist_ok=True)
    return subprocess.run(argv, cwd=place, check=True, stdout=subprocess.PIPE).stdout


def describe(place):
    """Each path's type, mode, time, content, and the first of its hard links."""
    return json.loads(_run(place, "describe.py"))


def digest(sandbox):
    """Of what `describe` gives, which for a large tree would not fit in a result."""
    return sandbox.run(["bash", "-o", "pipefail", "-c", 'python3 -IS -c "$0" | sha256sum',
                        (SCRIPTS / "describe.py").read_text()])


def apart_from_links(tree):
    """Changing or moving one name of a file from a snapshot can part it from its other names."""
    return {path: {**entry, "first_name": None} for path, entry in tree.items()}


def make_awkward(place):
    _run(place, "awkward.py")


def edit_at_random(place, seed, count):
    _run(place, "edit.py", seed, count)


def write(folder, files):
    """Makes a host folder hold the texts of `files`, by path."""
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder
