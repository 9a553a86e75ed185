"""A small ext4 file system on a loop device, mounted only in a namespace of its own."""

import contextlib
import errno
import fcntl
import os
import struct
import subprocess
from pathlib import Path

from support import needs
from support.wait import DEADLINE, until_empty

SIZE = 96 << 20
BLOCK = 4096
EXT4_IOC_SHUTDOWN = 0x8004587D
NOLOGFLUSH = struct.pack("I", 2)
# With these, ext4 writes nothing early on behalf of a program that forgot to sync.
UNFORGIVING = "data=writeback,noauto_da_alloc,commit=600"


class Disk:
    def __init__(self, mount_point):
        needs.root()
        needs.programs("unshare", "nsenter", "mount", "mkfs.ext4")
        needs.that(os.path.exists("/dev/loop-control"), "there are no loop devices")
        self.mount_point = mount_point
        mount_point.mkdir()
        self._image = mount_point.with_suffix(".img")
        # The namespace ends with this process, and the loop device then clears itself.
        self.keeper = subprocess.Popen(
            ["unshare", "--mount", "--propagation", "private", "sh", "-c", "echo && exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.keeper.stdout.readline(), "cannot make a mount namespace"
        self.wrapper = ["nsenter", f"--mount=/proc/{self.keeper.pid}/ns/mnt"]
        self.files = Path(f"/proc/{self.keeper.pid}/root{mount_point}")

    def close(self):
        self.keeper.communicate(timeout=DEADLINE)
        until_empty(self._loop_devices, "loop devices left")

    def format(self, size=SIZE):
        self.unmount()
        with self._image.open("wb") as image:
            image.truncate(size)
        subprocess.run(["mkfs.ext4", "-q", "-b", str(BLOCK), "-m", "0", "-N", "1024", self._image],
                       check=True)
        self.mount()

    def mount(self):
        subprocess.run([*self.wrapper, "mount", "-t", "ext4", "-o", f"loop,{UNFORGIVING}",
                        self._image, self.mount_point], check=True)

    def unmount(self):
        if self._loop_devices():
            subprocess.run([*self.wrapper, "umount", "--lazy", self.mount_point], check=True)
        # While the device is there, mounting would bring back the old cache with it.
        until_empty(self._loop_devices, "loop devices left")

    def device(self):
        """The number of the loop device, as stat(2) gives it."""
        (folder,) = self._loop_devices()
        return os.makedev(*map(int, (folder / "dev").read_text().split(":")))

    def _loop_devices(self):
        found = []
        for path in Path("/sys/block").glob("loop*/loop/backing_file"):
            with contextlib.suppress(OSError):
                if path.read_text().strip() == str(self._image):
                    found.append(path.parents[1])
        return found

    def sync(self):
        subprocess.run(["sync", "--file-system", self.files], check=True)

    def sync_names(self):
        """Commits the journal, as any program's fsync does, and writes no other file's data."""
        with (self.files / "bystander").open("wb") as file:
            file.write(b".")
            file.flush()
            os.fsync(file)

    def cut_power(self):
        """Drops all that has not been synced."""
        folder = os.open(self.files, os.O_RDONLY)
        try:
            assert os.fstat(folder).st_dev == self.device(), "this is not the test's file system"
            fcntl.ioctl(folder, EXT4_IOC_SHUTDOWN, NOLOGFLUSH)
        finally:
            os.close(folder)

    @contextlib.contextmanager
    def full(self, but_for=0):
        """Takes all the free space, but for that many bytes, until the block ends."""
        ballast, spare = self.files / "ballast", self.files / "spare"
        try:
            with ballast.open("wb") as file:
                assert os.fstat(file.fileno()).st_dev == self.device()
                spare.write_bytes(bytes(but_for))
                # Syncing hands back blocks that were set aside, or freed, by earlier writes.
                for _ in range(2):
                    self.sync()
                    _grow_to_the_limit(file.fileno())
            # A last block is left if using it would take another, for the extent tree.
            assert os.statvfs(self.files).f_bavail <= 1
            spare.unlink()
            yield
        finally:
            ballast.unlink()


def _grow_to_the_limit(file):
    step = 256 * BLOCK
    while step >= BLOCK:
        try:
            os.posix_fallocate(file, os.fstat(file).st_size, step)
        except OSError as error:
            assert error.errno == errno.ENOSPC
            step //= 2
