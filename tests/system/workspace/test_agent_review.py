"""Under `review`, a sandbox's changes reach the others only once they are approved."""

import signal

import pytest

from support.client import refused

# The broker does all of this. test_agent_policies.py has what depends on the provider.
pytestmark = pytest.mark.native

AGENT = "/v1/agents/coder"


@pytest.fixture
def author(api):
    """A sandbox whose /skills has one approved file, and is under review."""
    sandbox = api.create(name="author", agent="coder")
    sandbox.write("/skills/build.md", b"old\n")
    sandbox.checkpoint()
    api.request("PUT", AGENT, body={"skills": {"policy": "review"}})
    return sandbox


def propose(sandbox, script):
    sandbox.run(script, cwd="/skills")
    return sandbox.checkpoint()["skills"].get("pendingChange")


def decide(api, change, verdict):
    return api.post(f"{AGENT}/changes/{change}/{verdict}")


def waiting(api):
    return [change["id"] for change in api.items(f"{AGENT}/changes")]


def skills_of(sandbox):
    return sandbox.run("grep -H . *", cwd="/skills").splitlines()


def test_a_change_is_read_and_approved_on_the_command_line(api, berth, author):
    other = api.create(agent="coder")
    author.run("echo new > build.md; echo added > test.md", cwd="/skills")
    told = berth.attempt("checkpoint", "author").stderr.decode()
    [change] = berth.json("agent", "changes", "coder")
    assert (change["folder"], change["sandbox"]) == ("skills", "author")
    assert f"berth agent approve coder {change['id']}" in told
    assert skills_of(other) == ["build.md:old"]

    assert berth("agent", "diff", "coder", change["id"], "--names") == "M build.md\nA test.md\n"
    assert "-old\n+new\n" in berth("agent", "diff", "coder", change["id"])
    assert berth("agent", "approve", "coder", change["id"]).startswith("skills:coder@2")
    assert skills_of(other) == skills_of(author) == ["build.md:new", "test.md:added"]
    assert (author.checkpoint()["notes"], waiting(api)) == ([], [])


def test_rejection_undoes_the_change_but_not_later_work(api, berth, author):
    change = propose(author, "rm build.md; echo bad > bad.md")
    author.write("/skills/later.md", b"later")
    berth("agent", "reject", "coder", change)
    assert skills_of(author) == ["build.md:old", "later.md:later"]
    assert api.get(AGENT)["skills"]["version"] == 1
    [later] = waiting(api)
    assert [each["path"] for each in api.items(f"{AGENT}/changes/{later}/diff")] == ["later.md"]


def test_only_the_change_that_was_read_can_be_approved(api, author):
    read = propose(author, "echo harmless > build.md")
    assert propose(author, "touch build.md") == read
    newer = propose(author, "echo harmful > build.md")
    assert waiting(api) == [newer] != [read]
    with refused("not_found", mentioning=read):
        decide(api, read, "approve")

    api.request("PUT", "/v1/agents/tester", body={})
    with refused("not_found", mentioning=newer):
        api.post(f"/v1/agents/tester/changes/{newer}/approve")
    decide(api, newer, "reject")
    with refused("not_found", mentioning=newer):
        decide(api, newer, "approve")
    assert api.get(AGENT)["skills"]["version"] == 1


def test_work_after_the_approved_change_waits_for_its_own_review(api, author):
    change = propose(author, "echo read > build.md")
    author.write("/skills/build.md", b"unread")
    decide(api, change, "approve")
    assert skills_of(author) == ["build.md:unread"]
    assert skills_of(api.create(agent="coder")) == ["build.md:read"]
    assert len(waiting(api)) == 1


def test_a_change_that_is_undone_is_withdrawn(api, author):
    assert propose(author, "echo new > build.md")
    assert (propose(author, "echo old > build.md"), waiting(api)) == (None, [])


def test_a_change_outlives_its_sandbox_and_is_not_its_namesakes(api, author):
    author.write("/skills/build.md", b"new")
    change = author.remove()["skills"]["pendingChange"]
    api.post("/v1/workspaces/skills:coder/gc", {"keepVersions": 1, "keepForMs": 0})
    namesake = api.create(name="author", agent="coder")
    assert skills_of(namesake) == ["build.md:old"]
    own = propose(namesake, "echo own > own.md")
    assert sorted(waiting(api)) == sorted([change, own])

    decide(api, change, "approve")
    assert skills_of(namesake) == ["build.md:new", "own.md:own"]
    assert waiting(api) == [own]


@pytest.mark.parametrize("author_has_seen_it", [False, True])
def test_approval_merges_with_a_head_that_has_moved(api, author, author_has_seen_it):
    propose(author, "echo late > build.md; echo late > late.md")
    rival = api.create(agent="coder")
    decide(api, propose(rival, "echo early > build.md; echo early > early.md"), "approve")
    reports = [author.checkpoint()["skills"]] if author_has_seen_it else []
    [change] = waiting(api)
    reports.append(decide(api, change, "approve"))

    assert [each for report in reports for each in report["conflicts"]] == [
        {"path": "build.md", "keptAs": "build.conflict-author.md"}]
    assert skills_of(rival) == skills_of(author) == [
        "build.conflict-author.md:late", "build.md:early", "early.md:early", "late.md:late"]
    assert waiting(api) == []


def test_a_change_keeps_its_id_when_the_broker_is_killed(broker, api, author):
    change = propose(author, "echo new > build.md")
    broker.restart(signal.SIGKILL)
    assert author.checkpoint()["skills"]["pendingChange"] == change
    decide(api, change, "approve")
    broker.restart(signal.SIGKILL)
    assert skills_of(author) == skills_of(api.create(agent="coder")) == ["build.md:new"]
    assert waiting(api) == []


def test_a_rejection_holds_when_the_broker_is_killed(broker, api, author):
    decide(api, propose(author, "echo bad > build.md"), "reject")
    broker.restart(signal.SIGKILL)
    assert (skills_of(author), waiting(api)) == (["build.md:old"], [])


def test_a_change_that_no_longer_fits_goes_on_waiting(api, author):
    change = propose(author, "seq 100 > long.md")
    api.request("PUT", AGENT, body={"skills": {"maxBytes": 100}})
    with refused("quota_exceeded"):
        decide(api, change, "approve")
    api.request("PUT", AGENT, body={"skills": {"maxBytes": 1000}})
    assert decide(api, change, "approve")["changed"]
