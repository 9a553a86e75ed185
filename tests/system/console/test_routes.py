"""The parts of the API that the console's pages are the first to need."""

import json

import pytest

from support.members import add_member
from support.wait import until

pytestmark = pytest.mark.native


def recent(sandbox):
    return sandbox.api.items(f"{sandbox.url}/commands")


def test_the_operator_can_list_and_follow_every_owners_sandboxes(api):
    for owner in api, add_member(api, "a"), add_member(api, "a-b"):
        for name in "x", "y":
            owner.create(name=name)
    everyones = [(owner, name) for owner in ("a", "a-b", "operator") for name in "xy"]
    listed = api.items("/v1/sandboxes", allOwners=True, limit=1)
    assert [(each["owner"], each["name"]) for each in listed] == everyones
    stream = api.request("GET", "/v1/events", {"follow": False, "allOwners": True}).body
    events = [json.loads(line[6:]) for line in stream.splitlines() if line.startswith(b"data: ")]
    assert {(each["owner"], each.get("sandbox")) for each in events} >= set(everyones)


def test_usage_is_of_the_callers_sandboxes_that_are_awake(api):
    member = add_member(api, "ci")
    busy, quiet, asleep, theirs = api.create(), api.create(), api.create(), member.create()
    for sandbox in busy, quiet, theirs:
        sandbox.run("true")
    busy.start("while :; do :; done")

    def usage(client, **query):
        return {each["id"]: each for each in client.items("/v1/usage", **query)}

    assert set(usage(api)) == {busy.id, quiet.id}
    assert set(usage(api, allOwners=True)) == {busy.id, quiet.id, theirs.id}
    assert set(usage(member, id=[busy.id, theirs.id])) == {theirs.id}
    until(lambda: usage(api)[busy.id]["cpuMs"] > usage(api)[quiet.id]["cpuMs"] + 100, "it shows")
    assert usage(api, id=[quiet.id, asleep.id])[quiet.id]["memoryBytes"] > 0
    assert asleep.state() == "created"


def test_awaited_commands_are_remembered_with_the_end_of_their_output(sandbox):
    sandbox.exec(["echo", "two words", "$HOME"])
    sandbox.exec("seq 5000; exit 3")
    with sandbox.stream("echo begun; sleep 600") as stream:
        stream.wait_for(b"begun")
        assert [each["awaited"] for each in recent(sandbox)] == [False, False, True]
    until(lambda: not recent(sandbox)[-1]["awaited"], "the broker sees the client go")
    sandbox.stop()
    first, second, abandoned = recent(sandbox)
    assert (first["command"], first["output"]) == ("echo 'two words' '$HOME'", "two words $HOME\n")
    assert second["outputTruncated"] and second["output"].endswith("4999\n5000\n")
    assert second["outcome"]["exitCode"] == 3 and "outcome" not in abandoned
    assert sandbox.state() == "stopped"


def test_the_chosen_settings_come_without_the_defaults(api):
    api.request("PUT", "/v1/settings", body={"memoryMib": 512})
    assert api.get("/v1/settings", onlyChosen=True) == {"memoryMib": 512}
    assert api.get("/v1/settings")["cpuCores"] == 1.5


@pytest.mark.parametrize("broker_config", [{"workspaces": {"commit_interval": "20ms"}}], ids=[""])
def test_after_a_restart_a_sandbox_that_was_supplied_nothing_has_no_notes(broker, sandbox):
    sandbox.start("while :; do date +%N > file; sleep 0.02; done")
    broker.restart()
    until(lambda: broker.log().rpartition("listening")[2].count('"committed"') > 1, "two rounds")
    assert sandbox.describe()["notes"] == [] and "sync_failed" not in broker.log()
