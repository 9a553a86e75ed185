"""Debian's packages, unpacked and never installed: some would start a service."""

import os
import subprocess


def apt_in(scratch):
    """Runs apt's programs on lists of their own. The system's may name a version that has since
    been replaced, and only root can refresh them."""
    def apt(program, *arguments, check=True):
        options = ["-o", f"Dir::State::Lists={scratch}/lists", "-o", f"Dir::Cache={scratch}"]
        return subprocess.run([program, *options, *arguments], cwd=scratch, check=check, text=True,
                              stdout=subprocess.PIPE, env={**os.environ, "LC_ALL": "C"}).stdout

    (scratch / "lists/partial").mkdir(parents=True)
    apt("apt-get", "update", check=False)  # A broken third-party source does not matter.
    return apt


def unpack(apt, package, scratch, destination):
    apt("apt-get", "download", package)
    subprocess.run(["dpkg-deb", "-x", next(scratch.glob("*.deb")), destination], check=True)
