"""Fills the current folder with one of everything that is easily lost."""

import os
import random
from pathlib import Path

SECOND = 10 ** 9


def write(path, content=b"content", mode=0o644):
    path = Path(os.fsdecode(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(mode)


write("contents/empty", b"")
write("contents/all-bytes", bytes(range(256)))
write("contents/zeros", bytes(100_000))
write("contents/several-chunks", random.Random(0).randbytes(2_500_000))
with open("contents/sparse", "wb") as file:
    file.seek(1 << 32)
    file.write(b"middle")
    file.truncate(1 << 33)

for mode in (0o000, 0o111, 0o200, 0o444, 0o600, 0o755, 0o777, 0o1644, 0o2755, 0o4755):
    write(f"modes/file-{mode:o}", mode=mode)
    write(f"modes/folder-{mode:o}/inner/file")

for name, time in {"nanoseconds": 1_234_567_890_123_456_789, "epoch": 0, "just-before": -1,
                   "1955": -446_000_000 * SECOND + 5, "2100": 4_102_444_800 * SECOND}.items():
    write(f"times/{name}/file")
    os.symlink("file", f"times/{name}/link")
    for path in ("file", "link", "."):
        os.utime(f"times/{name}/{path}", ns=(0, time), follow_symlinks=False)

os.makedirs("empty/folder")
os.mkfifo("fifo", 0o640)
os.mkdir("links")
for name, target in {"absolute": b"/etc/passwd", "dangling": b"nowhere", "folder": b"../contents",
                     "outside": b"../../../..", "loop": b"loop", "untidy": b".//a/../\xff\n/",
                     "longest": b"t" * 4000}.items():
    os.symlink(target, f"links/{name}")

write("hard/twin-that-is-no-link")
write("hard/b")
for first, second in {"hard/b": "hard/a", "hard/a": "z-hard", "fifo": "hard/fifo",
                      "links/dangling": "hard/symlink", "modes/file-0": "hard/unreadable",
                      "modes/folder-0/inner/file": "z-into-locked"}.items():
    os.link(first, second, follow_symlinks=False)

for name in (bytes(set(range(1, 256)) - set(b"/")), b"n" * 255, b"-rf", b" ", b"...", b".git",
             b"case", b"CASE", "\u00e9".encode(), "e\u0301".encode(), b".wh.file"):
    write(b"names/" + name + b"/" + name)

for folder in Path("modes").glob("folder-*"):
    for path in (folder / "inner", folder):
        path.chmod(int(folder.name.split("-")[1], 8))

top = os.open(".", os.O_RDONLY)
for _ in range(25):
    os.mkdir("long" * 50)
    os.chdir("long" * 50)
write("beyond-path-max")
os.link("beyond-path-max", "z-into-long", dst_dir_fd=top)
