"""Usage: python3 server.py PORT

Serves E2B's code-interpreter API on loopback, inside a sandbox. berthd does the authentication.
"""
import json
import os
import re
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Optional

from contexts import Contexts, Execution
from protocol import END, KEEPALIVE, Refusal, bad_request, encode

MAX_BODY_BYTES = 16 << 20
KEEPALIVE_SECONDS = 5


class Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.contexts = Contexts(os.getcwd())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def serve(self) -> None:
        with suppress(ConnectionError):
            try:
                self.route(self.read_body())
            except Refusal as refusal:
                self.reply(refusal.status, "text/plain; charset=utf-8", str(refusal))
                self.discard_input()

    do_GET = do_POST = do_DELETE = serve

    def route(self, body: dict[str, Any]) -> None:
        contexts = self.server.contexts
        route = f"{self.command} {self.path.partition('?')[0]}"
        if route == "POST /execute":
            self.execute(body)
        elif route == "GET /health":
            self.reply_json("OK")
        elif route == "GET /contexts":
            self.reply_json([context.describe() for context in contexts.all()])
        elif route == "POST /contexts":
            self.reply_json(contexts.create(text(body, "language"), text(body, "cwd")).describe())
        elif match := re.fullmatch("POST /contexts/([^/]+)/restart", route):
            contexts.find(match[1]).restart()
            self.reply_json(None)
        elif match := re.fullmatch("DELETE /contexts/([^/]+)", route):
            contexts.remove(match[1])
            self.reply_json(None)
        else:
            raise Refusal(HTTPStatus.NOT_FOUND, f"the code interpreter has no route {route}")

    def execute(self, body: dict[str, Any]) -> None:
        code = text(body, "code")
        context_id, language = text(body, "context_id"), text(body, "language")
        if code is None:
            raise bad_request("code is required")
        if context_id and language:
            raise bad_request("give context_id or language, not both")
        execution = Execution(code, variables(body))
        contexts = self.server.contexts
        (contexts.find(context_id) if context_id else contexts.default(language)).submit(execution)
        try:
            self.stream(execution)
        finally:
            execution.abandon()

    def stream(self, execution: Execution) -> None:
        self.start_reply(HTTPStatus.OK, "application/x-ndjson", "Transfer-Encoding", "chunked")
        last_write = time.monotonic()
        while not self.client_left():
            event = execution.next_event()
            if event is None and time.monotonic() - last_write < KEEPALIVE_SECONDS:
                continue
            self.write_chunk(encode(event or KEEPALIVE))
            last_write = time.monotonic()
            if event == END:
                self.write_chunk(b"")
                return

    def client_left(self) -> bool:
        watch = select.poll()
        watch.register(self.connection, select.POLLIN)
        return bool(watch.poll(0)) and not self.connection.recv(1 << 16)

    def read_body(self) -> dict[str, Any]:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not re.fullmatch("[0-9]{1,18}", length):
            raise Refusal(HTTPStatus.LENGTH_REQUIRED, "the request needs a Content-Length")
        if int(length) > MAX_BODY_BYTES:
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                          f"a request may have {MAX_BODY_BYTES >> 20} MiB; upload data as a file")
        try:
            body = json.loads(self.rfile.read(int(length)) or "{}")
        except (ValueError, RecursionError) as failure:
            raise bad_request(f"the body is not JSON: {failure}") from None
        if not isinstance(body, dict):
            raise bad_request("the body must be a JSON object")
        return body

    def discard_input(self) -> None:
        """Closing with input unread resets the connection, which may destroy the reply."""
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
            self.connection.settimeout(5)
            while self.connection.recv(1 << 16):
                pass

    def start_reply(self, status: HTTPStatus, content_type: str, *framing: str) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Connection", "close")
        self.send_header(*framing)
        self.end_headers()

    def reply(self, status: HTTPStatus, content_type: str, content: str) -> None:
        data = content.encode(errors="replace")
        self.start_reply(status, content_type, "Content-Length", str(len(data)))
        self.wfile.write(data)

    def reply_json(self, value: object) -> None:
        self.reply(HTTPStatus.OK, "application/json", json.dumps(value))

    def write_chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))


def is_text(value: object) -> bool:
    """JSON can spell half of a surrogate pair, which no kernel can be sent."""
    return isinstance(value, str) and not re.search("[\ud800-\udfff]", value)


def text(body: dict[str, Any], field: str) -> Optional[str]:
    value: Optional[str] = body.get(field)
    if value is not None and not is_text(value):
        raise bad_request(f"{field} must be a string of valid Unicode")
    return value


def variables(body: dict[str, Any]) -> dict[str, str]:
    env = body.get("env_vars") or {}
    if not isinstance(env, dict):
        raise bad_request("env_vars must be an object")
    for name, value in env.items():
        if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
            raise bad_request(f"env_vars: {name!r} is not the name of a variable")
        if not is_text(value) or "\0" in value:
            raise bad_request(f"env_vars: {name} must be a string without NUL")
    return env


def main() -> None:
    if len(sys.argv) != 2 or not sys.argv[1].isdecimal():
        sys.exit(__doc__)
    try:
        server = Server(int(sys.argv[1]))
    except (OSError, OverflowError) as failure:
        sys.exit(f"cannot serve on 127.0.0.1:{sys.argv[1]}: {failure}")
    # This also keeps kernels from inheriting an ignored SIGINT.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: sys.exit())
    print("ready", flush=True)
    try:
        server.serve_forever()
    finally:
        for context in server.contexts.all():
            context.close()


if __name__ == "__main__":
    main()
