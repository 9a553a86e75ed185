"""Runs on a sandbox's loopback. Like Vite, it refuses a Host or Origin that is not its own."""

import base64
import hashlib
import http.server
import json
import os
import time


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        own = f"localhost:{self.server.server_port}"
        if self.headers["Host"] != own or self.headers["Origin"] not in (None, f"http://{own}"):
            self.send_error(421)
        elif self.headers["Upgrade"] == "websocket":
            self.echo_one_message()
        elif self.path == "/events":
            self.send_events()
        elif self.path == "/moved":
            self.reply(b"", 302, {"Location": f"http://{own}/new",
                                  "Set-Cookie": "own=1; Domain=localhost"})
        else:
            self.reply(json.dumps({"path": self.path, "headers": dict(self.headers)}).encode())

    def do_POST(self):
        """Answers as it reads."""
        left = int(self.headers["Content-Length"])
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % left)
        while left and (piece := self.rfile.read1(min(left, 1 << 16))):
            self.wfile.write(piece)
            left -= len(piece)

    def reply(self, body, status=200, headers=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def send_events(self):
        self.close_connection = True
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: first\n")
        while not os.path.exists("go-on"):
            time.sleep(0.02)
        self.wfile.write(b"data: second\n")

    def echo_one_message(self):
        self.close_connection = True
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "websocket")
        self.send_header("Sec-WebSocket-Accept",
                         base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
        self.end_headers()
        size, mask = self.rfile.read(2)[1] & 127, self.rfile.read(4)
        text = bytes(byte ^ mask[index % 4] for index, byte in enumerate(self.rfile.read(size)))
        self.wfile.write(bytes([0x81, size]) + text)


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
