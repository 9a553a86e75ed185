"""The real routes are the documented ones. access/ has who may call each."""

import subprocess

import jsonschema
import pytest

from support import openapi, programs
from support.client import refused

pytestmark = pytest.mark.local


@pytest.fixture(scope="module")
def routes():
    listing = subprocess.run([programs.BERTHD, "--routes"], capture_output=True, text=True,
                             check=True, timeout=30)
    return [tuple(line.split()) for line in listing.stdout.splitlines()]


def nodes(node):
    yield node
    if isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from nodes(child)


def test_the_routes_are_exactly_those_documented(routes):
    assert sorted(routes) == sorted(openapi.OPERATIONS)


def test_no_description_is_cut_short_by_a_comma():
    # In YAML, {description: one, two} is a mapping whose second key, "two", has no value.
    assert [key for node in nodes(openapi.DOCUMENT) if isinstance(node, dict)
            for key, value in node.items() if value is None] == []


def test_the_harness_notices_an_undocumented_field():
    outcome = {"exitCode": 0, "reason": "exited", "durationMs": 1}
    openapi.check_schema("Outcome", outcome)
    with pytest.raises(jsonschema.ValidationError):
        openapi.check_schema("Outcome", {**outcome, "surprise": 1})


def test_health_needs_no_token(api):
    assert api.request("GET", "/healthz", headers={"Authorization": None}).json == {"status": "ok"}


def test_only_the_exact_token_is_accepted(api):
    token = api.token
    for wrong in ("", "Bearer", "Bearer ", f"Bearer {token[:-1]}", f"Bearer {token}0", token,
                  f"Bearer {token[:-1]}x", f"Bearer x{token[1:]}", f"Basic {token}"):
        with refused("unauthorized"):
            api.request("GET", "/v1/status", headers={"Authorization": wrong})
    api.request("GET", "/v1/status", headers={"Authorization": f"Bearer {token}"})


def test_unknown_paths_methods_and_parameters_are_problems(api):
    with refused("not_found"):
        api.get("/v1/nothing")
    with refused("method_not_allowed"):
        api.request("PUT", "/v1/status")
    with refused("invalid_request", mentioning="colour"):
        api.get("/v1/sandboxes", colour="red")
    with refused("invalid_request"):
        api.get("/v1/run")


def test_status_counts_sandboxes(broker, api):
    api.create()
    api.create().run(["true"])
    status = api.get("/v1/status")
    assert (status["pid"], status["sandboxes"], status["running"]) == (broker.process.pid, 2, 1)
    assert (status["defaultProvider"], status["defaultImage"]) == ("local", "host")
