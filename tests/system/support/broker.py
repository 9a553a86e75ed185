"""A berthd of the test's own."""

import collections
import contextlib
import os
import re
import secrets
import select
import signal
import subprocess
from pathlib import Path

import yaml

from support import docker, host, programs, vendors
from support.client import Client, Problem, read_to_end
from support.wait import DEADLINE, until, until_empty

ALLOWED_GROWTH = 32 << 20
BUILDS_LOG = re.compile(r"/builds/\w+(/log)?$")  # Kept for as long as its row is.
VM_CACHE = re.compile(r"/vm/(cache/.*|snapshots)$")
LEDGER_FOLDER = re.compile(  # What is unanswered is kept for an hour.
    r"/hosted/\w+(/\w+|/unanswered/.*)?$|/kubernetes/images$")
IMAGE_RECORD = re.compile(r"/(hosted/\w+|kubernetes)/(images|bases)/")
KEPT_FOR_VENDOR = re.compile(r"socket|anon_inode:\[event")  # Connections, for the next call.


class Broker:
    def __init__(self, home, config, berthd=programs.BERTHD, wrapper=(), env=None, pass_fds=(),
                 engine=None, vendor=None, site=None, tls=None, bucket=None):
        """`wrapper` is a command that ends by executing its arguments."""
        self.home = home
        self.engine = engine
        self.vendor = vendor
        self.bucket = bucket
        self.site = site
        self._is_remote = config.get("sandbox_provider") in vendors.NAMES or bool(vendor or site)
        self.token = secrets.token_hex(16)
        self.api = Client(None, self.token, tls=tls)
        self.process = None
        self._baseline = None
        self._log = home.with_suffix(".log")
        self._pass_fds = pass_fds
        self._env = {"PATH": programs.SYSTEM_PATH, "BERTH_HOME": str(home),
                     "SANDBOX_BROKER_TOKEN": self.token,
                     **({"DOCKER_HOST": engine.url} if engine else docker.no_engine(home)),
                     **(env or {})}
        self.config_file = home.with_suffix(".yaml")
        # Many tests stop the broker under a command that never ends.
        lifecycle = {"drain_timeout": "200ms", **config.get("lifecycle", {})}
        # Spare machines would be taken for leftovers.
        self.config_file.write_text(
            yaml.safe_dump({"pool": {"size": 0}, **config, "lifecycle": lifecycle}))
        self._argv = [*wrapper, berthd, "--config", self.config_file, "--listen", "127.0.0.1:0"]

    def start(self, **variables):
        env = {**self._env, **{name: str(value) for name, value in variables.items()}}
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._argv, env=env, cwd="/", pass_fds=self._pass_fds, start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log)
        self.url, self.api.address = listening_address(self.process)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.wait(DEADLINE)
        self.process.stdout.close()
        process, self.process = self.process, None
        return process.returncode

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        self.start()

    def kill_machine(self, sandbox):
        """Behind the broker's back. Returns once no process is left, and the provider can tell."""
        guest = host.guest(sandbox)
        family = [guest, *host.descendants(guest.pid)]
        for each in family if sandbox.is_hosted else [guest]:
            each.kill()
        until(lambda: not any(host.is_running(each.pid) for each in family), "the machine is gone")
        if sandbox.is_vm:
            until(lambda: len(list(Path(f"/proc/{guest.pid}").glob("task/*"))) < 2,
                  "QEMU's other threads, which hold its sockets, are gone too")
        if self.engine:
            until(lambda: not self.engine.inspect(sandbox)["State"]["Running"], "Docker knows")
        if sandbox.is_pod:
            self.site.await_end(sandbox)

    def take_disk_away(self, sandbox):
        """Of a machine that has ended."""
        if self.engine:
            self.engine("rm", docker.container(sandbox))
            self.engine("volume", "rm", *self.engine.volumes_of(sandbox))
        elif sandbox.is_pod:
            pass  # It went with the pod.
        else:
            # In one step, since the broker may be tidying it.
            [folder] = self.home.rglob(sandbox.id)
            folder.rename(self.home.parent / sandbox.id)

    def state_folder(self, sandbox):
        """The guest's own, as the host sees it."""
        if self.engine:
            return self.engine.folder / f"volumes/{docker.container(sandbox)}-state/_data"
        [folder] = self.home.rglob(f"{sandbox.id}/state")
        return folder

    def log(self):
        return self._log.read_text(errors="replace")

    @contextlib.contextmanager
    def flat_memory(self, allowed=ALLOWED_GROWTH):
        def size(field):
            return int(host.status(self.process.pid)[field][0]) << 10

        before = size("VmRSS")
        yield
        assert size("VmHWM") - before < allowed

    def take_baseline(self):
        # One sandbox first, so that what the broker sets up on first use is not taken for a leak.
        # A container or a VM takes long, and needs nothing of the kind.
        with contextlib.suppress(Problem):
            sandbox = None if self.site else self.api.create()
            if sandbox and not self.engine and not sandbox.is_vm and not sandbox.is_hosted:
                sandbox.exec(["true"])
        self.api.remove_everything()
        # Once it has closed this connection, it has seen the end of the earlier ones.
        with self.api.sent("GET", "/healthz", headers={"Connection": "close"}) as connection:
            read_to_end(connection.sock)
        self._baseline = self._census()

    def leftovers(self, with_images=False):
        """An engine's image is adopted on first use, and stays until it is removed."""
        return sorted(each for each in (self._census() - self._baseline).elements()
                      if with_images
                      or (each[0] != "images" and not IMAGE_RECORD.search(str(each[1]))))

    def _census(self):
        launchers = [each.pid for each in host.descendants(self.process.pid)
                     if each.program == programs.LAUNCHER.name]
        found = [("process", each.program) for each in host.descendants()]
        # The folders directly in BERTH_HOME are made on first use, and stay.
        found += [("file", path) for path in host.files_beneath(self.home)
                  if not (os.path.dirname(path) == str(self.home) and os.path.isdir(path))
                  and not BUILDS_LOG.search(path) and not VM_CACHE.search(path)
                  and not LEDGER_FOLDER.search(path)]
        found += [("cgroup", str(path)) for path in host.cgroups(self.api.sandbox_ids)]
        keeps_connections = self._is_remote or "\nstore:" in self.config_file.read_text()
        found += [("broker's descriptor", each) for each in host.descriptors(self.process.pid)
                  if not (keeps_connections and KEPT_FOR_VENDOR.match(each))
                  and not each.endswith("/berth.db")]  # SQLite keeps a backup's, to use again.
        found += [("pack in S3", key) for key in (self.bucket.packs() if self.bucket else ())]
        if self.vendor:
            found += [("vendor's machine", each["id"]) for each in self.vendor.sandboxes()]
            bases = "".join(path.read_text() for path in self.home.glob("hosted/*/bases/[0-9a-f]*"))
            found += [("images" if each["id"] in bases else "vendor's snapshot", each["id"])
                      for each in vendors.captures(self.vendor)]
        if self.site:
            found += [("pod", each["metadata"]["name"]) for each in self.site.pods()]
        for pid in launchers:
            found += [("launcher's descriptor", each) for each in host.descriptors(pid)]
        for pid in (os.getpid(), self.process.pid, *launchers):
            found += [("mount", path) for path in host.mounts_beneath(self.home, pid)]
        return collections.Counter(found + (self.engine.census() if self.engine else []))

    def close(self):
        """Removes all that the test made, and checks that nothing of it is left."""
        crash = self.process and self.process.poll()
        try:
            if self._baseline is not None:
                if self.process is None or crash is not None:
                    self.start()
                with self.api.patient():  # A large image may take a while.
                    self.api.remove_everything()
                assert crash is None, f"berthd ended by itself, with status {crash}"
                until_empty(lambda: self.leftovers(with_images=True), "left behind")
        finally:
            if self.process:
                self.stop()
            print(*self.log().splitlines()[-15:], sep="\n")
        _, warning, report = self.log().partition("WARNING: ThreadSanitizer")
        assert not warning, report[:20_000]


def listening_address(process):
    """The URL that a starting berthd announces, and its host and port."""
    assert select.select([process.stdout], [], [], DEADLINE)[0], "berthd announced nothing"
    line = process.stdout.readline().decode()
    match = re.fullmatch(r"listening on (https?://(127\.0\.0\.1):(\d+))\n", line)
    assert match, f"berthd did not start: {line!r}"
    return match[1], (match[2], int(match[3]))
