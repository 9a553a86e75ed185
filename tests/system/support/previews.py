"""A server in a sandbox, and a client of its preview."""

import contextlib
import http.client
from pathlib import Path
from urllib.parse import urlsplit

from support.wait import DEADLINE, until


def start_dev_server(sandbox):
    """Returns its port."""
    source = (Path(__file__).parent / "dev_server.py").read_text()
    process = sandbox.start(["python3", "-c", source])
    process.wait_for("\n")
    return int(until(process.text, "it listens").split()[0])


class Preview:
    """Every preview's name leads to loopback, so none is looked up."""

    def __init__(self, sandbox, port, **fields):
        made = sandbox.api.post(f"{sandbox.url}/previews", {"port": port, **fields})
        self.url, self.origin, self.token = made["url"], made["origin"], made["token"]
        self.host = urlsplit(self.origin).netloc
        self.address = ("127.0.0.1", urlsplit(self.origin).port)
        self.credential = {"Berth-Preview-Token": self.token}

    @contextlib.contextmanager
    def opened(self, target="/", headers=None):
        """Without `headers`, it sends the credential."""
        headers = {"Host": self.host, **(self.credential if headers is None else headers)}
        with contextlib.closing(http.client.HTTPConnection(*self.address, DEADLINE)) as connection:
            connection.request("GET", target, headers=headers)
            yield connection.getresponse()

    def get(self, *arguments, **options):
        with self.opened(*arguments, **options) as response:
            response.body = response.read()
            return response
