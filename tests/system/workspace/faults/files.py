"""Trees to save, as dicts from a path to a file's bytes or to a link's text."""

import hashlib
import os
import random
import shutil
import stat
from pathlib import Path, PurePath

# Everything gets this time, so that a tree is the same whoever makes it.
MODIFIED = 1_000_000_000


def noise(seed, size):
    return random.Random(seed).randbytes(size)


def edited(tree, changes):
    """A change to None removes the file."""
    return {path: content for path, content in {**tree, **changes}.items() if content is not None}


def write(folder, tree):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, content in tree.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.symlink_to(content)
        else:
            path.write_bytes(content)
    for path in folder.rglob("*"):
        if not path.is_symlink():
            path.chmod(0o755 if path.is_dir() else 0o644)
        os.utime(path, (MODIFIED, MODIFIED), follow_symlinks=False)
    return folder


def edit(sandbox, changes, folder="/workspace"):
    for name, content in changes.items():
        if content is None:
            sandbox.run(["rm", "-f", name], cwd=folder)
        else:
            sandbox.write(f"{folder}/{name}", content, mode="644")
    sandbox.run(f"find . -newermt @{MODIFIED} -exec touch -h -d @{MODIFIED} {{}} +",
                cwd=folder)


def _digest(content):
    return hashlib.sha256(content).hexdigest()


def describe(tree):
    """What `survey` gives for a true copy."""
    entries = {}
    for name, content in tree.items():
        if isinstance(content, str):
            entries[name] = "lrwxrwxrwx", MODIFIED, content
        else:
            entries[name] = "-rw-r--r--", MODIFIED, _digest(content)
        for parent in PurePath(name).parents[:-1]:
            entries[str(parent)] = "drwxr-xr-x", MODIFIED, None
    return entries


def survey(folder):
    entries = {}
    for path in Path(folder).rglob("*"):
        status = path.lstat()
        content = None
        if stat.S_ISLNK(status.st_mode):
            content = os.readlink(path)
        elif stat.S_ISREG(status.st_mode):
            content = _digest(path.read_bytes())
        entries[str(path.relative_to(folder))] = (
            stat.filemode(status.st_mode), status.st_mtime, content)
    return entries


def import_tree(berth, workspace, tree):
    berth("workspace", "import", workspace, write(berth.cwd / "imported", tree))


def assert_exports(berth, version, tree):
    folder = berth.cwd / "exported"
    shutil.rmtree(folder, ignore_errors=True)
    berth("workspace", "export", version, folder)
    assert survey(folder) == describe(tree), version


def assert_holds(sandbox, tree):
    """Compares the contents of the regular files in the sandbox's workspace."""
    listing = sandbox.run("find . -type f -exec sha256sum {} +")
    found = {line[66:].removeprefix("./"): line[:64] for line in listing.splitlines()}
    assert found == {name: _digest(content) for name, content in tree.items()
                     if isinstance(content, bytes)}


def assert_verifies(api, workspace):
    report = api.post(f"/v1/workspaces/{workspace}/verify")
    assert report["ok"], report


def packs(home):
    """Oldest first, within a workspace."""
    return sorted(home.glob("store/*/*.pack"))
