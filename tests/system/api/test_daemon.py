"""Starting, configuring and stopping berthd, and what it writes down."""

import contextlib
import json
import sqlite3
import subprocess

import pytest

from support import host, programs
from support.broker import listening_address
from support.client import Client, refused
from support.wait import DEADLINE

pytestmark = pytest.mark.local

TOKEN = "sixteen-letters!"


def complaint(home, *args, token=TOKEN):
    """What a berthd that must refuse to start says."""
    env = {"BERTH_HOME": str(home)}
    if token is not None:
        env["SANDBOX_BROKER_TOKEN"] = token
    result = subprocess.run([programs.BERTHD, "--listen", "127.0.0.1:0", *args], env=env,
                            capture_output=True, text=True, timeout=DEADLINE)
    assert result.returncode > 0 and result.stdout == ""
    return result.stderr


def database(broker):
    [path] = [path for path in broker.home.iterdir()
              if path.is_file() and path.read_bytes().startswith(b"SQLite format 3")]
    return contextlib.closing(sqlite3.connect(path))


@pytest.mark.parametrize("token", [None, "", TOKEN[:15]])
def test_it_refuses_to_start_with_a_short_token(scratch, token):
    said = complaint(scratch, token=token)
    assert "SANDBOX_BROKER_TOKEN" in said and "16" in said and TOKEN[:15] not in said


def test_it_starts_with_16_characters_on_the_configured_address(scratch):
    (scratch / "berth.yaml").write_text("listen: 127.0.0.1:0\n")
    env = {"BERTH_HOME": str(scratch / "new/home"), "SANDBOX_BROKER_TOKEN": TOKEN}
    with subprocess.Popen([programs.BERTHD, "--config", scratch / "berth.yaml"], env=env,
                          stdout=subprocess.PIPE) as process:
        try:
            _, address = listening_address(process)
            assert Client(address, TOKEN).get("/v1/status")["defaultProvider"] == "native"
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize("text, word", [
    ("require_limits: true\ncolour: red\n", "colour"),
    ("http:\n  colour: red\n", "colour"),
    ("http:\n  stall_timeout: soon\n", "soon"),
    ("\nrequire_limits: perhaps\n", "perhaps"),
    ("workspaces:\n  max_size: plenty\n", "plenty"),
    ("workspaces:\n  keep_versions: 0\n", "whole number"),
    ("workspaces:\n  commit_interval: 0\n", "'0'"),
], ids=["key", "nested-key", "duration", "boolean", "size", "count", "no-interval"])
def test_a_mistake_in_the_configuration_is_given_with_file_and_line(scratch, text, word):
    (scratch / "berth.yaml").write_text(text)
    said = complaint(scratch, "--config", scratch / "berth.yaml")
    assert "berth.yaml:2" in said and word in said


def test_an_unknown_provider_or_a_missing_file_is_named(scratch):
    assert "absent.yaml" in complaint(scratch, "--config", scratch / "absent.yaml")
    (scratch / "berth.yaml").write_text("sandbox_provider: imaginary\n")
    assert "imaginary" in complaint(scratch, "--config", scratch / "berth.yaml")


def test_two_brokers_cannot_share_a_home(broker, sandbox):
    process = sandbox.start(["sleep", "300"])
    assert str(broker.home) in complaint(broker.home, "--config", broker.config_file)
    assert process.describe()["state"] == "running"


def test_logs_are_json_lines_without_secrets(broker, api):
    sandbox = api.create(name="logged", env={"KEY": "hidden-in-sandbox"})
    sandbox.run("echo hidden-in-script $KEY", env={"A": "hidden-in-command"}, stdin="hidden-input")
    sandbox.write("file", b"hidden-in-file")
    with refused("invalid_request"):
        sandbox.exec(["true"], env={"A": "hidden-in-refusal\0"})
    with refused("unauthorized"):
        api.request("GET", "/v1/status", headers={"Authorization": "Bearer hidden-wrong-token"})
    broker.stop()
    log = broker.log()
    assert all(isinstance(json.loads(line), dict) for line in log.splitlines())
    assert "logged" in log
    assert "hidden-" not in log and broker.token not in log


def test_a_log_that_nobody_reads_does_not_stop_the_broker(scratch):
    env = {"BERTH_HOME": str(scratch), "SANDBOX_BROKER_TOKEN": TOKEN}
    with subprocess.Popen([programs.BERTHD, "--listen", "127.0.0.1:0"], env=env,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            api = Client(listening_address(process)[1], TOKEN)
            for _ in range(700):
                api.get("/v1/status")
            process.stderr.read1(1 << 20)
            api.get("/v1/status")
        finally:
            process.terminate()
        assert b'"droppedLines"' in process.stderr.read()


def test_secrets_are_on_no_command_line(broker, api):
    api.create(env={"KEY": "hidden-value"}).start(["sleep", "300"])
    lines = " ".join(word for process in host.descendants() for word in process.argv)
    assert "berth-guest" in lines
    assert "hidden-value" not in lines and broker.token not in lines


def test_other_users_cannot_read_the_brokers_data(start_broker, scratch):
    broker = start_broker(home=scratch / "made-by-berthd")
    broker.api.create(env={"KEY": "hidden-value"})
    holders = [path for path in broker.home.iterdir()
               if path.is_file() and b"hidden-value" in path.read_bytes()]
    assert holders
    assert broker.home.stat().st_mode & 0o077 == 0 or all(
        path.stat().st_mode & 0o077 == 0 for path in holders)


def test_sandboxes_and_images_have_an_owner_in_the_database(broker):
    broker.stop()
    with database(broker) as connection:
        for table in ("sandboxes", "images"):
            query = "SELECT \"notnull\" FROM pragma_table_info(?) WHERE name = 'owner'"
            assert connection.execute(query, [table]).fetchall() == [(1,)]


def test_a_database_from_a_newer_version_is_refused(broker):
    broker.stop()
    with database(broker) as connection:
        [(version,)] = connection.execute("PRAGMA user_version")
        connection.execute(f"PRAGMA user_version = {version + 1}")
    assert "newer" in complaint(broker.home, "--config", broker.config_file)
    with database(broker) as connection:
        connection.execute(f"PRAGMA user_version = {version}")
