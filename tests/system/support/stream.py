"""The client's end of a command stream."""

import json

import websocket

from support import openapi
from support.wait import DEADLINE

PLAIN_MESSAGES = {"started": {"id"}, "ack": {"bytes"}, "gap": {"missedBytes"}}


def _check(kind, fields):
    if kind == "exit":
        openapi.check_schema("Outcome", fields)
    elif kind == "saved":
        openapi.check_schema("Report", fields)
    elif kind in ("error", "unsaved"):
        openapi.check_schema("Problem", {"type": kind, **fields})
    elif kind == "sandbox":
        openapi.check_schema("Sandbox", fields["sandbox"])
    elif kind == "started" and "wake" in fields:
        openapi.check_schema("Wake", fields["wake"])
    else:
        assert set(fields) == PLAIN_MESSAGES[kind]


class Stream:
    """Leaving the `with` block drops the connection, as a client that dies would."""

    def __init__(self, connection, target, token):
        connection.settimeout(DEADLINE)
        self._socket = websocket.create_connection(
            f"ws://localhost{target}", socket=connection, suppress_origin=True,
            header=[f"Authorization: Bearer {token}"])
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.missed = 0
        self.latest = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.shutdown()

    def send(self, message):
        if isinstance(message, bytes):
            self._socket.send_binary(message)
        else:
            self._socket.send(message if isinstance(message, str) else json.dumps(message))

    def receive(self):
        """Takes in one message. False once the broker has closed the stream."""
        opcode, data = self._socket.recv_data()
        if opcode == websocket.ABNF.OPCODE_CLOSE:
            return False
        if opcode == websocket.ABNF.OPCODE_BINARY:
            {1: self.stdout, 2: self.stderr}[data[0]].extend(data[1:])
            return True
        fields = json.loads(data)
        kind = fields.pop("type")
        _check(kind, fields)
        self.latest[kind] = fields
        self.missed += fields.get("missedBytes", 0)
        return True

    def receive_until(self, condition):
        try:
            while not condition():
                assert self.receive(), f"closed after {self.stdout[-500:]} and {self.latest}"
        except websocket.WebSocketTimeoutException:
            raise AssertionError(f"silent after {self.stdout[-500:]} and {self.latest}") from None

    def expect(self, kind):
        self.receive_until(lambda: kind in self.latest)
        return self.latest[kind]

    def wait_for(self, text):
        """Reads up to `text`, and returns and forgets the output until then."""
        self.receive_until(lambda: text in self.stdout)
        before, _, self.stdout[:] = self.stdout.partition(text)
        return bytes(before)

    def wait_until_closed(self):
        while self.receive():
            pass
