"""Prints, as JSON, all that a workspace must keep of each path beneath the current folder."""

import contextlib
import hashlib
import json
import os
import stat

BLOCK = 4096


@contextlib.contextmanager
def opened(folder, name, status):
    """Also opens what its owner may not read, and leaves the mode as it was."""
    needed = 0o500 if stat.S_ISDIR(status.st_mode) else 0o400
    is_closed = status.st_mode & needed != needed and os.geteuid() != 0
    if is_closed:
        os.chmod(name, status.st_mode | needed, dir_fd=folder)
    descriptor = os.open(name, os.O_RDONLY, dir_fd=folder)
    yield descriptor
    if is_closed:
        os.chmod(descriptor, status.st_mode)
    os.close(descriptor)


def digest_of(file):
    """Does not read holes, and is the same for a hole as for zeros."""
    digest, offset = hashlib.sha1(), 0
    with contextlib.suppress(OSError):
        while True:
            offset = os.lseek(file, offset, os.SEEK_DATA) // BLOCK * BLOCK
            block = os.pread(file, BLOCK, offset)
            if any(block):
                digest.update(b"%d " % offset + block)
            offset += BLOCK
    return digest.hexdigest()


def walk(folder, prefix, first_names):
    for name in sorted(os.listdir(folder), key=os.fsencode):
        path, status = prefix + name, os.lstat(name, dir_fd=folder)
        entry = {"mode": stat.filemode(status.st_mode), "mtime": status.st_mtime_ns}
        if stat.S_ISDIR(status.st_mode):
            with opened(folder, name, status) as inner:
                yield from walk(inner, path + "/", first_names)
        else:
            entry["first_name"] = first_names.setdefault(status.st_ino, path)
        if stat.S_ISREG(status.st_mode):
            with opened(folder, name, status) as file:
                entry.update(size=status.st_size, digest=digest_of(file))
        elif stat.S_ISLNK(status.st_mode):
            entry["target"] = os.readlink(name, dir_fd=folder)
        yield path, entry


print(json.dumps(dict(walk(os.open(".", os.O_RDONLY), "", {}))))
