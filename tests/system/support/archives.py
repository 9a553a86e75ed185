"""Tar files and container images, made in memory."""

import functools
import gzip
import hashlib
import io
import json
import platform
import shutil
import subprocess
import tarfile
from pathlib import Path

from support import needs

OCI = "application/vnd.oci.image"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
APPLETS = "sh cat chmod chown echo env false id ls mkdir pwd rm sleep stat touch true"


def _entry(name, kind, mode, content=b"", target="", owner=0):
    header = tarfile.TarInfo(name)
    header.type, header.mode, header.size, header.linkname = kind, mode, len(content), target
    header.uid = header.gid = owner
    return header, content


def file(name, content=b"", mode=0o644, owner=0):
    return _entry(name, tarfile.REGTYPE, mode, content, owner=owner)


def folder(name, mode=0o755, owner=0):
    return _entry(name, tarfile.DIRTYPE, mode, owner=owner)


def symlink(name, target):
    return _entry(name, tarfile.SYMTYPE, 0o777, target=str(target))


def hard_link(name, target):
    return _entry(name, tarfile.LNKTYPE, 0o644, target=str(target))


def tar(entries):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for header, content in entries:
            archive.addfile(header, io.BytesIO(content))
    return output.getvalue()


def members(archive):
    """Each entry's header and content, by its name without any leading "./"."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as reader:
        return {each.name.removeprefix("./"):
                (each, reader.extractfile(each).read() if each.isfile() else None)
                for each in reader}


def extract(archive, destination):
    destination.mkdir()
    subprocess.run(["tar", "-x", "-C", destination], input=archive, check=True)
    return destination


@functools.cache
def busybox_root():
    """The entries of a root that has only busybox, and the users root and app (1234)."""
    needs.programs("busybox")
    return (
        folder("bin"),
        file("bin/busybox", Path(shutil.which("busybox")).read_bytes(), 0o755),
        *(symlink(f"bin/{name}", "busybox") for name in APPLETS.split()),
        folder("etc"),
        file("etc/passwd", b"root:x:0:0::/root:/bin/sh\napp:x:1234:1234::/srv:/bin/sh\n"),
        file("etc/group", b"root:x:0:\napp:x:1234:\n"),
        folder("srv", owner=1234),
    )


def other_applets():
    """Links for the applets that `busybox_root` lacks."""
    applets = set(subprocess.check_output(["busybox", "--list"], text=True).split())
    return [symlink(f"bin/{name}", "busybox")
            for name in sorted(applets - {"busybox", *APPLETS.split()})]


def _digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def _configuration(layers, config):
    return json.dumps({
        "architecture": ARCHITECTURE, "os": "linux", "config": config,
        "rootfs": {"type": "layers", "diff_ids": [_digest(layer) for layer in layers]},
    }).encode()


def oci_layout(*layer_entries, **config):
    """A tar of an OCI layout, with compressed layers."""
    layers = [tar(entries) for entries in layer_entries]
    files = [file("oci-layout", b'{"imageLayoutVersion": "1.0.0"}')]

    def blob(kind, data):
        files.append(file("blobs/" + _digest(data).replace(":", "/"), data))
        return {"mediaType": f"{OCI}.{kind}", "digest": _digest(data), "size": len(data)}

    manifest = json.dumps({
        "schemaVersion": 2,
        "config": blob("config.v1+json", _configuration(layers, config)),
        "layers": [blob("layer.v1.tar+gzip", gzip.compress(layer, 1)) for layer in layers],
    }).encode()
    index = {"schemaVersion": 2, "manifests": [blob("manifest.v1+json", manifest)]}
    return tar([*files, file("index.json", json.dumps(index).encode())])


def docker_save(scratch, *layer_entries, **config):
    """The same image in the format of `docker save`, as skopeo writes it."""
    needs.programs("skopeo")
    layout = extract(oci_layout(*layer_entries, **config), scratch / "layout-to-save")
    saved = scratch / "saved.tar"
    subprocess.run(["skopeo", "--insecure-policy", "copy", "--quiet", f"oci:{layout}",
                    f"docker-archive:{saved}:example:latest"], check=True)
    return saved.read_bytes()
