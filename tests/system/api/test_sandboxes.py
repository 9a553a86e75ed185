"""Creating, finding and listing."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.client import refused

pytestmark = pytest.mark.local

KEY = {"Idempotency-Key": "a key"}


def create(api, body, headers=None):
    return api.request("POST", "/v1/sandboxes", body=body, headers=headers)


def test_a_sandbox_needs_no_request_body(api):
    first, second = create(api, None), create(api, None)
    assert (first.status, first.json["state"]) == (201, "created")
    assert first.json["name"] != second.json["name"] and first.json["owner"]


def test_creating_a_name_again_gets_the_same_sandbox(api):
    request = {"name": "box", "labels": {"team": "a"}, "env": {"A": "1"}}
    first = create(api, request)
    for repeated in (request, {"name": "box"}):
        again = create(api, repeated)
        assert (again.status, again.json) == (200, first.json)
    for difference in ({"labels": {"team": "b"}}, {"env": {"A": "2"}}, {"workingDirectory": "/"}):
        with refused("conflict"):
            create(api, {**request, **difference})


def test_fifty_racing_creates_of_one_name_make_one_sandbox(api):
    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(lambda _: create(api, {"name": "box"}), range(50)))
    assert sorted(reply.status for reply in replies) == [200] * 49 + [201]
    assert len({reply.json["id"] for reply in replies}) == 1


def test_an_idempotency_key_makes_one_sandbox_even_across_a_restart(broker, api):
    with ThreadPoolExecutor(8) as pool:
        [made] = set(pool.map(lambda _: create(api, {}, KEY).json["id"], range(8)))
    broker.restart()
    assert create(api, {}, KEY).json["id"] == made
    with refused("conflict"):
        create(api, {"labels": {"other": "body"}}, KEY)
    api.remove_everything()
    assert create(api, {}, KEY).json["id"] != made


def test_an_idempotency_key_runs_a_command_once_even_across_a_restart(broker, api, sandbox):
    def start(script="echo ran >> runs", headers=KEY):
        reply = api.request("POST", f"{sandbox.url}/processes", {}, {"command": script}, headers)
        return reply.json["id"]

    with ThreadPoolExecutor(8) as pool:
        [made] = set(pool.map(lambda _: start(), range(8)))
    sandbox.process(made).wait()
    broker.restart()
    assert start() == made
    assert sandbox.read("runs") == b"ran\n"
    with refused("conflict"):
        start("echo other")
    assert start(headers={"Idempotency-Key": "another key"}) != made


def test_sandboxes_page_by_name_while_they_change(api):
    sandboxes = {name: api.create(name=name) for name in "ebdac"}
    pages = api.pages("/v1/sandboxes", limit=2)
    assert [each["name"] for each in next(pages)] == ["a", "b"]
    sandboxes["b"].remove()
    assert [[each["name"] for each in page] for page in pages] == [["c", "d"], ["e"]]


def test_commands_page_oldest_first(api, sandbox):
    started = [sandbox.start(["true"]).id for _ in range(5)]
    pages = api.pages(f"{sandbox.url}/processes", limit=2)
    assert [[each["id"] for each in page] for page in pages] == [
        started[:2], started[2:4], started[4:]]


def test_labels_filter_a_listing(api):
    api.create(name="a", labels={"team": "red", "note": "x=y"})
    api.create(name="b", labels={"team": "blue"})
    api.create(name="c", labels={"team": "red"})
    assert api.names(label="team=red", limit=1) == ["a", "c"]
    assert api.names(label=["team=red", "note=x=y"]) == ["a"]
    assert api.names(label="team=green") == []


def test_environment_values_are_never_read_back(api):
    sandbox = api.create(env={"API_KEY": "hidden-value"})
    assert sandbox.description["envNames"] == ["API_KEY"]
    sandbox.start(["sleep", "300"], env={"OTHER": "hidden-value"})
    replies = [sandbox.description, api.items("/v1/sandboxes"), sandbox.processes()]
    assert "hidden-value" not in json.dumps(replies)


def test_a_removed_sandbox_is_not_found_by_any_call(sandbox):
    process = sandbox.start(["true"])
    sandbox.remove()
    for call in (sandbox.state, sandbox.remove, sandbox.processes, sandbox.list, process.output):
        with refused("sandbox_not_found", mentioning=sandbox.name):
            call()


def test_get_or_create_accepts_the_same_relative_working_directory(api):
    first = api.create(name="dev", workingDirectory="src")
    assert api.create(name="dev", workingDirectory="src").id == first.id
    with refused("conflict", mentioning="workingDirectory"):
        api.create(name="dev", workingDirectory="other")
