"""Test inputs."""

import random

MIB = 1 << 20
ALL_BYTES = bytes(range(256))

AWKWARD_NAMES = {
    "spaces": b" two  words ",
    "quotes": b"it's \"quoted\" `true` $(true)",
    "newline": b"first\nsecond",
    "dash": b"-rf",
    "chinese": "文件".encode(),
    "invalid-utf8": b"caf\xe9\xff",
    "url-syntax": b"a+b%20c&d=e?f#g",
    "glob": b"*[a]\\",
    "longest": b"n" * 255,
}


def blocks(size):
    """`size` bytes in blocks of 1 MiB, no two alike and the same every time."""
    noise = random.Random(0).randbytes(MIB - 8)
    for number in range(size // MIB):
        yield number.to_bytes(8, "big") + noise


def sequence(last, first=1):
    """The output of `seq`."""
    return "".join(f"{number}\n" for number in range(first, last + 1)).encode()


def sequence_size(last):
    """The length of the output of `seq 1 last`."""
    return last + sum(last - 10 ** power + 1 for power in range(len(str(last))))
