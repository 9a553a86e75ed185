"""A berthd and its sandboxes on a Disk, as if they were a computer whose power can fail."""

import os
import shutil
import signal

from support import host
from support.broker import Broker
from support.cli import Cli
from support.wait import DEADLINE, until_empty

# Nothing is stored but what the test asks for.
NO_TIMERS = {"commit_interval": "24h", "gc_interval": "24h"}


class Ended(Exception):
    """berthd did not get as far as listening."""


class Computer:
    def __init__(self, scratch, disk, shim, provider):
        self.disk = disk
        self.berth = Cli(scratch)
        self.api = None
        self._provider = provider
        self._shim = shim
        self._trace = scratch / "trace"
        self._broker = None
        self._sandbox_ids = set()

    def arm(self, fault="", step=0, unsynced=None):
        """The settings with which `start` loads the shim. shim.c explains them."""
        self._trace.write_text("")
        settings = {"LD_PRELOAD": self._shim, "FAULT_TRACE": self._trace, "FAULT": fault,
                    "FAULT_STEP": step, "FAULT_DEVICE": self.disk.device(),
                    "FAULT_UNSYNCED": unsynced}
        return [f"{name}={value}" for name, value in settings.items() if value is not None]

    def calls(self):
        """The storage calls that the shim has seen since `arm`."""
        return self._trace.read_text().splitlines()

    def start(self, shim_settings=(), **timers):
        config = {"sandbox_provider": self._provider, "workspaces": {**NO_TIMERS, **timers},
                  "lifecycle": {"journal_interval": "24h"}}
        logged = len(self._broker.log()) if self._broker else 0
        self._broker = Broker(self.disk.mount_point, config,
                              wrapper=[*self.disk.wrapper, "env", *shim_settings])
        self.api = self._broker.api
        self.api.sandbox_ids = self._sandbox_ids
        try:
            self._broker.start()
        except AssertionError as error:
            raise Ended(self._broker.log()[logged:]) from error
        self.berth.env.update(SANDBOX_BROKER_URL=self._broker.url,
                              SANDBOX_BROKER_TOKEN=self._broker.token)

    def wait_for_end(self):
        """berthd's exit status, for when it is ending by itself."""
        self._broker.process.wait(DEADLINE)
        return self._broker.stop()

    def kill_broker(self):
        if self._broker and self._broker.process:
            self._broker.stop(signal.SIGKILL)

    def cut_power(self):
        """Leaves the disk as the next boot finds it, and nothing running."""
        self.disk.cut_power()
        self._halt()
        self.disk.unmount()
        self.disk.mount()
        self._pretend_new_boot()

    def _pretend_new_boot(self):
        """The kernel keeps its boot id, so this puts out of date what berth ties to that."""
        for record in self.disk.files.rglob("*.boot"):
            record.write_text("an earlier boot")
        for image in list(self.disk.files.glob("native/images/host-*")):
            shutil.rmtree(image)

    def wipe(self):
        self._halt()
        self.disk.format()

    def close(self):
        self._halt()
        if self._broker:
            print(*self._broker.log().splitlines()[-15:], sep="\n")

    def _halt(self):
        def kill_the_rest():
            rest = [each for each in host.descendants() if each.pid != self.disk.keeper.pid]
            for process in rest:
                process.kill()
            return rest

        self.kill_broker()
        # One look can miss a process whose parent ends meanwhile.
        until_empty(lambda: kill_the_rest() or kill_the_rest(), "processes left")
        host.reap_orphans()
        if self._sandbox_ids:
            until_empty(self._remove_cgroups, "cgroups left")

    def _remove_cgroups(self):
        """A real boot starts with none."""
        try:
            for cgroup in host.cgroups(self._sandbox_ids):
                for path, _, _ in os.walk(cgroup, topdown=False):
                    os.rmdir(path)
        except OSError as error:
            return error
