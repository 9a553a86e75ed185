"""One of berth's own VMs, as a host that has only cgroup v2, with berth installed in it."""

import contextlib
import shlex
import subprocess
import tarfile
from pathlib import Path

from support import programs
from support.broker import Broker
from virtual_machine import install_berth

AS_USER = 'echo 0 > "/sys/fs/cgroup/$0/session/cgroup.procs" && exec busybox su - "$0" -c "$1"'


class NestedHost:
    def __init__(self, sandbox, scratch):
        self.sandbox = sandbox
        self.scratch = scratch
        install_berth(scratch / "root", programs.BUILD)
        # The image has the C and C++ libraries, which its own programs are using.
        own = set(sandbox.run("ls /usr/lib/x86_64-linux-gnu /usr/lib64").split())
        self.copy_in({f"usr/{str(path.relative_to(scratch / 'root')).removeprefix('usr/')}": path
                      for path in (scratch / "root").rglob("*")
                      if path.is_file() and path.name not in own})
        sandbox.run(Path(__file__).with_name("accounts.sh").read_text())

    def copy_in(self, sources):
        """`sources` has the host's file or folder for each path in the VM."""
        def for_everyone(entry):
            entry.mode |= 0o555 if entry.mode & 0o100 else 0o444
            return entry

        with tarfile.open(self.scratch / "files.tar", "w", dereference=True) as archive:
            for name, source in sources.items():
                archive.add(source, name, filter=for_everyone)
        self.sandbox.write_folder("/", (self.scratch / "files.tar").read_bytes())

    def run(self, user, *argv):
        """Runs a command as one of the users of accounts.sh, in that user's cgroup."""
        script = shlex.join(str(word) for word in argv)
        result = self.sandbox.exec(["sh", "-c", AS_USER, user, script])
        return subprocess.CompletedProcess(script, result["exitCode"], result["stdout"],
                                           result["stderr"])


@contextlib.contextmanager
def running(stock, scratch):
    (scratch / "home").mkdir()
    stock.furnish(scratch / "home", with_roots=False)
    with contextlib.closing(Broker(scratch / "home", {"sandbox_provider": "vm"})) as broker:
        broker.start()
        with broker.api.patient():
            sandbox = broker.api.create(rootfs="writable", settings={"cpuCores": 2})
            try:
                yield NestedHost(sandbox, scratch)
            finally:
                sandbox.remove(force=True)
