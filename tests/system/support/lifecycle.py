"""What machines, snapshots and events look like from the host and through the API."""

import contextlib
import json

import pytest

from support import host, openapi
from support.wait import until


def configured(**keys):
    """Marks a test whose broker has these keys under `lifecycle`."""
    return pytest.mark.parametrize("lifecycle_config", [keys], ids=[""])


def machine_folder(broker, sandbox):
    native = broker.home / "native/machines" / sandbox.id
    return native if sandbox.description["provider"] == "native" else (
        broker.home / "local" / sandbox.id)


def has_guest(sandbox):
    return any(sandbox.id in process.argv for process in host.running("berth-guest"))


def snapshots_held(broker):
    """The ids of those that the broker has not let go of."""
    return {path.parent.name for path in broker.home.glob("native/snapshots/*/kept")}


def layer_of(broker, snapshot):
    return broker.home / "native/snapshots" / snapshot["id"]


def is_frozen(sandbox):
    for cgroup in host.cgroups([sandbox.id]):
        for control, frozen in (("freezer.state", "FROZEN"), ("workload/cgroup.freeze", "1")):
            with contextlib.suppress(FileNotFoundError):
                return (cgroup / control).read_text().strip() == frozen
    return False


def wait_for_stop(sandbox):
    """Polls, which must not keep it awake. Returns its `lastStop`."""
    return until(lambda: sandbox.describe().get("lastStop"), "the sandbox stops")


def read_events(lines):
    for line in lines:
        if line.startswith(b"data: "):
            event = json.loads(line[6:])
            openapi.check_schema("Event", event)
            yield event


def events(api, **query):
    """Those so far."""
    reply = api.request("GET", "/v1/events", {"follow": False, **query})
    return list(read_events(reply.body.splitlines()))


@contextlib.contextmanager
def following(api, headers=None, **query):
    with api.sent("GET", "/v1/events", query, headers=headers) as connection:
        response = connection.getresponse()
        assert response.status == 200
        yield read_events(response)


def metrics(api):
    lines = api.request("GET", "/metrics").body.decode().splitlines()
    return {name: float(value) for name, _, value in
            (line.rpartition(" ") for line in lines if not line.startswith("#"))}
