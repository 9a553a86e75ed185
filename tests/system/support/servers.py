"""The servers of the test hosts. Each runs in threads, and notes what it was asked."""

import base64
import contextlib
import dataclasses
import http.server
import json
import select
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
from urllib.parse import urlsplit

from support import packages

GIT_ACCOUNT = "oauth2:the-real-token-0123456789"


@contextlib.contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()
        server.server_close()


class TcpServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, address, handler, tls=None):
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.tls = tls
        self.connections = 0
        self.requests = []
        super().__init__(address, handler)

    def finish_request(self, request, client_address):
        self.connections += 1
        if not self.tls:
            return super().finish_request(request, client_address)
        with self.tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), (ConnectionError, ssl.SSLError)):
            super().handle_error(request, client_address)


class Echo(socketserver.BaseRequestHandler):
    """Greets first, and has a last word after the client has finished."""

    def handle(self):
        self.request.sendall(b"hello\n")
        while piece := self.request.recv(1 << 16):
            self.request.sendall(piece)
        self.request.sendall(b"bye\n")


@dataclasses.dataclass
class Request:
    method: str
    target: str
    headers: object


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def parse_request(self):
        is_valid = super().parse_request()
        if is_valid:
            self.server.requests.append(Request(self.command, self.path, self.headers))
        return is_valid

    def reply(self, body=b"", status=200, headers=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(body)}.items():
            self.send_header(name, value)
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        pieces = []
        while not pieces or pieces[-1]:
            pieces.append(self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2])
        return b"".join(pieces)


class Site(Handler):
    """A page, a Python index, an npm registry, and git repositories from `server.repositories`."""

    def do_GET(self):
        path = urlsplit(self.path).path
        if path.startswith("/git/"):
            self.serve_git(path)
        elif path.startswith("/zeros/"):
            self.serve_zeros(int(path.rpartition("/")[2]))
        elif path == "/simple/hello/":
            link = f'<a href="/{packages.WHEEL_NAME}">{packages.WHEEL_NAME}</a>'
            self.reply(link.encode(), headers={"Content-Type": "text/html"})
        elif path == f"/{packages.WHEEL_NAME}":
            self.reply(packages.wheel())
        elif path == "/npm/hello":
            self.serve_npm_versions()
        elif path == "/hello.tgz":
            self.reply(packages.npm_package())
        elif path == "/reflect":
            self.reply(headers={"X-Seen": self.headers["Authorization"]})
        elif path == "/then-close":
            self.reply()
            self.close_connection = True
        elif path == "/elsewhere":
            self.reply(status=302, headers={"Location": "https://other.test/"})
        else:
            self.body()
            self.reply(f"hello from {self.headers['Host']}".encode())

    do_POST = do_TRACE = do_GET

    def serve_zeros(self, size):
        self.send_response(200)
        self.send_header("Content-Length", size)
        self.end_headers()
        for sent in range(0, size, 1 << 20):
            self.wfile.write(bytes(min(1 << 20, size - sent)))

    def serve_npm_versions(self):
        version = {"name": "hello", "version": "1.0.0", "bin": {"npm-hello": "index.js"},
                   "dist": {"tarball": f"https://{self.headers['Host']}/hello.tgz"}}
        self.reply(json.dumps({"name": "hello", "dist-tags": {"latest": "1.0.0"},
                               "versions": {"1.0.0": version}}).encode())

    def serve_git(self, path):
        body = self.body()
        if self.headers["Authorization"] != basic(GIT_ACCOUNT):
            return self.reply(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        output = subprocess.run(["git", "http-backend"], input=body, capture_output=True, env={
            "PATH": "/usr/bin:/bin", "GIT_PROJECT_ROOT": self.server.repositories,
            "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "agent", "REQUEST_METHOD": self.command,
            "PATH_INFO": path.removeprefix("/git"), "QUERY_STRING": urlsplit(self.path).query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or ""}).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        lines = head.decode().splitlines()
        self.reply(content, headers=dict(line.split(": ", 1) for line in lines))


class CompanyProxy(Handler):
    """Wants the account `server.account`, and makes tunnels only to port 443, as many do."""

    def connect_to(self, url):
        if self.headers["Proxy-Authorization"] != basic(self.server.account):
            return self.reply(status=407)
        return self.server.connect(url.hostname, url.port or 80)

    def do_CONNECT(self):
        url = urlsplit(f"//{self.path}")
        if url.port != 443:
            self.reply(status=403)
        elif upstream := self.connect_to(url):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self.carry(upstream)

    def do_GET(self):
        url = urlsplit(self.path)
        if upstream := self.connect_to(url):
            upstream.sendall(f"GET {url.path} HTTP/1.1\r\nHost: {self.headers['Host']}\r\n"
                             "Connection: close\r\n\r\n".encode())
            self.carry(upstream)

    def carry(self, upstream):
        self.close_connection = True
        other = {self.connection: upstream, upstream: self.connection}
        with upstream:
            while piece := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(piece)


class Resolver(socketserver.UDPServer):
    """Answers from `records`, which maps a name to its one address."""

    def __init__(self, address, records):
        self.records = records
        self.asked = set()
        super().__init__(address, None)

    def finish_request(self, request, client_address):
        query, connection = request
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1:at + 1 + length].decode())
            at += 1 + length
        name, kind = ".".join(labels), query[at + 1:at + 3]
        self.asked.add(name)
        address = self.records.get(name)
        family = socket.AF_INET6 if kind == b"\0\x1c" else socket.AF_INET
        record = b""
        with contextlib.suppress(OSError):
            data = socket.inet_pton(family, address or "")
            record = b"\xc0\x0c" + kind + struct.pack(">HIH", 1, 0, len(data)) + data
        head = struct.pack(">5H", 0x8180 if address else 0x8183, 1, bool(record), 0, 0)
        connection.sendto(query[:2] + head + query[12:at + 5] + record, client_address)


def basic(account):
    return "Basic " + base64.b64encode(account.encode()).decode()
