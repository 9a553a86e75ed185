"""What the SDK is told: the lines of an execution, and refusals."""
import json
import time
from http import HTTPStatus
from typing import Any

Event = dict[str, Any]

END: Event = {"type": "end_of_execution"}
KEEPALIVE: Event = {"type": "keepalive"}


class Refusal(Exception):
    """Becomes an HTTP error, whose body the SDK shows to its user."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def bad_request(reason: str) -> Refusal:
    return Refusal(HTTPStatus.BAD_REQUEST, reason)


def output(stream: str, text: str) -> Event:
    return {"type": stream, "text": text, "timestamp": time.time_ns()}


def error(name: str, value: str, traceback: str = "") -> Event:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}


def encode(event: Event) -> bytes:
    """One line, in ASCII because older SDKs corrupt characters that are split between chunks."""
    try:
        line = json.dumps(event, allow_nan=False)
    except ValueError:
        line = json.dumps(json.loads(json.dumps(event), parse_constant=lambda _: None))
    return line.encode("ascii") + b"\n"
