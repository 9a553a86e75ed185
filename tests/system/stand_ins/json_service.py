"""What the vendors with plain JSON APIs share: refusals, checked fields, pages, slow changes."""

import asyncio
import base64
import datetime
import json

from aiohttp import web

from stand_ins.service import Service, settled


class Refusal(Exception):
    def __init__(self, status, message, code=None):
        super().__init__(message)
        self.status = status
        self.message = message
        self.code = code


def require(condition, message, status=400, code=None):
    if not condition:
        raise Refusal(status, message, code)


def without_nulls(fields):
    return {name: value for name, value in fields.items() if value is not None}


def timestamp(seconds):
    moment = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_integer(text, name, least, most=2**31 - 1):
    require(text.isdecimal() and least <= int(text) <= most, f"{name} must be {least} to {most}")
    return int(text)


class Fields:
    """A JSON object. A default of `...` makes a field required."""

    def __init__(self, values):
        require(isinstance(values, dict), "expected a JSON object")
        self.values = values

    @classmethod
    async def of(cls, request):
        if not (body := await request.read()):
            return cls({})
        require(request.content_type == "application/json", "expected application/json")
        try:
            return cls(json.loads(body))
        except ValueError:
            raise Refusal(400, "the body is not JSON")

    def __contains__(self, name):
        return name in self.values

    def get(self, name, kind, default=None):
        if name not in self:
            require(default is not ..., f"{name} is required")
            return default
        require(type(self.values[name]) is kind, f"{name} must be of type {kind.__name__}")
        return self.values[name]

    def text(self, name, default=None):
        value = self.get(name, str, default)
        require(value or default is not ..., f"{name} must not be empty")
        return value

    def flag(self, name, default=False):
        return self.get(name, bool, default)

    def integer(self, name, default=None, least=0, most=2**53):
        value = self.get(name, int, default)
        require(name not in self or least <= value <= most, f"{name} must be {least} to {most}")
        return value

    def items(self, name, kind=str):
        values = self.get(name, list, [])
        require(all(type(each) is kind for each in values), f"{name} must hold {kind.__name__}")
        return values

    def texts_by_name(self, name):
        values = self.get(name, dict, {})
        require(all(type(each) is str for each in values.values()), f"{name} must hold str")
        return values

    def nested(self, name):
        return Fields(self.values.get(name, {}))

    def unsupported(self, *names):
        """For what the vendor has and its stand-in lacks, so that it is not ignored unseen."""
        for name in names:
            require(not self.values.get(name), f"the stand-in does not implement {name}")


class JsonService(Service):
    """A handler may raise a Refusal, and may return what is to be sent as JSON."""

    # The seconds that a change of state takes. Tests raise it to hold one halfway.
    SETTINGS = {"change_delay": 0.02}

    def authenticate(self, request):
        raise NotImplementedError

    def explain(self, refusal, path):
        """The body of an error."""
        raise NotImplementedError

    def endpoints(self):
        """Tuples of a method, a path and a handler."""
        raise NotImplementedError

    def find_port(self, request, label):
        """The machine and the port that a request may reach."""
        raise NotImplementedError

    def routes(self):
        def unknown(request):
            raise Refusal(404, f"Cannot {request.method} {request.path}")

        return [web.route(method, path, self._guarded(handler))
                for method, path, handler in [*self.endpoints(), ("*", "/{rest:.*}", unknown)]]

    def error(self, status, retry_after=None):
        response = self._refuse(Refusal(status, "The request failed"), "")
        if retry_after is not None:
            response.headers[self.retry_header()] = str(retry_after)
        return response

    def retry_header(self):
        return "Retry-After"

    async def port_request(self, request, label):
        try:
            return await self.forward(request, *self.find_port(request, label))
        except Refusal as refusal:
            return self._refuse(refusal, request.path)

    async def take_time(self):
        start = self.now()
        while self.now() < start + self.settings["change_delay"]:
            await asyncio.sleep(0.01)

    def page(self, entries, cursor, limit, descending=True):
        """Takes pairs of a unique text to sort by and an item. Gives items and the next cursor."""
        entries = sorted(entries, key=lambda entry: entry[0], reverse=descending)
        if cursor is not None:
            try:
                last = base64.b64decode(cursor, validate=True).decode()
            except ValueError:
                last = ""
            # These first characters put a + and a / in each cursor, which a client must escape.
            require(last.startswith(">>>???"), "the cursor is not valid")
            last = last.removeprefix(">>>???")
            entries = [(key, item) for key, item in entries
                       if (key < last if descending else key > last)]
        shown = entries[:min(limit, self.settings["page_size"])]
        items = [item for _, item in shown]
        if len(shown) == len(entries):
            return items, None
        return items, base64.b64encode(f">>>???{shown[-1][0]}".encode()).decode()

    def _refuse(self, refusal, path):
        return web.json_response(self.explain(refusal, path), status=refusal.status)

    def _guarded(self, handler):
        async def answer(request):
            try:
                self.authenticate(request)
                result = await settled(handler(request))
            except Refusal as refusal:
                return self._refuse(refusal, request.path)
            return result if isinstance(result, web.StreamResponse) else web.json_response(result)

        return answer
