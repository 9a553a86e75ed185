"""An HTTP client that checks every reply against the API's description."""

import contextlib
import functools
import http.client
import json
import socket
from urllib.parse import quote, urlencode

import pytest

from support import openapi
from support.sandbox import Sandbox
from support.stream import Stream
from support.wait import until

SILENCE_TIMEOUT = 90


class Problem(Exception):
    def __init__(self, document):
        super().__init__(document)
        self.document = document


@contextlib.contextmanager
def refused(*codes, mentioning=""):
    """Expects a problem with one of `codes`. The value is its document, once the block ends."""
    document = {}
    with pytest.raises(Problem) as caught:
        yield document
    document.update(caught.value.document)
    assert document["code"] in codes, document
    assert mentioning in document["detail"]


class Reply:
    def __init__(self, method, path, response):
        self.status = response.status
        self.headers = response.headers
        self.body = response.read()
        openapi.check_reply(method, path, self)

    @functools.cached_property
    def json(self):
        return json.loads(self.body.decode())


def _target(path, query):
    pairs = {name: str(value).lower() if isinstance(value, bool) else value
             for name, value in query.items()}
    return f"{path}?{urlencode(pairs, doseq=True)}" if pairs else path


class Client:
    def __init__(self, address, token, headers=None, tls=None):
        """`address` is a host and port, or the path of a Unix socket."""
        self.address = address
        self.token = token
        self._headers = headers or {}
        self._tls = tls
        self._silence = SILENCE_TIMEOUT
        self.sandbox_ids = set()
        self.kept_images = set()

    @contextlib.contextmanager
    def patient(self):
        """For downloads, and heavy work under emulation."""
        self._silence = 10 * SILENCE_TIMEOUT
        yield
        self._silence = SILENCE_TIMEOUT

    def connect(self):
        family = socket.AF_INET if isinstance(self.address, tuple) else socket.AF_UNIX
        connection = socket.socket(family)
        connection.settimeout(self._silence)
        connection.connect(self.address)
        if self._tls:
            return self._tls.wrap_socket(connection, server_hostname="localhost")
        return connection

    @contextlib.contextmanager
    def sent(self, method, path, query=None, body=None, headers=None):
        """Sends a request and leaves the reply unread. A header that is None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", **self._headers, **(headers or {})}
        if isinstance(body, dict):
            body = json.dumps(body).encode()
            headers["Content-Type"] = "application/json"
        headers = {name: value for name, value in headers.items() if value is not None}
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = self.connect()
            # The broker may answer, and hang up, before it has read a request that it refuses.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, _target(path, query or {}), body, headers)
            yield connection

    def request(self, method, path, query=None, body=None, headers=None):
        with self.sent(method, path, query, body, headers) as connection:
            reply = Reply(method, path, connection.getresponse())
        if reply.status >= 400:
            raise Problem(reply.json)
        return reply

    def get(self, path, /, **query):
        return self.request("GET", path, query).json

    def post(self, path, body=None, /, **query):
        reply = self.request("POST", path, query, body)
        return reply.json if reply.body else None

    def delete(self, path, /, **query):
        reply = self.request("DELETE", path, query)
        return reply.json if reply.body else None

    def pages(self, path, /, **query):
        while True:
            page = self.get(path, **query)
            yield page["items"]
            if "nextCursor" not in page:
                return
            query["cursor"] = page["nextCursor"]

    def items(self, path, /, **query):
        return [item for page in self.pages(path, **query) for item in page]

    def websocket(self, path, /, **query):
        return Stream(self.connect(), _target(path, query), self.token)

    def provider(self):
        return next(each for each in self.items("/v1/providers") if each["default"])

    def create(self, **fields):
        sandbox = Sandbox(self, self.post("/v1/sandboxes", fields))
        self.sandbox_ids.add(sandbox.id)
        return sandbox

    def sandbox(self, name):
        return Sandbox(self, self.get(f"/v1/sandboxes/{name}"))

    def names(self, **query):
        return [each["name"] for each in self.items("/v1/sandboxes", **query)]

    def import_image(self, name, archive):
        return self.request("PUT", image_path(name), body=archive).json

    def remove_everything(self):
        """This is the operator's client."""
        for member in self.items("/v1/tokens"):
            self.delete(f"/v1/tokens/{member['name']}")
        for agent in self.items("/v1/agents"):
            if agent.get("prebuild", {}).get("enabled"):
                self.request("PUT", f"/v1/agents/{agent['name']}/prebuild", body={"enabled": False})
        for build in self.items("/v1/builds"):
            self.post(f"/v1/builds/{build['id']}/cancel")
        for each in self.items("/v1/sandboxes"):
            self.sandbox_ids.add(each["id"])
            if each["name"].startswith("build-"):
                continue  # It is asking where a branch is, and will be gone in a moment.
            # One made by /v1/run may be on its way out already.
            try:
                Sandbox(self, each).remove(force=True)
            except Problem as problem:
                if problem.document["code"] != "sandbox_not_found":
                    raise
        for collection in ("/v1/workspaces", "/v1/agents"):
            for each in self.items(collection):
                self.delete(f"{collection}/{each['name']}")
        for image in self.items("/v1/images"):
            if not image["builtIn"] and image["name"] not in self.kept_images:
                until(lambda: self._has_removed(image["name"]), "the image is out of use")

    def _has_removed(self, image):
        try:
            self.request("DELETE", image_path(image))
        except Problem as problem:
            if problem.document["code"] not in ("conflict", "image_not_found"):
                raise
            return problem.document["code"] == "image_not_found"
        return True


def image_path(name):
    return "/v1/images/" + quote(name, safe="")


def read_to_end(connection):
    """All that arrives on a socket until the other side closes it."""
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while piece := connection.recv(1 << 16):
            received += piece
    return received
