"""What each vendor's stand-in is built on. It is `class StandIn(Service)` in stand_ins.VENDOR."""

import asyncio
import contextlib
import copy
import inspect
import json
import secrets
import socket
import ssl
import time
import traceback

from aiohttp import web

from stand_ins.faults import Faults
from stand_ins.forwarding import Relay
from support.certificates import Authority

PORT_DOMAIN = "sandbox.localhost"
JOURNALED_BODY = 1 << 16
LARGEST_BODY = 1 << 30
GARBAGE = b"\x00\xff<html>{not what was asked for"


async def settled(result):
    """Lets a hook be a coroutine or not."""
    return await result if inspect.isawaitable(result) else result


class Service:
    """A handler runs to its end even if its client leaves. Request bodies are not decompressed."""

    # A subclass adds to these. Each reset copies them to `settings`.
    SETTINGS = {"page_size": 100}

    def __init__(self, folder, machines):
        self.folder = folder
        self.machines = machines
        self.key = secrets.token_hex(20)
        self.settings = copy.deepcopy({**Service.SETTINGS, **self.SETTINGS})
        self.faults = Faults()
        self.journal = []
        self.crashes = []
        authority = Authority(folder, "stand-in")
        self.ca_file = authority.certificate
        # `issue` joins its arguments into a list of alternative names, of which the last is no DNS.
        self.certificate, self.private_key = authority.issue(
            "localhost", f"*.{PORT_DOMAIN},IP:127.0.0.1")
        self._listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
        self.port, self.tls_port = (each.getsockname()[1] for each in self._listeners)
        self.url = f"http://127.0.0.1:{self.port}"
        self.tls_url = f"https://localhost:{self.tls_port}"
        self.domain = f"{PORT_DOMAIN}:{self.tls_port}"
        self._clock_offset = 0
        self._tasks = set()
        self._relays = set()
        self._departures = {}
        self._ticking = asyncio.Lock()
        self._first_settings = self._timer = None

    # What a vendor overrides. `sandboxes` and `artifacts` may be coroutines too.

    def routes(self):
        return []

    def error(self, status, retry_after=None):
        """The response to an injected fault."""
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        return web.json_response({"message": "injected fault"}, status=status, headers=headers)

    def label_of(self, request):
        """None for a request to the API."""
        host = request.host.partition(":")[0].lower()
        return host.removesuffix(f".{PORT_DOMAIN}") if host.endswith(f".{PORT_DOMAIN}") else None

    async def port_request(self, request, label):
        """Answers a request for the host LABEL.sandbox.localhost."""
        return self.error(404, None)

    async def start(self):
        """Opens any servers of the vendor's own."""

    async def close(self):
        """Closes them."""

    async def reset(self):
        """Sets up empty records: at the start, and after each test, when no machine is left."""

    async def tick(self):
        """Applies the vendor's timers."""

    def sandboxes(self):
        return []

    def artifacts(self):
        return []

    async def act(self, action, id, *arguments):
        raise NotImplementedError(action)

    def description(self):
        """Each of these becomes an attribute of the tests' handle."""
        return {"url": self.url, "tls_url": self.tls_url, "key": self.key, "domain": self.domain,
                "ca_file": str(self.ca_file)}

    # What a vendor calls.

    def now(self):
        return time.time() + self._clock_offset

    def spawn(self, coroutine):
        """Runs it in the background, until the next reset at most."""
        task = asyncio.ensure_future(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._retire)
        return task

    def record(self, method, path, query=(), headers=(), body=None, label=None):
        """Adds an entry to the journal. The names of its headers are in lower case."""
        entry = {"method": method, "path": path, "query": dict(query), "body": body, "label": label,
                 "headers": {name.lower(): value for name, value in dict(headers).items()}}
        self.journal.append(entry)
        return entry

    async def disconnected(self, request):
        """Returns when the client has left."""
        if request.transport:
            await self._departures.setdefault(request.protocol, asyncio.Event()).wait()

    async def forward(self, request, machine, port, path=None, without=()):
        """Drops the headers named in `without`.

        If nothing answers, it raises ConnectionError, which unless caught becomes `error(502)`.
        """
        relay = Relay(request, machine, *await machine.connect(port))

        async def cut_when_abandoned():
            await self.disconnected(request)
            relay.abandon()

        self._relays.add(relay)
        watcher = self.spawn(cut_when_abandoned())
        try:
            await relay.run(path or request.raw_path, without)
        finally:
            watcher.cancel()
            self._relays.remove(relay)
        return web.Response()

    def cut_streams(self, machine=None):
        for relay in self._relays:
            if machine in (None, relay.machine):
                relay.cut()

    # What the process and the tests' controls call.

    async def open(self):
        await settled(self.reset())
        app = web.Application(middlewares=[self._receive], client_max_size=LARGEST_BODY)
        app.add_routes(self.routes())
        app.on_response_prepare.append(self._lose_reply_if_ordered)
        runner = web.AppRunner(app, access_log=None, auto_decompress=False, max_line_size=1 << 16)
        await runner.setup()
        self._watch_for_departures(runner.server)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.private_key)
        for listener, tls in zip(self._listeners, (None, context)):
            await web.SockSite(runner, listener, ssl_context=tls).start()
        await settled(self.start())
        self._first_settings = copy.deepcopy(self.settings)
        self._timer = asyncio.create_task(self._tick_each_second())

    async def advance(self, seconds):
        self._clock_offset += seconds
        async with self._ticking:
            await settled(self.tick())

    async def clear(self):
        async with self._ticking:
            self.cut_streams()
            while self._tasks:
                for task in self._tasks:
                    task.cancel()
                await asyncio.wait(self._tasks)
            await self.machines.clear()
            self.faults.pending.clear()
            self.journal.clear()
            self.settings = copy.deepcopy(self._first_settings)
            self._clock_offset = 0
            await settled(self.reset())

    def _watch_for_departures(self, server):
        """aiohttp does not tell a handler that its connection is lost."""
        forget = server.connection_lost

        def connection_lost(protocol, error=None):
            forget(protocol, error)
            if departure := self._departures.pop(protocol, None):
                departure.set()

        server.connection_lost = connection_lost

    async def _tick_each_second(self):
        while True:
            await asyncio.sleep(1)
            try:
                await self.advance(0)
            except Exception as error:
                self._note_crash(error)

    def _retire(self, task):
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, (web.HTTPException, ConnectionError)):
            self._note_crash(error)

    def _note_crash(self, error):
        self.crashes.append("".join(traceback.format_exception(error)))

    @web.middleware
    async def _receive(self, request, handler):
        try:
            return await self.spawn(self._answer(request, handler))
        except ConnectionError:
            if request.writer.output_size:
                return self._hang_up(request)
            return self.error(502, None)
        except asyncio.CancelledError:
            return self._hang_up(request)

    async def _answer(self, request, handler):
        label = self.label_of(request)
        entry = request["journal"] = self.record(
            request.method, request.path, request.query, request.headers, label=label)
        if not label and request.content_type == "application/json":
            if len(body := await request.read()) <= JOURNALED_BODY:
                with contextlib.suppress(ValueError):
                    entry["body"] = json.loads(body)
        if fault := self.faults.take(request.method, request.path):
            if not fault.lose_reply:
                return await self._misbehave(request, fault)
            request["lose_reply"] = True
        return await settled(self.port_request(request, label) if label else handler(request))

    async def _misbehave(self, request, fault):
        if fault.status:
            return self.error(fault.status, fault.retry_after)
        if fault.empty or fault.garbage:
            return web.Response(body=GARBAGE if fault.garbage else b"",
                                content_type="application/json")
        if fault.hang:
            await self.disconnected(request)
        return self._hang_up(request)

    async def _lose_reply_if_ordered(self, request, _):
        if request.get("lose_reply"):
            # A handler that streams must carry on as though it were heard.
            request.writer._write = lambda _: None
            request.writer.drain = lambda: asyncio.sleep(0)
            self._hang_up(request)

    @staticmethod
    def _hang_up(request):
        if request.transport:
            request.transport.abort()
        return web.Response()
