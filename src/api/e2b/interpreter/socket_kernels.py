"""JavaScript and bash, which need no Jupyter: each is driven through a socket, line by line."""
import json
import select
import shlex
import socket
from contextlib import suppress
from pathlib import Path

from kernel import FOLDER, Kernel
from protocol import END, Event, error


class SocketKernel(Kernel):
    def _connect(self) -> socket.socket:
        """Returns the kernel's end."""
        self._socket, theirs = socket.socketpair()
        self._resources.enter_context(self._socket)
        self._watched.register(self._socket, select.POLLIN)
        self._unfinished_line = bytearray()
        return theirs

    def _greet(self) -> None:
        """These kernels speak first."""

    def _write(self, line: str) -> None:
        self._socket.sendall(line.encode() + b"\n")

    def _read_lines(self) -> list[bytearray]:
        with suppress(BlockingIOError, ConnectionError):
            while data := self._socket.recv(1 << 16, socket.MSG_DONTWAIT):
                self._unfinished_line += data
        *lines, self._unfinished_line = self._unfinished_line.split(b"\n")
        return lines


# The checks would end the process when a timer's callback is interrupted.
NODE = ["node", "--no-force-async-hooks-checks", str(FOLDER / "inside_node.cjs")]


class NodeKernel(SocketKernel):
    def _launch(self, cwd: str, scratch: Path) -> None:
        with self._connect() as theirs:
            self._spawn([*NODE, str(theirs.fileno())], cwd, pass_fds=[theirs.fileno()])

    def _send(self, code: str, env: dict[str, str]) -> None:
        self._write(json.dumps({"code": code, "env": env, "count": self._count}))

    def _receive(self) -> list[Event]:
        return [json.loads(line) for line in self._read_lines()]

    def _interrupt(self) -> None:
        self._write("null")
        super()._interrupt()  # for a child process that the code is blocked on


# Only an interactive shell answers SIGINT by dropping what it runs and reading the next line.
# `exit` and `set -e` leave a cell the same way. Prompts go to the shell's own standard error,
# which is why that is discarded and each cell gets descriptor 119 instead.
BASH = ["bash", "--norc", "--noprofile", "--noediting", "+o", "history", "+H", "+m", "-i"]
BASH_PRELUDE = r"""
exec 119>&2 2>/dev/null
unset HISTFILE TMOUT
set -E +m
exit() {
  { local status=${1:-$?} -; set +x; } 2>/dev/null
  ((BASHPID == $$)) || builtin exit "$status"
  __berth_status=$status
  set +e
  builtin kill -INT $$
  while :; do :; done
}
trap '{ __berth_last=$?; [[ $- != *e* ]]; } 2>/dev/null || exit $__berth_last' ERR
__berth_report() {
  builtin echo "${__berth_status:-$?}" >&0
  unset __berth_status
  set +e
}
__berth_report"""


class BashKernel(SocketKernel):
    # bash ignores a SIGINT that comes just as a child ends by itself.
    seconds_between_interrupts = 0.1

    def _launch(self, cwd: str, scratch: Path) -> None:
        self._cell = scratch / "cell"
        with self._connect() as theirs:
            self._spawn(BASH, cwd, stdin=theirs)
        self._write(BASH_PRELUDE)

    def _send(self, code: str, env: dict[str, str]) -> None:
        self._cell.write_bytes(code.encode())
        assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in env.items())
        cell = shlex.quote(str(self._cell))
        self._write(f"{assignments} . {cell} </dev/null 2>&119 119>&-\n__berth_report")

    def _receive(self) -> list[Event]:
        events = []
        for line in self._read_lines():
            status = line.decode(errors="replace")
            if status != "0":
                events.append(error("ExitStatus", status, f"bash ended with status {status}"))
            events.append(END)
        return events
