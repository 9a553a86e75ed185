"""A command that the router has started: its input and output by offset, and how it ended."""

import asyncio
import tempfile

from stand_ins.modal.rules import Code, Refusal, require

DISCARD, PIPE, INTO_STDOUT = range(3)
CHUNK = 256 << 10


class Output:
    """All of it is kept, so a command never waits for its reader, who can begin anywhere."""

    def __init__(self, folder):
        self._file = tempfile.SpooledTemporaryFile(1 << 20, dir=folder)
        self._changed = asyncio.Event()
        self._has_ended = False
        self._interruptions = 0
        self.size = 0

    def _notify(self):
        self._changed.set()
        self._changed = asyncio.Event()

    def append(self, data):
        self._file.seek(self.size)
        self.size += self._file.write(data)
        self._notify()

    def end(self):
        self._has_ended = True
        self._notify()

    def interrupt_readers(self):
        self._interruptions += 1
        self._notify()

    def discard(self):
        self.interrupt_readers()
        self._file.close()

    async def read_from(self, offset):
        require(offset <= self.size, "The offset is past the output", Code.OUT_OF_RANGE)
        interruptions = self._interruptions
        while offset < self.size or not self._has_ended:
            if offset < self.size:
                self._file.seek(offset)
                data = self._file.read(CHUNK)
                offset += len(data)
                yield data
            else:
                await self._changed.wait()
            require(interruptions == self._interruptions, "Connection lost", Code.UNAVAILABLE)


class Command:
    def __init__(self, process, request, deadline, folder):
        self.process = process
        self.deadline = deadline
        self.written = 0
        self.input_is_closed = False
        self.exit = None
        self.ended = asyncio.Event()
        self.outputs = [Output(folder) if config == PIPE else None
                        for config in (request.stdout_config, request.stderr_config)]
        merges = request.stderr_config == INTO_STDOUT
        self._tasks = [asyncio.create_task(each) for each in (
            self._collect(merges), self._watch())]

    async def _collect(self, merges):
        async def copy(stream, output):
            while data := await stream.read(CHUNK):
                if output:
                    output.append(data)
            if output and not merges:
                output.end()

        stdout, stderr = self.outputs
        await asyncio.gather(copy(self.process.stdout, stdout),
                             copy(self.process.stderr, stdout if merges else stderr))
        if stdout:
            stdout.end()

    async def _watch(self):
        status = await self.process.wait()
        self.exit = {"signal": -status} if status < 0 else {"code": status}
        self.close_input()
        self.ended.set()

    async def write(self, offset, data):
        """What an earlier call has delivered is skipped, so a call can be repeated."""
        require(offset <= self.written, f"Expected offset {self.written}, got {offset}",
                Code.FAILED_PRECONDITION)
        if fresh := data[self.written - offset:]:
            require(not self.input_is_closed, "stdin is closed", Code.FAILED_PRECONDITION)
            self.written += len(fresh)
            try:
                self.process.stdin.write(fresh)
                await self.process.stdin.drain()
            except ConnectionError:
                self.close_input()
                raise Refusal(Code.FAILED_PRECONDITION, "stdin is closed") from None

    def close_input(self):
        self.input_is_closed = True
        self.process.stdin.close()

    def interrupt_readers(self):
        for output in filter(None, self.outputs):
            output.interrupt_readers()

    def abandon(self):
        """The sandbox is ending, so whoever reads or waits is cut off."""
        for task in self._tasks:
            task.cancel()
        for output in filter(None, self.outputs):
            output.discard()
        self.close_input()
        self.ended.set()
