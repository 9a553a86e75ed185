"""A command whose output is kept for clients that come later."""

import asyncio
import collections

CHUNK = 1 << 16


class Job:
    """It ends when its pipes close, so a daemon that inherits them holds it until its timeout."""

    def __init__(self, service, process, timeout=None, capacity=None):
        """Beyond `capacity` bytes, the oldest output is forgotten, whether or not it was read."""
        self.process = process
        self.status = self.ended_at = None
        self.timed_out = False
        self.chunks_lost = 0
        self._chunks = collections.deque()
        self._room = capacity or float("inf")
        self._changed = asyncio.Event()
        service.spawn(self._run(service, timeout))

    def output(self, stream):
        data = b"".join(chunk for name, chunk in self._chunks if name == stream)
        return data.decode(errors="replace")

    @property
    def chunks_made(self):
        return self.chunks_lost + len(self._chunks)

    async def wait(self):
        while self.status is None:
            await self._changed.wait()

    async def follow(self, start=0, end=None):
        """Yields the name of a stream and some bytes, for each chunk from `start` until `end`."""
        position = start
        while True:
            position = max(position, self.chunks_lost)
            if end is not None and position >= end:
                return
            if position < self.chunks_made:
                yield self._chunks[position - self.chunks_lost]
                position += 1
            elif self.status is None:
                await self._changed.wait()
            else:
                return

    def _announce(self):
        self._changed.set()
        self._changed.clear()

    async def _collect(self, stream):
        while chunk := await getattr(self.process, stream).read(CHUNK):
            self._chunks.append((stream, chunk))
            self._room -= len(chunk)
            while self._room < 0:
                self._room += len(self._chunks.popleft()[1])
                self.chunks_lost += 1
            self._announce()

    async def _run(self, service, timeout):
        try:
            async with asyncio.timeout(timeout or None), asyncio.TaskGroup() as group:
                for work in self._collect("stdout"), self._collect("stderr"), self.process.wait():
                    group.create_task(work)
        except TimeoutError:
            self.timed_out = True
            self.process.kill_tree()
        finally:
            self.process.stdin.close()
        self.status = await self.process.wait()
        self.ended_at = service.now()
        self._announce()
