"""These tests run on the host of a `World`, so that no SDK can reach a real network."""

import http.client
import json

import pytest

from support import base_image, needs, node, programs
from support.world import World


@pytest.fixture
def world(request, scratch):
    needs.root()
    # Building an image takes the real network.
    for marker in request.node.iter_markers("image"):
        if marker.args[0] == "base" or request.getfixturevalue("full"):
            base_image.tar(*marker.args)
    if request.node.get_closest_marker("vm"):
        request.getfixturevalue("vm_stock")
    with World(scratch) as world, world.host.entered():
        yield world


@pytest.fixture
def start_broker(world, start_broker):
    return lambda config=None: start_broker(config, wrapper=world.with_its_resolver())


class Sdk:
    """Runs JavaScript that has the newest `e2b`, and the variables of `berth e2b env`."""

    def __init__(self, cli):
        self._cli = cli

    def variables(self, token=None):
        env = {"SANDBOX_BROKER_TOKEN": token} if token else {}
        return json.loads(self._cli("e2b", "env", "--json", env=env))

    def __call__(self, body, token=None, package="e2b"):
        """The value that `body` returns."""
        script = f"""
            const e2b = require("node:module").createRequire("{programs.REPOSITORY}/")("{package}");
            const {{ Sandbox }} = e2b;
            const failure = (promise) => promise.then(() => null, (error) => `${{error}}`);
            (async () => {{ {body} }})().then((value) => {{
              console.log(JSON.stringify(value ?? null));
              process.exit();
            }});"""
        result = self._cli.host_command([node.program(), "-e", script], env=self.variables(token))
        assert result.returncode == 0, result.stderr.decode()
        return json.loads(result.stdout)


@pytest.fixture
def sdk(berth):
    return Sdk(berth)


@pytest.fixture
def wire(broker):
    """A plain request, as the Python SDK would make it. Returns the status and the body."""
    def request(method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(*broker.api.address)
        if isinstance(body, dict):
            body = json.dumps(body)
        headers = {"X-API-KEY": broker.token} if headers is None else headers
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        content = response.read()
        connection.close()
        is_json = response.getheader("Content-Type") == "application/json"
        return response.status, json.loads(content) if is_json else content

    return request
