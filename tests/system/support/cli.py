"""Runs `berth` as a user would."""

import contextlib
import fcntl
import json
import os
import select
import struct
import subprocess
import termios

from support import docker, programs
from support.client import Client
from support.wait import DEADLINE

PIPE = subprocess.PIPE
COMMAND_TIMEOUT = 300


class Cli:
    """Works in the empty folder `cwd`. Leaving the `with` block ends all that it started."""

    def __init__(self, scratch, variables=None, program=programs.BERTH):
        self.program = program
        self.home = scratch / "private"
        self.cwd = scratch / "cwd"
        self.cwd.mkdir(exist_ok=True)
        self.env = {"PATH": f"{program.parent}:{programs.SYSTEM_PATH}", "HOME": str(scratch),
                    "TERM": "xterm", "BERTH_HOME": str(self.home), **docker.no_engine(scratch),
                    **(variables or {})}
        self._cleanup = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cleanup.close()
        if (self.home / "token").exists():
            try:
                self("ls")
                self.private_api().remove_everything()
            finally:
                self("daemon", "stop")

    def __call__(self, *args, **options):
        """The output of a call that must succeed."""
        result = self.attempt(*args, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout.decode()

    def json(self, *args):
        return json.loads(self(*args, "--json"))

    def attempt(self, *args, **options):
        return self.host_command([self.program, *args], **options)

    def shell(self, script):
        """Runs a bash script that finds `berth` on its PATH."""
        return self.host_command(["bash", "-c", script])

    def host_command(self, argv, input=b"", env=None):
        return subprocess.run(argv, input=input, env={**self.env, **(env or {})}, cwd=self.cwd,
                              capture_output=True, timeout=COMMAND_TIMEOUT)

    def spawn(self, *args, stdin=PIPE, stdout=PIPE, stderr=PIPE, wrapper=(), program=None):
        process = self._cleanup.enter_context(subprocess.Popen(
            [*wrapper, program or self.program, *args], env=self.env, cwd=self.cwd, bufsize=0,
            stdin=stdin, stdout=stdout, stderr=stderr))
        self._cleanup.callback(process.kill)
        return process

    def terminal(self):
        return self._cleanup.enter_context(contextlib.closing(Terminal()))

    def on_terminal(self, *args, program=None):
        terminal = self.terminal()
        terminal.process = self.spawn(*args, stdin=terminal.device, stdout=terminal.device,
                                      stderr=terminal.device, wrapper=["setsid", "--ctty"],
                                      program=program)
        return terminal

    def private_api(self):
        return Client(str(self.home / "berthd.sock"), (self.home / "token").read_text().strip())


class Terminal:
    def __init__(self):
        self.keyboard, self.device = os.openpty()
        self.process = None
        self.resize(30, 100)
        self.original_modes = self.modes()

    def close(self):
        os.close(self.keyboard)
        os.close(self.device)

    def modes(self):
        return termios.tcgetattr(self.device)

    def resize(self, rows, cols):
        fcntl.ioctl(self.keyboard, termios.TIOCSWINSZ, struct.pack("4H", rows, cols, 0, 0))

    def type(self, keys):
        os.write(self.keyboard, keys)

    def has_output(self):
        return bool(select.select([self.keyboard], [], [], 0)[0])

    def wait_for(self, text):
        return read_until(self.keyboard, text)


def read_until(source, text):
    """Reads a pipe or terminal up to the end of `text`, and no further."""
    descriptor = source if isinstance(source, int) else source.fileno()
    seen = b""
    while not seen.endswith(text):
        assert select.select([descriptor], [], [], DEADLINE)[0], f"no {text} after {seen[-500:]}"
        byte = os.read(descriptor, 1)
        assert byte, f"ended without {text} after {seen[-500:]}"
        seen += byte
    return seen
