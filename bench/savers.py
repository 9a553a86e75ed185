"""Other ways to save a folder. Each keeps what it stores in `scratch`, outside that folder."""

import os
import shutil
from pathlib import Path

from . import process
from .measure import Contender
from .peers import find


class TarZstd:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self._tar = [find("tar"), "--use-compress-program", f"{find('zstd')} -3"]
        self._folder = folder
        self._archive = scratch / "saved.tar.zst"
        self._restored = scratch / "restored"

    def save(self) -> Contender:
        def action() -> None:
            with open(self._archive, "wb") as archive:
                process.run([*self._tar, "-cf", "-", "-C", str(self._folder), "."],
                            stdout=archive.fileno())
                os.fsync(archive)

        return Contender("tar | zstd -3, fsync", action,
                         prepare=lambda: self._archive.unlink(missing_ok=True))

    def restore(self) -> Contender:
        """Of what `save` last wrote. It is spared the chown that root's tar does by default."""
        argv = [*self._tar, "-xf", str(self._archive), "-C", str(self._restored), "--no-same-owner"]
        return Contender("zstd -d | tar -x", lambda: process.run(argv),
                         prepare=self._restored.mkdir, tidy=lambda: shutil.rmtree(self._restored))


def restic(folder: Path, scratch: Path) -> Contender:
    """A first backup. Making the repository is not timed."""
    argv = [find("restic"), "--quiet"]
    state = scratch / "restic"
    env = {**process.ENVIRONMENT, "RESTIC_PASSWORD": "bench", "TMPDIR": str(scratch),
           "RESTIC_REPOSITORY": str(state / "repository"), "RESTIC_CACHE_DIR": str(state / "cache")}

    def run(*arguments: str) -> None:
        with open(os.devnull, "wb") as nowhere:
            process.run([*argv, *arguments], env, stdout=nowhere.fileno())

    return Contender("restic backup", lambda: run("backup", str(folder)),
                     prepare=lambda: run("init"), tidy=lambda: shutil.rmtree(state))


def git(folder: Path, scratch: Path) -> Contender:
    """A commit after the first. By default git syncs none of it to disk.

    --allow-empty spares git the second scan with which it explains that nothing has changed.
    """
    argv = [find("git"), "-C", str(folder), "-c", "gc.auto=0", "-c", "maintenance.auto=false",
            "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    env = {**process.ENVIRONMENT, "GIT_CONFIG_NOSYSTEM": "1",
           "GIT_DIR": str(scratch / "git"), "GIT_WORK_TREE": str(folder)}

    def commit() -> None:
        process.run([*argv, "add", "-A"], env)
        process.run([*argv, "commit", "--quiet", "--allow-empty", "--message", "Save"], env)

    process.run([*argv, "init", "--quiet", "--initial-branch", "main"], env)
    commit()
    return Contender("git add -A, commit", commit)
