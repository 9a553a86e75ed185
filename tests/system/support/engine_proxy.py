"""A proxy in front of a Docker engine, which changes the containers that are asked for."""

import contextlib
import http.client
import json
import socket
import socketserver
import threading


@contextlib.contextmanager
def tampering(engine, path, change):
    """Serves at `path`. `change` gets the HostConfig of each sandbox."""
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            line = self.rfile.readline()
            with socket.socket(socket.AF_UNIX) as upstream, contextlib.suppress(OSError):
                upstream.connect(str(engine.socket))
                is_create = b"/containers/create" in line
                upstream.sendall(_changed(line, self.rfile, change) if is_create else line)
                sender = threading.Thread(target=_pump, args=(self.rfile.read1, upstream))
                sender.start()
                _pump(upstream.recv, self.connection)
                sender.join()

    with socketserver.ThreadingUnixStreamServer(str(path), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield f"unix://{path}"
        finally:
            server.shutdown()
            thread.join()


def _changed(line, stream, change):
    container = json.loads(stream.read(int(http.client.parse_headers(stream)["Content-Length"])))
    if "berth.machine" in (container.get("Labels") or {}):
        change(container["HostConfig"])
    body = json.dumps(container).encode()
    head = b"Host: docker\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return line + head % len(body) + body


def _pump(read, destination):
    with contextlib.suppress(OSError):
        while piece := read(1 << 16):
            destination.sendall(piece)
    with contextlib.suppress(OSError):
        destination.shutdown(socket.SHUT_WR)
