"""An ordinary user who exists only in a private mount namespace, so the host's /etc is left be."""

import contextlib
import os
import shlex
import shutil
from pathlib import Path

import pytest

from support import host, needs, programs
from support.wait import until_empty

NAME = "berthtest"
UID = 54321
SUBORDINATE_IDS = range(700_000_000, 700_000_000 + 4 * 65536)


class OrdinaryUser:
    def __init__(self, scratch):
        needs.root()
        needs.programs("unshare", "setpriv", "newuidmap")
        self._scratch = scratch
        scratch.chmod(0o755)
        for folder in ("bin", "libexec"):
            shutil.copytree(programs.BUILD / folder, scratch / "programs" / folder)
        self.berthd = scratch / "programs/bin/berthd"
        self.home = scratch / "user-home"
        self.home.mkdir()
        os.chown(self.home, UID, UID)

    def known(self, subordinate_ids=False, cgroups=()):
        """A wrapper that runs a command as root, where the user has an account."""
        grant = f"{NAME}:{SUBORDINATE_IDS.start}:{len(SUBORDINATE_IDS)}\n" * subordinate_ids
        files = {
            "passwd": f"root:x:0:0::/root:/bin/sh\n{NAME}:x:{UID}:{UID}::{self.home}:/bin/sh\n",
            "group": f"root:x:0:\n{NAME}:x:{UID}:\n",
            "subuid": grant,
            "subgid": grant,
        }
        steps = [f"echo $$ > {shlex.quote(str(folder))}/cgroup.procs" for folder in cgroups]
        for name, content in files.items():
            needs.that(Path("/etc", name).exists(), f"there is no /etc/{name} to mount over")
            (self._scratch / name).write_text(content)
            steps.append(f"mount --bind {shlex.quote(str(self._scratch / name))} /etc/{name}")
        script = " && ".join([*steps, 'exec "$@"'])
        return ["unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh"]

    def logged_in(self, **options):
        """A wrapper that runs a command as the user."""
        return [*self.known(**options),
                "setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]


@contextlib.contextmanager
def delegated_cgroups(name):
    """New v1 cgroups, beneath this process's own, that belong to the user."""
    needs.root()
    folders = [parent / name for parent in host.v1_cgroups().values()]
    if len(folders) < 3:
        pytest.skip("this host does not use cgroup v1")
    with contextlib.ExitStack() as stack:
        for folder in folders:
            folder.mkdir()
            stack.callback(_remove_cgroup, folder)
            for path in (folder, folder / "cgroup.procs", folder / "tasks"):
                os.chown(path, UID, UID)
        yield folders


def _remove_cgroup(folder):
    until_empty((folder / "cgroup.procs").read_text, f"processes left in {folder}")
    for path, _, _ in os.walk(folder, topdown=False):
        os.rmdir(path)
