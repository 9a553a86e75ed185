"""The root file system of images/base, built once for each version of its recipe."""

import fcntl
import hashlib
import os
import subprocess
from pathlib import Path

from support import needs, programs

RECIPE = programs.REPOSITORY / "images/base"
OPTIONS = {"base": [], "code-interpreter": ["--interpreter"], "dev": ["--dev"]}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "berth"


def cached(name, make):
    """CACHE/name, which `make(path)` must create if it is not there. Other runs share the cache."""
    CACHE.mkdir(parents=True, exist_ok=True)
    path, done = CACHE / name, CACHE / f"{name}.done"
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done.exists() and path.exists()):
            make(path)
            done.touch()
    return path


def tar(name="base"):
    """The path of the tar. Building it takes a few minutes."""
    def build(path):
        options = OPTIONS[name]
        result = subprocess.run([RECIPE / "build", *options, "--output", path], text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        needs.that(result.returncode == 0, f"images/base/build failed:\n{result.stdout[-2000:]}")

    files = sorted(RECIPE.iterdir())
    if name == "dev":
        files += [RECIPE / "../dev" / each for each in ("opencode-version", "packages", "setup.sh")]
    recipe = b"".join(path.read_bytes() for path in files)
    return cached(f"{name}-{hashlib.sha256(recipe).hexdigest()[:16]}.tar", build)


def import_into(api, name="base", recipe="base"):
    """Imports it for the broker's default provider."""
    with tar(recipe).open("rb") as archive:
        length = {"Content-Length": str(os.fstat(archive.fileno()).st_size)}
        return api.request("PUT", f"/v1/images/{name}", body=archive, headers=length).json
