"""Images for the cluster's node, which has no registry to take them from."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from support import archives, base_image, debian

# The program that holds each pod's namespaces. No test may take it for a `sleep` of its own.
PAUSE = "busybox-pause"


def registry_program():
    def fetch(folder):
        with tempfile.TemporaryDirectory() as scratch:
            debian.unpack(debian.apt_in(Path(scratch)), "docker-registry", Path(scratch), folder)

    return base_image.cached("registry", fetch) / "usr/bin/docker-registry"


def write_archive(output, name, layer, config):
    """Writes an image of one layer, an open tar, in the format of `docker save`."""
    digest = hashlib.file_digest(layer, "sha256").hexdigest()
    tag = name if ":" in name.rpartition("/")[2] else f"{name}:latest"
    documents = {
        "config.json": {"architecture": archives.ARCHITECTURE, "os": "linux", "config": config,
                        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]}},
        "manifest.json": [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]}
    files = {path: io.BytesIO(json.dumps(each).encode()) for path, each in documents.items()}
    with tarfile.open(fileobj=output, mode="w|", bufsize=1 << 20, copybufsize=1 << 20) as archive:
        for path, file in {**files, "layer.tar": layer}.items():
            entry = tarfile.TarInfo(path)
            entry.size = file.seek(0, io.SEEK_END)
            file.seek(0)
            archive.addfile(entry, file)


def busybox_root():
    """A tar with every applet, and the users root and app (1234)."""
    return archives.tar([*archives.busybox_root(), *archives.other_applets(),
                         archives.folder("tmp"), archives.symlink(PAUSE, "bin/busybox")])


def base_environment():
    return re.findall(r"^ENV (\S+)$", (base_image.RECIPE / "Dockerfile").read_text(), re.MULTILINE)


def unpacked(tar):
    """The folder of a tar in the cache."""
    def unpack(folder):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        subprocess.run(["tar", "--extract", "--numeric-owner", "--xattrs", "--xattrs-include=*",
                        "--file", tar, "--directory", folder], check=True)

    return base_image.cached(f"{tar.stem}-unpacked", unpack)
