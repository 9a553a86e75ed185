"""The system calls that Python lacks, and waiting for children."""

import asyncio
import concurrent.futures
import ctypes
import os
import subprocess
import threading

CLONE_FS = 0x200
CLONE_NEWNS = 0x20000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
MNT_DETACH = 2
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result, what):
    if result != 0:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")


def make_mounts_private():
    _check(_libc.unshare(CLONE_NEWNS), "unshare")
    _check(_libc.mount(None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None), "mount")


def mount_overlay(target, options):
    _check(_libc.mount(b"overlay", bytes(target), b"overlay", ctypes.c_ulong(0), options.encode()),
           "mount overlay")


def unmount(target):
    _check(_libc.umount2(bytes(target), MNT_DETACH), "unmount")


async def call_beneath(root, function, uid=0, gid=0):
    """Calls it in a thread whose root is `root`, so that no symbolic link leads out of there."""
    outcome = concurrent.futures.Future()

    def call():
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            _check(_libc.unshare(CLONE_FS), "unshare")
            os.chroot(root)
            os.chdir("/")
            os.umask(0o022)
            _libc.setfsgid(gid)
            _libc.setfsuid(uid)
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return await asyncio.wrap_future(outcome)


def reap(pid):
    """A future of a child's status, which for a signal is its number, negated."""
    loop = asyncio.get_running_loop()
    status, descriptor = loop.create_future(), os.pidfd_open(pid)

    def collect():
        loop.remove_reader(descriptor)
        os.close(descriptor)
        status.set_result(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))

    loop.add_reader(descriptor, collect)
    return status


async def call(*argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=None):
    """The status of a program of the host's."""
    child = subprocess.Popen(argv, stdin=stdin, stdout=stdout, stderr=stderr)
    child.returncode = await asyncio.shield(reap(child.pid))
    return child.returncode
