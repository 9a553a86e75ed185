"""Members' tokens: what they may choose, and what rotating and revoking do."""

import contextlib
import signal

import pytest

from support import archives, host, needs
from support.client import Client, refused
from support.lifecycle import events, following, has_guest
from support.members import acting_for, add_member
from support.wait import until
from support.workspaces import Workspace, workspace_names

pytestmark = pytest.mark.native

TAR = archives.tar([archives.file("file", b"content")])


def furnish(member):
    """Gives it a running sandbox, and one of each other thing."""
    member.import_image("own", TAR)
    member.request("PUT", "/v1/secrets/KEY", body={"value": "value"})
    sandbox = member.create(name="dev", workspace="app", agent="coder", secrets=["KEY"])
    sandbox.run("echo kept > file")
    sandbox.snapshot()
    sandbox.wake()
    return sandbox


def everything_of(member):
    return [member.names(), workspace_names(member),
            *([each["name"] for each in member.items(f"/v1/{kind}") if not each.get("builtIn")]
              for kind in ("agents", "images", "secrets"))]


def test_a_token_is_shown_once_and_stored_only_as_a_digest(broker, berth):
    token = berth("token", "create", "ci").strip()
    as_member = {"env": {"SANDBOX_BROKER_TOKEN": token}}
    berth("create", "dev", **as_member)
    assert berth.json("ls") == [] and berth.json("--owner", "ci", "ls")[0]["name"] == "dev"
    broker.restart()
    berth.env["SANDBOX_BROKER_URL"] = broker.url
    assert berth("exec", "dev", "--", "echo", "hello", **as_member) == "hello\n"
    stored = b"".join(path.read_bytes() for path in broker.home.glob("*") if path.is_file())
    assert b"ci" in stored and token.encode() not in stored
    assert token not in broker.log() + berth("token", "ls", "--json")
    assert b"operator" in berth.attempt("token", "ls", **as_member).stderr


def test_rotating_keeps_everything_and_ends_the_old_tokens_calls(api, berth):
    old = add_member(api, "ci")
    sandbox = furnish(old)
    before, process = everything_of(old), sandbox.start(["sleep", "300"])
    with following(old) as feed:
        new = Client(api.address, berth("token", "rotate", "ci").strip())
        assert [each for each in feed if each["type"] != "broker.started"] == []
    with refused("unauthorized"):
        old.names()
    assert everything_of(new) == before
    assert new.sandbox("dev").process(process.id).describe()["state"] == "running"
    assert new.sandbox("dev").run("cat file; echo $KEY") == "kept\nvalue"


def test_revoking_warns_first_and_then_destroys_all_that_the_member_had(api, berth):
    member, other = add_member(api, "ci"), add_member(api, "other")
    sandbox, _ = furnish(member), furnish(other)
    before = everything_of(member)

    terminal = berth.on_terminal("token", "revoke", "ci")
    assert b"1 sandbox, and all its files" in terminal.wait_for(b"cannot be undone")
    terminal.wait_for(b"[y/N]")
    terminal.type(b"n\n")
    assert terminal.process.wait() != 0 and everything_of(member) == before

    with sandbox.stream("echo started; sleep 300") as stream:
        stream.wait_for(b"started")
        assert b"cannot be undone" in berth.attempt("token", "revoke", "ci").stderr
    with refused("unauthorized"):
        member.names()
    assert not has_guest(sandbox) and everything_of(other) == before
    successor = add_member(api, "ci")
    assert everything_of(successor) == [[]] * 5
    assert [each["type"] for each in events(successor)] == ["broker.started"]


def test_a_revocation_that_a_crash_cuts_short_is_finished_at_the_next_start(broker, api):
    member = add_member(api, "ci")
    for _ in range(10):
        member.create().wake()
    with api.sent("DELETE", "/v1/tokens/ci"):
        until(lambda: "token_revoked" in broker.log(), "the revocation begins")
        broker.restart(signal.SIGKILL)
    with refused("unauthorized"):
        Client(api.address, member.token).names()
    until(lambda: api.items("/v1/tokens") == [], "it is finished")
    until(lambda: not host.running("berth-guest"), "its machines are gone")


def test_each_count_has_a_quota_that_the_operator_can_raise(api, berth):
    member = add_member(api, "ci", quotas={"sandboxes": 1, "workspaces": 1, "images": 1})
    first = member.create(workspace="one")
    first.wake()
    member.import_image("one", TAR)
    member.import_image("one", TAR)
    for kind, make_another in [("sandboxes", member.create),
                               ("sandboxes", first.fork),
                               ("workspaces", lambda: Workspace(member, "two").import_(TAR)),
                               ("workspaces", lambda: Workspace(member, "one").fork("three")),
                               ("workspaces", lambda: Workspace(member, "skills:a").import_(TAR)),
                               ("images", lambda: member.import_image("two", TAR))]:
        with refused("quota_exceeded", mentioning=f"berth token set ci --max-{kind}"):
            make_another()
        quota = api.get("/v1/tokens/ci")["quotas"][kind]
        berth("token", "set", "ci", f"--max-{kind}", str(quota + 1))
        make_another()


@pytest.mark.parametrize("kind", ["sandboxes", "workspaces"])
def test_creates_at_once_do_not_pass_the_quota(api, kind):
    member = add_member(api, "ci", quotas={kind: 3})
    with contextlib.ExitStack() as stack:
        calls = [stack.enter_context(member.sent("POST", f"/v1/{kind}", body={"name": f"n{index}"}))
                 for index in range(20)]
        assert [call.getresponse().status for call in calls].count(201) == 3


@needs.root_broker
def test_a_sandbox_is_no_larger_than_the_tokens_terms(api, berth):
    member = add_member(api, "ci", quotas={"memoryMib": 256})
    assert member.create().description["settings"]["memoryMib"] == 256
    for name, most in [("memoryMib", 256), ("cpuCores", 1.5), ("maxProcesses", 512)]:
        member.create(settings={name: most})
        with refused("forbidden", mentioning="ask the operator"):
            member.create(settings={name: most + 1})
    given = acting_for(api, "ci").create(settings={"memoryMib": 4096})
    with refused("forbidden", mentioning="memoryMib"):
        member.sandbox(given.name).fork()
    given.fork()
    berth("token", "set", "ci", "--memory-mib", "default")
    assert member.create().description["settings"]["memoryMib"] == 2048


def test_only_the_operator_chooses_local_or_the_host_image(start_broker):
    api = start_broker({"allowed_providers": ["native", "local"], "default_image": "usual"}).api
    api.import_image("usual", archives.tar(archives.busybox_root()))
    api.import_image("operators", TAR)
    member = add_member(api, "ci")
    assert member.create().run("echo hello") == "hello"
    for choice in ({"provider": "local", "image": "host"}, {"image": "host"},
                   {"image": "operators"}):
        with refused("forbidden", "image_not_found"):
            member.create(**choice)
        api.create(**choice)


@pytest.mark.parametrize("name", ["operator", "", "a b", "../x", "x" * 200])
def test_a_bad_name_is_refused(api, name):
    with refused("invalid_request"):
        add_member(api, name)


def test_a_name_is_not_given_twice(api):
    member = add_member(api, "ci")
    with refused("conflict", mentioning="berth token rotate ci"):
        add_member(api, "ci")
    assert member.names() == []
