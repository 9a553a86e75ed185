"""Network namespaces that last as long as a descriptor, so that nothing is left on the host."""

import contextlib
import ctypes
import os
import subprocess

CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _current():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextlib.contextmanager
def _coming_back():
    before = _current()
    try:
        yield
    finally:
        assert _libc.setns(before, CLONE_NEWNET) == 0
        os.close(before)


class Namespace:
    def __init__(self):
        with _coming_back():
            assert _libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
            self._descriptor = _current()
        self.path = f"/proc/{os.getpid()}/fd/{self._descriptor}"
        self.ip("link set lo up")

    def close(self):
        os.close(self._descriptor)

    @contextlib.contextmanager
    def entered(self):
        """The sockets and processes that this thread makes meanwhile are in it."""
        with _coming_back():
            assert _libc.setns(self._descriptor, CLONE_NEWNET) == 0
            yield

    def ip(self, *commands):
        with self.entered():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
