"""Relays one HTTP request, or one upgraded connection, to a port of a machine."""

import asyncio
import contextlib

CHUNK = 1 << 18
# aiohttp has already answered an Expect.
HOP_BY_HOP = {b"connection", b"keep-alive", b"expect"}


class _Upgraded(asyncio.StreamReader):
    """Takes the place of aiohttp's parser, to get the client's bytes as they are."""

    def feed_data(self, data):
        super().feed_data(data)
        return False, b""


class Relay:
    """The client's connection ends with the response, so that no framing has to be redone."""

    def __init__(self, request, machine, reader, writer):
        self.machine = machine
        self._request = request
        self._client = request.transport
        self._reader = reader
        self._writer = writer
        self._is_upgraded = False

    def abandon(self):
        """The client has left. What it sent on an upgraded connection is still delivered."""
        if not self._is_upgraded:
            self.cut()

    def cut(self):
        self._writer.transport.abort()
        if self._client:
            self._client.abort()

    async def run(self, path, without):
        """Raises ConnectionError, with the client's connection intact, if no response begins."""
        sending = asyncio.create_task(self._send_request(path, without))
        try:
            head = await self._read_head()
            if self._request.get("lose_reply"):
                return self.cut()
            if head.split()[1] == b"101":
                await sending
                sending = asyncio.create_task(self._send_upgraded())
            else:
                lines = [line for line in head.split(b"\r\n")[:-2]
                         if line.partition(b":")[0].lower() not in HOP_BY_HOP]
                head = b"\r\n".join([*lines, b"Connection: close", b"", b""])
            await self._pass_on_response(head)
        finally:
            sending.cancel()
            self._writer.close()

    async def _read_head(self):
        try:
            head = await self._reader.readuntil(b"\r\n\r\n")
        except (asyncio.IncompleteReadError, asyncio.LimitOverrunError) as error:
            raise ConnectionResetError("the port gave no response") from error
        if not head.startswith(b"HTTP/") or len(head.split()) < 2:
            raise ConnectionResetError("the port does not speak HTTP")
        return head

    async def _send(self, data):
        self._writer.write(data)
        await self._writer.drain()

    async def _send_request(self, path, without):
        request = self._request
        dropped = HOP_BY_HOP | {name.lower().encode() for name in without}
        lines = [f"{request.method} {path} HTTP/1.1".encode(errors="surrogateescape")]
        lines += [b"%s: %s" % pair for pair in request.raw_headers
                  if pair[0].lower() not in dropped]
        is_upgrade = "upgrade" in request.headers.get("Connection", "").lower()
        lines.append(b"Connection: Upgrade" if is_upgrade else b"Connection: close")
        is_chunked = "chunked" in request.headers.get("Transfer-Encoding", "").lower()
        with contextlib.suppress(ConnectionError):
            await self._send(b"\r\n".join([*lines, b"", b""]))
            while request.body_exists and (data := await request.content.readany()):
                await self._send(b"%x\r\n%s\r\n" % (len(data), data) if is_chunked else data)
            if is_chunked:
                await self._send(b"0\r\n\r\n")

    async def _send_upgraded(self):
        if not self._request.transport:
            return self.cut()
        self._is_upgraded = True
        source = _Upgraded(limit=CHUNK)
        source.set_transport(self._client)
        self._request.protocol.set_parser(source)
        with contextlib.suppress(ConnectionError):
            while data := await source.read(CHUNK):
                await self._send(data)
        self._writer.close()

    async def _pass_on_response(self, data):
        try:
            while data and self._client and not self._client.is_closing():
                self._client.write(data)
                await self._request.writer.drain()
                data = await self._reader.read(CHUNK)
        except ConnectionError:
            self.cut()
        if self._client and not self._client.is_closing():
            self._client.close()
