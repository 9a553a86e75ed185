"""Usage: edit.py SEED COUNT. Makes that many random edits beneath the current folder."""

import contextlib
import os
import random
import shutil
import stat
import sys

# So few that an edit often lands on a name that something else has, or once had.
NAMES = [b"a", b"b", b"c", b"a.b", b"a b", b"\xff\n", b"-", b"z" * 100]
SIZES = [0, 1, 100, 100, 4096, 70_000, 1_200_000]

dice = random.Random(sys.argv[1])


def paths(is_wanted=lambda mode: True):
    found = [os.path.join(parent, name)
             for parent, folders, files in os.walk(b".") for name in folders + files]
    return sorted(path for path in found if is_wanted(os.lstat(path).st_mode))


def remove(path):
    if stat.S_ISDIR(os.lstat(path).st_mode):
        shutil.rmtree(path)
    else:
        os.unlink(path)


def any_place():
    return os.path.join(dice.choice([b"."] + paths(stat.S_ISDIR)), dice.choice(NAMES))


def cleared_place():
    path = any_place()
    if os.path.lexists(path):
        remove(path)
    return path


def make_file():
    with open(cleared_place(), "wb") as file:
        file.write(dice.randbytes(dice.choice(SIZES)))


def make_folder():
    os.mkdir(cleared_place())


def make_symlink():
    os.symlink(dice.choice([b"/absent/", b"", b"./"]) + dice.choice(NAMES), cleared_place())


def make_fifo():
    os.mkfifo(cleared_place())


def make_hard_link():
    first = dice.choice(paths(lambda mode: not stat.S_ISDIR(mode)))
    os.link(first, cleared_place(), follow_symlinks=False)


def overwrite_and_restore_time():
    path = dice.choice(paths(stat.S_ISREG))
    before = os.stat(path)
    with open(path, "r+b") as file:
        file.seek(dice.randrange(before.st_size + 1) // 2)
        file.write(dice.randbytes(1))
    os.utime(path, ns=(0, before.st_mtime_ns))


def resize():
    os.truncate(dice.choice(paths(stat.S_ISREG)), dice.choice(SIZES))


def rename():
    os.rename(dice.choice(paths()), any_place())


def rename_folder():
    os.rename(dice.choice(paths(stat.S_ISDIR)), cleared_place())


def change_mode():
    path = dice.choice(paths(lambda mode: not stat.S_ISLNK(mode)))
    os.chmod(path, 0o700 | dice.randrange(0o100))


def change_time():
    time = dice.randrange(-10 ** 18, 2 * 10 ** 18)
    os.utime(dice.choice(paths()), ns=(0, time), follow_symlinks=False)


def delete():
    remove(dice.choice(paths()))


EDITS = [make_file] * 4 + [make_folder] * 3 + [make_hard_link, rename_folder] * 2 + [
    make_symlink, make_fifo, overwrite_and_restore_time, resize, rename, change_mode, change_time,
    delete]

for _ in range(int(sys.argv[2])):
    # There may be nothing to choose from, or a folder may be asked to move into itself.
    with contextlib.suppress(IndexError, OSError):
        dice.choice(EDITS)()
