"""Debian's cloud kernel, unpacked into the user's cache folder and never installed."""

import lzma
import os
import platform
import re
import tempfile
from pathlib import Path

from support import debian

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "berth", "cloud-kernel")


def available():
    """Only Debian itself has the package; Ubuntu does not."""
    on_debian = platform.freedesktop_os_release()["ID"] == "debian"
    return platform.machine() == "x86_64" and (on_debian or CACHE.exists())


def fetch():
    """Returns a folder that holds vmlinuz and overlay.ko."""
    if CACHE.exists():
        return CACHE
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE.parent) as name:
        scratch = Path(name)
        unpacked, kept = scratch / "unpacked", scratch / "kept"
        apt = debian.apt_in(scratch)
        package = re.search(r"Depends: (linux-image-\S+)",
                            apt("apt-cache", "depends", "linux-image-cloud-amd64"))[1]
        debian.unpack(apt, package, scratch, unpacked)
        kept.mkdir()
        next(unpacked.rglob("vmlinuz*")).rename(kept / "vmlinuz")
        module = next(unpacked.rglob("overlay.ko*"))
        content = module.read_bytes()
        (kept / "overlay.ko").write_bytes(
            lzma.decompress(content) if module.suffix == ".xz" else content)
        kept.rename(CACHE)
    return CACHE
