"""Secrets as variables. network/test_bound_secrets.py has those that are bound to a host."""

import base64
import stat
from pathlib import Path

import pytest

from support import host, needs
from support.client import refused
from support.lifecycle import events
from support.members import add_member

pytestmark = pytest.mark.native

VALUE = "correct-horse-battery-staple"


def put(api, name, value, **query):
    return api.request("PUT", f"/v1/secrets/{name}", query, {"value": value}).json


def test_a_sandbox_gets_only_those_that_are_named_for_it(berth):
    berth("secret", "set", "FIRST", input=b"one\n")
    berth("secret", "set", "SECOND", "--from-env", env={"SECOND": "two"})
    script = "echo ${FIRST-none} ${SECOND-none}"
    assert berth("run", "--", "sh", "-c", script) == "none none\n"
    assert berth("run", "--secret", "SECOND", "--", "sh", "-c", script) == "none two\n"
    both = ("--secret", "FIRST", "--secret", "SECOND")
    assert berth("run", *both, "--", "sh", "-c", script) == "one two\n"


@needs.root_broker
def test_a_value_is_in_no_reply_log_or_file(broker, api):
    replies = [put(api, "KEY", VALUE)]
    sandbox = api.create(secrets=["KEY"], workspace="app")
    process = sandbox.start("echo ${#KEY}")
    process.wait_for(str(len(VALUE)))
    replies += [api.items("/v1/secrets"), sandbox.describe(), process.describe(), events(api)]
    sandbox.snapshot()
    with refused("method_not_allowed"):
        api.get("/v1/secrets/KEY")
    assert VALUE not in str(replies) + broker.log()
    broker.stop()
    stored = b"".join(path.read_bytes() for path in map(Path, host.files_beneath(broker.home))
                      if path.is_file() and not path.is_symlink())
    assert b"KEY" in stored
    assert VALUE.encode() not in stored and base64.b64encode(VALUE.encode())[:24] not in stored
    assert stat.S_IMODE((broker.home / "secrets.key").stat().st_mode) == 0o600
    broker.start()
    assert sandbox.run("echo $KEY") == VALUE


def test_a_typed_value_is_not_shown(api, berth):
    terminal = berth.on_terminal("secret", "set", "KEY")
    terminal.wait_for(b"Value of KEY: ")
    terminal.type(b"hiddeX\x7fn\r")
    assert b"hidde" not in terminal.wait_for(b"KEY")
    assert terminal.process.wait() == 0
    assert api.create(secrets=["KEY"]).run("echo $KEY") == "hidden"


def test_an_owners_own_comes_before_the_deployments(api):
    first, second = add_member(api, "first"), add_member(api, "second")
    put(api, "SHARED", "deployment's", scope="deployment")
    put(api, "OPERATORS", "operator's")
    put(first, "SHARED", "first's")
    assert first.create(secrets=["SHARED"]).run("echo $SHARED") == "first's"
    assert second.create(secrets=["SHARED"]).run("echo $SHARED") == "deployment's"
    with refused("not_found", mentioning="berth secret set OPERATORS"):
        second.create(secrets=["OPERATORS"])
    assert api.create(secrets=["OPERATORS"]).run("echo $OPERATORS") == "operator's"


def test_a_change_holds_from_the_next_command(api):
    put(api, "KEY", "old")
    sandbox = api.create(secrets=["KEY"])
    assert sandbox.run("echo $KEY") == "old"
    awkward = "two\nlines $(true) 'é' \"\\"
    put(api, "KEY", awkward)
    assert sandbox.run('printf %s "$KEY"') == awkward
    api.delete("/v1/secrets/KEY")
    assert sandbox.run("echo ${KEY-gone}") == "gone"
    assert "there is no secret KEY" in sandbox.describe()["notes"][-1]


def test_with_another_key_the_broker_says_so_and_loses_nothing(broker, api):
    put(api, "KEY", VALUE)
    key_file = broker.home / "secrets.key"
    key = key_file.read_bytes()
    key_file.unlink()
    broker.restart()
    with refused("damaged", mentioning="Restore the broker's key file"):
        api.create(secrets=["KEY"])
    key_file.write_bytes(key)
    broker.restart()
    assert api.create(secrets=["KEY"]).run("echo $KEY") == VALUE


@pytest.mark.parametrize("name, fields, reason", [
    ("not-a-variable", {"value": VALUE}, "name"),
    ("KEY", {"value": ""}, "empty"),
    ("KEY", {"value": VALUE + "\0"}, "NUL"),
    ("KEY", {"value": VALUE * 3000}, "64 KiB"),
    ("KEY", {"value": VALUE + "\r\nX: y", "hosts": ["site.test"]}, "one line"),
    ("KEY", {"value": VALUE, "hosts": ["10.0.0.1"]}, "an address"),
    ("KEY", {"value": VALUE, "username": "git"}, "needs a host"),
], ids=lambda each: each if isinstance(each, str) else "")
def test_a_bad_one_is_refused_without_being_repeated(api, name, fields, reason):
    with refused("invalid_request", "too_large", mentioning=reason) as problem:
        api.request("PUT", f"/v1/secrets/{name}", body=fields)
    assert VALUE not in str(problem) and api.items("/v1/secrets") == []
